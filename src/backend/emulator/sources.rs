//! The kernels' and the emulator's sources, which the program carries so that it needs no checkout.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::toolchain::cache::{self, Cache, digest};
use crate::toolchain::{Result, setting};

/// Every file, by the name that an `#include` gives it.
pub const FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/sources.rs"));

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

/// As [`write`], in the cache: a header that a message names is still there to be read.
pub fn unpacked() -> Result<PathBuf> {
    let key = digest(&FILES.iter().flat_map(|&(name, text)| [name, text]).collect::<Vec<_>>());
    Ok(cache()?.get(&key, |folder| Ok(write(folder).map(drop)?))?.join("kernels"))
}

/// For the sources, and for what is compiled from them at run time.
pub(super) fn cache() -> Result<Cache> {
    let root = match setting("GEMM_LADDER_EMULATOR_CACHE") {
        Some(root) => root.into(),
        None => cache::user_folder()?.join("emulator"),
    };
    Cache::new(&root, "GEMM_LADDER_EMULATOR_CACHE names another folder")
}
