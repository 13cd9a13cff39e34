//! The files of the repository.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gemm_ladder::lab::results::Results;
use walkdir::WalkDir;

/// The results that the docs show.
const H100: &str = "results/h100-80gb-hbm3";

pub fn path(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").join(relative)
}

pub fn read(relative: impl AsRef<Path>) -> Result<String> {
    fs::read_to_string(path(&relative)).with_context(|| relative.as_ref().display().to_string())
}

/// Under this folder, as paths from the root.
pub fn files(folder: &str, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(path(folder)).sort_by_file_name() {
        files.push(entry?.path().strip_prefix(path(""))?.to_owned());
    }
    files.retain(|file| file.extension().is_some_and(|end| end == extension));
    Ok(files)
}

pub fn pages() -> Result<Vec<PathBuf>> {
    Ok([files("docs", "md")?, vec!["README.md".into()]].concat())
}

/// Those in the results format, as what the Python programs print is not.
pub fn results_files() -> Result<Vec<PathBuf>> {
    let others = ["bindings.json", "programs.json", "examples"];
    let is_other = |file: &PathBuf| file.iter().any(|part| others.iter().any(|name| part == *name));
    Ok(files("results", "json")?.into_iter().filter(|file| !is_other(file)).collect())
}

/// It has rows, and each that was timed by the method has its ratio to cuBLAS.
pub fn published(file: &str) -> Result<Results> {
    let results = Results::read(&path(H100).join(file))?;
    ensure!(!results.rows.is_empty(), "{file} has no rows");
    for row in results.rows.iter().filter(|row| row.condition.is_none()) {
        ensure!(row.ratio().is_some(), "{file} lacks cuBLAS's time on {}", row.problem());
    }
    Ok(results)
}

/// A published file that a Python program printed.
pub fn printed(file: &str) -> Result<serde_json::Value> {
    serde_json::from_str(&read(Path::new(H100).join(file))?).context(file.to_owned())
}
