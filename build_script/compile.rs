//! Turns each source into its images: PTX and machine code.

use std::path::Path;
use std::{env, fs};

use crate::jobs::{in_parallel, with_warnings_shown};
use crate::sources::{Source, Sources};
use crate::toolchain::cache::{Cache, digest};
use crate::toolchain::nvcc::{self, HOPPER_ARCH, Nvcc};
use crate::toolchain::{Result, ptx, setting};

/// What the portable kernels' PTX is written for.
const PORTABLE_ARCH: u32 = 80;

pub struct Module<'a> {
    pub source: &'a Source,
    /// Machine code first, so that a card prefers it.
    pub images: Vec<Image>,
}

pub struct Image {
    pub arch: u32,
    /// The PTX that the image was assembled from, or that it is.
    pub ptx: String,
    pub machine_code: Option<MachineCode>,
}

pub struct MachineCode {
    pub cubin: Vec<u8>,
    /// What `ptxas -v` said of registers and spills.
    pub report: String,
}

impl Image {
    /// Whether it was compiled with `HOPPER_BUILD`.
    pub fn is_hopper_build(&self) -> bool {
        self.arch == HOPPER_ARCH
    }

    pub fn entries(&self) -> impl Iterator<Item = &str> {
        ptx::entries(&self.ptx)
    }
}

pub fn all<'a>(nvcc: &Nvcc, sources: &'a Sources, cache: &Cache) -> Result<Vec<Module<'a>>> {
    let compiler = Compiler { nvcc, include: &sources.root, cache, extra_archs: extra_archs()? };
    in_parallel(&sources.kernels, |source| {
        compiler.module(source).map_err(|error| {
            format!("nvcc {} failed on {}:\n{error}", nvcc.version, source.path.display()).into()
        })
    })
}

/// Reads `GEMM_LADDER_ARCHS=80,sm_120`: cards that get machine code in place of the driver's JIT.
fn extra_archs() -> Result<Vec<u32>> {
    let list = setting("GEMM_LADDER_ARCHS").unwrap_or_default();
    let mut archs = Vec::new();
    for word in list.split([',', ';', ' ']).filter(|word| !word.is_empty()) {
        match word.trim_start_matches("sm_").replace('.', "").parse() {
            Ok(arch) if arch == HOPPER_ARCH || archs.contains(&arch) => {}
            Ok(arch) if arch >= PORTABLE_ARCH => archs.push(arch),
            _ => {
                let expected = "architectures from 80 up, such as 80,120";
                return Err(format!("GEMM_LADDER_ARCHS has `{word}`: it takes {expected}").into());
            }
        }
    }
    Ok(archs)
}

struct Compiler<'a> {
    nvcc: &'a Nvcc,
    include: &'a Path,
    cache: &'a Cache,
    extra_archs: Vec<u32>,
}

impl Compiler<'_> {
    fn module<'s>(&self, source: &'s Source) -> Result<Module<'s>> {
        let hopper = self.ptx(source, HOPPER_ARCH)?;
        let mut images = vec![self.assemble(source, hopper, HOPPER_ARCH)?];
        if !source.hopper {
            let ptx = self.ptx(source, PORTABLE_ARCH)?;
            for &arch in &self.extra_archs {
                images.push(self.assemble(source, ptx.clone(), arch)?);
            }
            images.push(Image { arch: PORTABLE_ARCH, ptx, machine_code: None });
        }
        Ok(Module { source, images })
    }

    fn ptx(&self, source: &Source, arch: u32) -> Result<String> {
        let flags = nvcc::ptx_flags(arch, &[self.include]);
        let (ptx, _) = self.cached(&source.digest, &flags, |_| Ok(source.path.clone()))?;
        Ok(String::from_utf8(ptx)?)
    }

    fn assemble(&self, source: &Source, ptx: String, arch: u32) -> Result<Image> {
        let (cubin, report) = self.cached(&ptx, &nvcc::cubin_flags(arch), |scratch| {
            let input = scratch.join(format!("{}.ptx", source.name));
            fs::write(&input, &ptx)?;
            Ok(input)
        })?;
        Ok(Image { arch, ptx, machine_code: Some(MachineCode { cubin, report }) })
    }

    /// nvcc's output and words for an input with this `content`. `input` is given a scratch folder.
    fn cached(
        &self,
        content: &str,
        flags: &[String],
        input: impl FnOnce(&Path) -> Result<std::path::PathBuf>,
    ) -> Result<(Vec<u8>, String)> {
        let appended = env::var("NVCC_APPEND_FLAGS").unwrap_or_default();
        let key = digest(&[content, &flags.join(" "), &self.nvcc.version, &appended]);
        let (image, words) = self.cache.get(&key, |scratch, output| {
            self.nvcc.run(flags, &input(scratch)?, output).map(with_warnings_shown)
        })?;
        Ok((fs::read(image)?, words))
    }
}
