//! Builds a rung again from edited sources, for the emulator or for a GPU.

use std::fs;
use std::path::{Path, PathBuf};

use gemm_ladder::Rung;
use gemm_ladder::lab::device::{Kernel, KernelEngine};
use gemm_ladder::lab::sources;
use gemm_ladder::lab::user_kernel::edited;
use gemm_ladder::toolchain::{Result, gxx};
use tempfile::TempDir;

#[derive(Clone, Copy)]
pub struct EditedRung {
    pub rung: &'static str,
    /// A text and what replaces it. It must occur once in the rung's file; or else once in the
    /// headers that it includes from its own folder; or else once in its other headers.
    pub edits: &'static [(&'static str, &'static str)],
}

impl EditedRung {
    /// Without `checks`, nothing watches the plain loads and stores.
    pub fn build_for_emulator(&self, checks: bool) -> Kernel {
        self.compile(checks).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Only layout NN, or at level 2 f32 and c32, gets the edits.
    pub fn compile(&self, checks: bool) -> Result<Kernel> {
        let ends_in = |name: &str, ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
        let select = |entries: &mut Vec<&str>| {
            if entries.iter().any(|name| name.ends_with("_c32")) {
                entries.retain(|name| ends_in(name, &["_f32", "_c32"]));
            }
            entries.retain(|name| !ends_in(name, &["_nt", "_tn", "_tt"]));
        };
        let (_folder, root) = write(sources::of(self.rung()).0, self.edits);
        // SAFETY: no edit changes a geometry, and those that run unchecked keep within the guard
        // zones.
        unsafe { edited::for_emulator(self.rung(), &root, select, checks) }
    }

    pub fn build_for_gpu(&self) -> Kernel {
        let (_folder, root) = write(sources::of(self.rung()).0, self.edits);
        // SAFETY: no edit changes a geometry, and those for a GPU keep within the guard zones.
        unsafe { edited::for_gpu(self.rung(), &root) }.unwrap()
    }

    fn rung(&self) -> &'static Rung {
        self.rung.parse::<Kernel>().unwrap().rung().unwrap()
    }
}

/// The engine, with edits to a kernel that its plans launch beside their own.
pub fn with_helper(engine: &KernelEngine, file: &str, edits: &[(&str, &str)]) -> KernelEngine {
    let (_folder, root) = write(file, edits);
    // SAFETY: no edit changes a geometry.
    unsafe { edited::with_helper(engine, file, &root) }.unwrap()
}

/// A folder, and in it `kernels/` with these edits to a file or its headers.
fn write(file: &str, edits: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = sources::write(folder.path()).unwrap();
    let file = Path::new(file);
    let mut files = gxx::with_headers(&root, &[file], &["-I."]).unwrap();
    files.retain(|path| !path.starts_with("emulator"));
    let distance = |path: &PathBuf| (path != file, path.parent() != file.parent());
    let read = |path: &PathBuf| fs::read_to_string(root.join(path)).unwrap();
    for (old, new) in edits {
        let holders: Vec<_> = files.iter().filter(|path| read(path).contains(old)).collect();
        let nearest = holders.iter().map(|path| distance(path)).min();
        let mut count = 0;
        for path in holders.into_iter().filter(|path| Some(distance(path)) == nearest) {
            count += read(path).matches(old).count();
            fs::write(root.join(path), read(path).replace(old, new)).unwrap();
        }
        assert_eq!(count, 1, "the sources must have this once: {old}");
    }
    (folder, root)
}
