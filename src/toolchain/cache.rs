//! Keeps what compilers make, by the content of their input.

use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use sha2::{Digest, Sha256};

use super::temp_folder::TempFolder;
use super::{Result, cpp};

pub fn digest(parts: &[impl AsRef<str>]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_ref());
        hasher.update([0]);
    }
    format!("{:x}", hasher.finalize())[..16].to_owned()
}

/// Of C++ sources, so that rewording a comment or reformatting leaves it as it is.
pub fn code_digest(sources: &[impl AsRef<str>]) -> String {
    digest(&sources.iter().map(|text| cpp::condensed(text.as_ref())).collect::<Vec<_>>())
}

/// Where all that is kept between runs goes: `$XDG_CACHE_HOME/gemm-ladder` or `~/.cache/gemm-ladder`.
pub fn user_folder() -> io::Result<PathBuf> {
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .map(|cache| cache.join("gemm-ladder"))
        .ok_or_else(|| io::Error::other("there is no cache folder: set XDG_CACHE_HOME or HOME"))
}

/// A folder for each key, which is there whole or not at all. Threads and processes may share it.
pub struct Cache {
    root: PathBuf,
    /// What a failure to write ends with.
    remedy: &'static str,
}

impl Cache {
    pub fn new(root: &Path, remedy: &'static str) -> Result<Self> {
        Ok(Self { root: path::absolute(root)?, remedy })
    }

    /// The folder for `key`. If there is none yet, `make` is given an empty one to fill.
    pub fn get(&self, key: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let Self { root, remedy } = self;
        let (entry, lock_file) = (root.join(key), root.join(format!(".{key}.lock")));
        if entry.is_dir() {
            return Ok(entry);
        }
        let unwritable = |error| format!("cannot write to {}: {error}. {remedy}", root.display());
        fs::create_dir_all(root).map_err(unwritable)?;
        let lock = fs::File::create(&lock_file).map_err(unwritable)?;
        // The lock only saves doing the work twice, so a file system that has none will do.
        let _ = lock.lock();
        if !entry.is_dir() {
            let folder = TempFolder::new_in(root).map_err(unwritable)?;
            make(folder.path()).inspect_err(|_| drop(fs::remove_file(&lock_file)))?;
            if let (Err(error), false) = (folder.persist(folder.path(), &entry), entry.is_dir()) {
                return Err(unwritable(error).into());
            }
        }
        let _ = fs::remove_file(&lock_file);
        Ok(entry)
    }
}
