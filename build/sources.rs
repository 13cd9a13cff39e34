//! The kernel sources, and the digests by which their compiled forms are cached.

use std::fs;
use std::path::{Path, PathBuf};

use crate::toolchain::cache::digest;
use crate::toolchain::{Result, nvcc};

/// Of the kernels and their headers, then of the emulator's sources and headers.
const EXTENSIONS: [&str; 4] = ["cu", "cuh", "cpp", "h"];

/// One `.cu` file.
pub struct Source {
    pub path: PathBuf,
    /// Its folder, such as `fp32`.
    pub folder: String,
    /// Its name without the rung's number, such as `cp_async`.
    pub name: String,
    /// Whether it runs on Hopper alone.
    pub hopper: bool,
    /// Covers the file and every header.
    pub digest: String,
}

pub struct Sources {
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
    /// A digest of the kernels' headers.
    #[cfg_attr(not(feature = "emulator"), allow(dead_code))]
    pub headers: String,
    pub kernels: Vec<Source>,
}

impl Sources {
    pub fn read(root: &Path) -> Result<Self> {
        let mut files = Vec::new();
        for folder in fs::read_dir(root)? {
            let folder = folder?.path();
            if folder.is_dir() {
                for file in fs::read_dir(folder)? {
                    files.push(file?.path());
                }
            }
        }
        files.retain(|file| EXTENSIONS.iter().any(|end| has_extension(file, end)));
        files.sort();
        let ending = |end: &'static str| files.iter().filter(move |file| has_extension(file, end));
        let headers = ending("cuh").map(fs::read_to_string).collect::<std::io::Result<Vec<_>>>()?;
        let headers = digest(&headers);

        let mut kernels = Vec::new();
        for path in ending("cu") {
            let text = fs::read_to_string(path)?;
            kernels.push(Source {
                path: path.clone(),
                folder: stem(path.parent().unwrap_or(root)),
                name: stem(path)
                    .trim_start_matches(|c: char| c.is_ascii_digit() || c == '_')
                    .into(),
                hopper: nvcc::is_hopper_only(&text),
                digest: digest(&[&headers, &text]),
            });
        }
        Ok(Self { root: root.to_owned(), files, headers, kernels })
    }

    /// Identifies the kernels in a results file.
    pub fn hash(&self) -> String {
        digest(&self.kernels.iter().map(|source| &source.digest).collect::<Vec<_>>())
    }
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    // Editors leave hidden lock files, such as `.#01_naive.cu`, beside the sources.
    path.extension().is_some_and(|own| own == extension) && !stem(path).starts_with('.')
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
