//! Builds a rung again from edited sources, for the emulator or for a GPU.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use gemm_ladder::Rung;
use gemm_ladder::lab::kernel::Kernel;
use gemm_ladder::lab::sources;
use gemm_ladder::lab::user_kernel::twins::Twins;
use gemm_ladder::toolchain::nvcc::{self, HOPPER_ARCH, Nvcc};
use gemm_ladder::toolchain::{Result, twin};
use tempfile::TempDir;

static TWINS: LazyLock<Twins> = LazyLock::new(|| Twins::new().unwrap());

#[derive(Clone, Copy)]
pub struct Variant {
    pub rung: &'static str,
    /// A text and what replaces it. It must occur once in the rung's file, or else in the headers.
    pub edits: &'static [(&'static str, &'static str)],
}

impl Variant {
    /// Only layout NN, or at level 2 f32 and c32, gets the edits. Without `checks`, nothing watches the plain loads and stores.
    pub fn build_for_emulator(&self, checks: bool) -> Kernel {
        let (_folder, library) = self.compile(checks).unwrap_or_else(|words| panic!("{words}"));
        // SAFETY: the library has no initializers with preconditions, and is never unloaded. Each
        // symbol is a launcher, and no edit changes a geometry.
        unsafe {
            let library = libloading::Library::new(library).unwrap();
            let library = Box::leak(Box::new(library));
            let launcher =
                |entry: &str| library.get(twin::symbol(entry, true)).ok().map(|own| *own);
            Kernel::rebuilt(self.rung(), &[], launcher)
        }
    }

    pub fn compile(&self, checks: bool) -> Result<(TempDir, PathBuf)> {
        let (folder, root) = self.write();
        let name = self.rung.replace('-', "_");
        let entries = match (self.rung().takes::<f32>(), self.rung().is_portable()) {
            _ if self.folder() == "level2" => vec![format!("{name}_f32"), format!("{name}_c32")],
            (true, _) if self.is_tile_kernel() => vec![format!("{name}_f32")],
            (_, true) if self.is_tile_kernel() => vec![format!("{name}_f64")],
            _ if self.is_tile_kernel() => vec![format!("{name}_f16"), format!("{name}_bf16")],
            (true, true) => vec![format!("sgemm_{name}_nn")],
            (true, false) => vec![format!("sgemm_{name}")],
            (false, _) => vec![format!("hgemm_{name}_f16_nn"), format!("hgemm_{name}_bf16_nn")],
        };
        let source = twin::source(self.file(), entries.iter().map(String::as_str), true);
        let checks = if checks { twin::CHECKS } else { &[] };
        let library = TWINS.library(folder.path(), &source, &[&root], checks)?;
        Ok((folder, library))
    }

    pub fn build_for_gpu(&self) -> Kernel {
        let ((folder, root), nvcc) = (self.write(), Nvcc::find(|_| ()).unwrap());
        let [ptx, cubin] = ["variant.ptx", "variant.cubin"].map(|name| folder.path().join(name));
        nvcc.run(&nvcc::ptx_flags(HOPPER_ARCH, &[&root]), &root.join(self.file()), &ptx).unwrap();
        nvcc.run(&nvcc::cubin_flags(HOPPER_ARCH), &ptx, &cubin).unwrap();
        let cubin = fs::read(cubin).unwrap();
        // SAFETY: no edit changes a geometry, and those for a GPU keep within the guard zones.
        unsafe { Kernel::rebuilt(self.rung(), &cubin, |_| None) }
    }

    fn rung(&self) -> &'static Rung {
        self.rung.parse::<Kernel>().unwrap().rung().unwrap()
    }

    fn is_tile_kernel(&self) -> bool {
        self.folder() == "shapes"
    }

    fn folder(&self) -> &'static str {
        self.file().split_once('/').unwrap().0
    }

    fn file(&self) -> &'static str {
        sources::of(self.rung()).0
    }

    /// A folder, and in it `kernels/` as edited.
    fn write(&self) -> (TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let root = sources::write(folder.path()).unwrap();
        let read = |name| fs::read_to_string(root.join(name)).unwrap();
        let headers =
            if ["fp32", "half"].contains(&self.folder()) { "common" } else { self.folder() };
        for (old, new) in self.edits {
            let in_rung = read(self.file()).contains(old);
            let may_hold = |name: &&str| match in_rung {
                true => *name == self.file(),
                false => name.ends_with(".cuh") && name.starts_with(headers),
            };
            let mut count = 0;
            for name in sources::FILES.iter().map(|file| file.0).filter(may_hold) {
                count += read(name).matches(old).count();
                fs::write(root.join(name), read(name).replace(old, new)).unwrap();
            }
            assert_eq!(count, 1, "the sources must have this once: {old}");
        }
        (folder, root)
    }
}
