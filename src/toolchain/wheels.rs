//! Installs NVIDIA's own wheels, pinned by version and hash, into the user's cache folder.
//!
//! The build gets nvcc this way, and the benchmark cuBLAS.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use super::scratch::Scratch;
use super::setting;

/// A set of wheels that is installed as one.
pub struct Wheels {
    /// Names the set's folder, so it changes with the versions.
    pub name: &'static str,
    /// The text of a pip requirements file.
    pub requirements: &'static str,
}

impl Wheels {
    /// The toolkit's root, with `bin` and `lib`, if the set has been installed.
    pub fn installed(&self) -> Option<PathBuf> {
        let root = cache_folder().ok()?.join(self.name).join("nvidia/cu13");
        root.is_dir().then_some(root)
    }

    /// Installs the set, whole or not at all, and returns the toolkit's root.
    pub fn install(&self) -> io::Result<PathBuf> {
        let cache = cache_folder()?;
        fs::create_dir_all(&cache)?;
        let scratch = Scratch::new_in(&cache)?;
        let (requirements, unpacked) = (scratch.path().join("pins"), scratch.path().join("site"));
        fs::write(&requirements, self.requirements)?;

        // A Python package's build names its interpreter, and isolates it with two variables that
        // hide everything installed, pip included.
        let python = setting("PYO3_PYTHON").unwrap_or("python3".into());
        let pip = Command::new(&python)
            .env_remove("PYTHONPATH")
            .env_remove("PYTHONNOUSERSITE")
            .args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"])
            .args(["--only-binary=:all:", "--require-hashes", "--requirement"])
            .arg(&requirements)
            .arg("--target")
            .arg(&unpacked)
            .output()
            .map_err(|error| io::Error::other(format!("cannot run {python}: {error}")))?;
        if !pip.status.success() {
            let words = String::from_utf8_lossy(&pip.stderr);
            return Err(io::Error::other(format!("pip failed: {}", words.trim())));
        }

        // Another build may have got there first, which is as good.
        let moved = scratch.persist(&unpacked, &cache.join(self.name));
        self.installed().ok_or_else(|| moved.err().unwrap_or(io::ErrorKind::NotFound.into()))
    }
}

/// Where the wheels go, and all else that is kept between runs: `$XDG_CACHE_HOME/gemm-ladder` or `~/.cache/gemm-ladder`.
pub fn cache_folder() -> io::Result<PathBuf> {
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .map(|cache| cache.join("gemm-ladder"))
        .ok_or_else(|| io::Error::other("there is no cache folder: set XDG_CACHE_HOME or HOME"))
}
