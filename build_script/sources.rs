//! The kernels' source files, and the digests that identify them.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::toolchain::cache::{code_digest, digest};
use crate::toolchain::cpp;
use crate::toolchain::{Result, gxx, nvcc};

/// Of the kernels and their headers, then of the emulator's sources and headers.
const EXTENSIONS: [&str; 4] = ["cu", "cuh", "cpp", "h"];

/// One `.cu` file.
pub struct Source {
    pub path: PathBuf,
    /// Its folder, such as `fp32`.
    pub folder: String,
    /// Its name without the rung's number, such as `cp_async`.
    pub name: String,
    /// Whether its name starts with a number.
    pub is_rung: bool,
    pub is_hopper_only: bool,
    /// Whether it, or a header outside `common/`, asks which build this is. If not, one PTX serves both.
    pub has_two_builds: bool,
    /// Of the file and the headers that it includes.
    pub digest: String,
    /// The same, without comments and blank space.
    pub code_digest: String,
}

/// The C++ files in a folder, however deep, in order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut files = walk.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    files.retain(|path| EXTENSIONS.iter().any(|end| path.extension() == Some(end.as_ref())));
    // Editors leave hidden lock files, such as `.#01_naive.cu`, beside the sources.
    files.retain(|path| !stem(path).starts_with('.'));
    Ok(files)
}

impl Source {
    /// `root` is the folder that its includes start from.
    pub fn read(root: &Path, path: &Path) -> Result<Self> {
        let flags = ["-D__CUDACC__", &format!("-I{}", root.display())];
        let files = gxx::with_headers(".".as_ref(), &[path], &flags)?;
        let texts = files.iter().map(fs::read_to_string).collect::<std::io::Result<Vec<_>>>()?;
        let (numbered, common) = (stem(path), root.join("common"));
        let name = numbered.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        let mut specific = files.iter().zip(&texts).filter(|(file, _)| !file.starts_with(&common));
        Ok(Self {
            path: path.into(),
            folder: stem(path.parent().unwrap_or(root)),
            name: name.into(),
            is_rung: name != numbered,
            is_hopper_only: nvcc::is_hopper_only(&texts[0]),
            has_two_builds: specific.any(|(_, text)| cpp::condensed(text).contains("HOPPER_BUILD")),
            digest: digest(&texts),
            code_digest: code_digest(&texts),
        })
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
