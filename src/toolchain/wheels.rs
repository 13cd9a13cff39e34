//! Installs NVIDIA's own wheels, pinned by version and hash, into the user's cache folder.
//!
//! The build gets nvcc this way, and the benchmark cuBLAS.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use super::cache::user_folder;
use super::setting;
use super::temp_folder::TempFolder;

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
        let root = user_folder().ok()?.join(self.name).join("nvidia/cu13");
        root.is_dir().then_some(root)
    }

    /// Installs the set, whole or not at all, and returns the toolkit's root.
    pub fn install(&self) -> io::Result<PathBuf> {
        let cache = user_folder()?;
        fs::create_dir_all(&cache)?;
        let folder = TempFolder::new_in(&cache)?;
        let (requirements, unpacked) = (folder.path().join("pins"), folder.path().join("site"));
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
            let message = String::from_utf8_lossy(&pip.stderr);
            return Err(io::Error::other(format!("pip failed: {}", message.trim())));
        }

        // Another build may have got there first, which is as good.
        let moved = folder.persist(&unpacked, &cache.join(self.name));
        self.installed().ok_or_else(|| moved.err().unwrap_or(io::ErrorKind::NotFound.into()))
    }
}
