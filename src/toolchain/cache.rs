//! Keeps what compilers make, by the content of their input.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Result;
use super::scratch::Scratch;

pub fn digest(parts: &[impl AsRef<str>]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_ref());
        hasher.update([0]);
    }
    format!("{:x}", hasher.finalize())[..16].to_owned()
}

pub struct Cache(PathBuf);

impl Cache {
    pub fn new(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    /// The file that was made for `key`, and what its compiler said. If there is none yet, `make`
    /// is given a scratch folder and the path to write, and returns the compiler's words.
    pub fn get(
        &self,
        key: &str,
        make: impl FnOnce(&Path, &Path) -> Result<String>,
    ) -> Result<(PathBuf, String)> {
        let entry = self.0.join(format!("{key}.d"));
        if !entry.is_dir() {
            let scratch = Scratch::new_in(&self.0)?;
            let words = make(scratch.path(), &scratch.path().join(key))?;
            fs::write(scratch.path().join("words"), words)?;
            // This fails only if another build has just made the same entry.
            let _ = scratch.persist(scratch.path(), &entry);
        }
        Ok((entry.join(key), fs::read_to_string(entry.join("words"))?))
    }
}
