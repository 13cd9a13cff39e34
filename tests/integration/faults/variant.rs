//! Builds a rung again from edited sources, for the emulator or for a GPU.

#[path = "../../../build/twin.rs"]
mod twin;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gemm_ladder::Rung;
use gemm_ladder::lab::kernel::Kernel;
use tempfile::TempDir;

use crate::host::build::{ANY_COMPILER, PLAIN_LIBC};
use crate::support::Run;

/// Every file under `kernels/`, by name.
const SOURCES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The emulator's own sources, compiled once into one object file.
static EMULATOR: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = Variant { rung: "naive", edits: &[] }.write();
    let parts = SOURCES.iter().map(|source| source.0).filter(|name| name.ends_with(".cpp"));
    let mut command = compiler(folder.path());
    command
        .args(["-r", "-nostdlib", "-o", "emulator.o"])
        .args(parts.map(|part| format!("kernels/{part}")));
    Run::of(&mut command).succeeded();
    fs::read(folder.path().join("emulator.o")).unwrap()
});

#[derive(Clone, Copy)]
pub struct Variant {
    pub rung: &'static str,
    /// A text and what replaces it. It must occur once in the rung's file, or else in the headers.
    pub edits: &'static [(&'static str, &'static str)],
}

impl Variant {
    /// Only layout NN gets the edits. Without `checks`, nothing watches the plain loads and stores.
    pub fn build_for_emulator(&self, checks: bool) -> Kernel {
        let (folder, run) = self.compile(checks);
        run.succeeded();
        // SAFETY: the library has no initializers with preconditions, and is never unloaded. Each
        // symbol is a launcher, and no edit changes a geometry.
        unsafe {
            let library = libloading::Library::new(folder.path().join("twin.so")).unwrap();
            let library = Box::leak(Box::new(library));
            let launcher =
                |entry: &str| library.get(twin::symbol(entry, true)).ok().map(|own| *own);
            Kernel::rebuilt(self.rung(), &[], launcher)
        }
    }

    pub fn compile(&self, checks: bool) -> (TempDir, Run) {
        let folder = self.write();
        let layout = if self.rung().is_portable() { "_nn" } else { "" };
        let entry = format!("sgemm_{}{layout}", self.rung.replace('-', "_"));
        let source = twin::source(self.file(), [&*entry].into_iter(), true);
        fs::write(folder.path().join("twin.cpp"), source).unwrap();
        fs::write(folder.path().join("emulator.o"), &*EMULATOR).unwrap();

        let checks = if checks { twin::CHECKS } else { &[] };
        let mut run = Run::of(compiler(folder.path()).args(checks).args(["-c", "twin.cpp"]));
        if run.status == 0 {
            let link = ["-shared", "twin.o", "emulator.o", "-o", "twin.so"];
            run = Run::of(compiler(folder.path()).args(link));
        }
        (folder, run)
    }

    pub fn build_for_gpu(&self) -> Kernel {
        let folder = self.write();
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-cubin", "-std=c++17", "-Ikernels", "-gencode=arch=compute_90a,code=sm_90a"]);
        nvcc.arg(ANY_COMPILER).args(PLAIN_LIBC);
        nvcc.arg(Path::new("kernels").join(self.file())).args(["-o", "variant.cubin"]);
        Run::of(nvcc.current_dir(folder.path())).succeeded();
        let cubin = fs::read(folder.path().join("variant.cubin")).unwrap();
        // SAFETY: no edit changes a geometry, and those for a GPU keep within the guard zones.
        unsafe { Kernel::rebuilt(self.rung(), &cubin, |_| None) }
    }

    fn rung(&self) -> &'static Rung {
        gemm_ladder::rungs().find(|rung| rung.name() == self.rung).unwrap()
    }

    fn file(&self) -> &'static str {
        let end = format!("_{}.cu", self.rung.replace('-', "_"));
        SOURCES.iter().map(|source| source.0).find(|name| name.ends_with(&end)).unwrap()
    }

    /// A folder that holds `kernels/` as edited.
    fn write(&self) -> TempDir {
        let mut files: Vec<_> =
            SOURCES.iter().map(|&(name, text)| (name, text.to_owned())).collect();
        for (old, new) in self.edits {
            let in_rung =
                files.iter().any(|(name, text)| *name == self.file() && text.contains(old));
            let may_hold =
                |name: &str| if in_rung { name == self.file() } else { name.ends_with(".cuh") };
            let mut count = 0;
            for (_, text) in files.iter_mut().filter(|(name, _)| may_hold(name)) {
                count += text.matches(old).count();
                *text = text.replace(old, new);
            }
            assert_eq!(count, 1, "the sources must have this once: {old}");
        }
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path: PathBuf = [folder.path(), "kernels".as_ref(), name.as_ref()].iter().collect();
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }
}

fn compiler(folder: &Path) -> Command {
    let mut command = Command::new(twin::compiler());
    command.current_dir(folder).args(["-Ikernels", "-fPIC"]).args(twin::FLAGS);
    command.args(if cfg!(target_arch = "x86_64") { twin::X86_FLAGS } else { &[] });
    command
}
