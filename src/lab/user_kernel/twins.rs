//! Compiles a kernel and the emulator into a library that a running program can load.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;

use crate::lab::sources;
use crate::toolchain::cache::digest;
use crate::toolchain::{Result, twin};

pub struct Twins {
    /// The emulator's own object files, which are kept in the user's cache.
    emulator: Vec<PathBuf>,
}

impl Twins {
    pub fn new() -> Result<Self> {
        let (root, cache) = (sources::unpacked()?, sources::cache()?);
        let version = twin::run(Command::new(twin::compiler()).arg("--version"))?;
        let object = |name: &&str| -> Result<PathBuf> {
            let mut command = compiler(&[&root]);
            command.arg("-c").arg(root.join(name));
            let key = digest(&[&version, &format!("{command:?}")]) + ".o";
            Ok(cache.get(&key, |_, object| twin::run(command.arg("-o").arg(object)))?.0)
        };
        let names = sources::FILES.iter().map(|file| file.0);
        let parts: Vec<_> = names.filter(|name| name.ends_with(".cpp")).collect();
        Ok(Self { emulator: parts.par_iter().map(object).collect::<Result<_>>()? })
    }

    /// Builds `source`, from [`twin::source`], in `folder`. Without [`twin::CHECKS`] among the
    /// `flags`, nothing watches the plain loads and stores.
    pub fn library(
        &self,
        folder: &Path,
        source: &str,
        includes: &[&Path],
        flags: &[&str],
    ) -> Result<PathBuf> {
        let [unit, object, library] = ["twin.cpp", "twin.o", "twin.so"].map(|own| folder.join(own));
        fs::write(&unit, source)?;
        twin::run(compiler(includes).args(flags).arg("-c").arg(unit).arg("-o").arg(&object))?;
        let mut link = compiler(&[]);
        link.args(["-shared", "-Wl,--no-undefined"]).arg(object).args(&self.emulator);
        twin::run(link.arg("-o").arg(&library))?;
        Ok(library)
    }
}

fn compiler(includes: &[&Path]) -> Command {
    let mut command = Command::new(twin::compiler());
    command.arg("-fPIC").args(twin::FLAGS);
    command.args(if cfg!(target_arch = "x86_64") { twin::X86_FLAGS } else { &[] });
    command.args(includes.iter().flat_map(|&folder| [Path::new("-I"), folder]));
    command
}
