//! The kernels' and the emulator's sources, which the program carries so that it needs no checkout.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Rung;
use crate::toolchain::cache::{Cache, digest};
use crate::toolchain::{Result, wheels};

/// Every file under `kernels/`, by its name there.
pub const FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// A rung's name under `kernels/`, and its text.
pub fn of(rung: &Rung) -> (&'static str, &'static str) {
    let own = FILES.iter().find(|(name, _)| rung.module.file.ends_with(name));
    own.copied().unwrap_or_default()
}

/// Writes them all, and returns the folder `kernels` that it has made in `parent`.
pub fn write(parent: &Path) -> io::Result<PathBuf> {
    let root = parent.join("kernels");
    for (name, text) in FILES {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&root))?;
        fs::write(path, text)?;
    }
    Ok(root)
}

/// As [`write`], in the user's cache: a header that a message names is still there to be read.
pub fn unpacked() -> Result<PathBuf> {
    let key = digest(&FILES.iter().flat_map(|&(name, text)| [name, text]).collect::<Vec<_>>());
    let (made, _) = cache()?.get(&key, |scratch, _| Ok(write(scratch).map(|_| String::new())?))?;
    Ok(made.with_file_name("kernels"))
}

pub(super) fn cache() -> Result<Cache> {
    let folder = wheels::cache_folder()?.join("sources");
    Cache::new(folder.clone()).map_err(|error| {
        format!("cannot make {}: {error}. XDG_CACHE_HOME moves it", folder.display()).into()
    })
}
