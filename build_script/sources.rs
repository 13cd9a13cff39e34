//! The kernel sources, and the digests by which their compiled forms are cached.

use std::fs;
use std::path::{Path, PathBuf};

use crate::toolchain::cache::digest;
use crate::toolchain::{Result, includes, nvcc};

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
    /// Covers the file and the headers that it includes.
    pub digest: String,
    /// As `digest`, without comments and blank space.
    pub code_digest: String,
}

pub struct Sources {
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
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

        let mut kernels = Vec::new();
        for path in files.iter().filter(|file| has_extension(file, "cu")) {
            let text = fs::read_to_string(path)?;
            kernels.push(Source {
                path: path.clone(),
                folder: stem(path.parent().unwrap_or(root)),
                name: stem(path)
                    .trim_start_matches(|c: char| c.is_ascii_digit() || c == '_')
                    .into(),
                hopper: nvcc::is_hopper_only(&text),
                digest: digest(&with_includes(root, path)?),
                code_digest: code_digest(root, path)?,
            });
        }
        Ok(Self { root: root.to_owned(), files, kernels })
    }

    /// Identifies the kernels in a results file.
    pub fn hash(&self) -> String {
        digest(&self.kernels.iter().map(|source| &source.code_digest).collect::<Vec<_>>())
    }
}

fn code_digest(root: &Path, path: &Path) -> Result<String> {
    let flags = ["-D__CUDACC__", &format!("-I{}", root.display())];
    let files = includes::with_headers(".".as_ref(), path, &flags)?;
    let texts = files.iter().map(|file| Ok(code_only(&fs::read_to_string(file)?)));
    Ok(digest(&texts.collect::<Result<Vec<_>>>()?))
}

/// Without comments, blank space and the backslashes that continue a macro. The kernels' only
/// strings are includes, assembly and messages, so they get no treatment of their own.
fn code_only(text: &str) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('/') {
        code += before;
        let skip_past = |end| after[1..].split_once(end).map_or("", |(_, rest)| rest);
        rest = match after.chars().next() {
            Some('/') => skip_past("\n"),
            Some('*') => skip_past("*/"),
            _ => {
                code.push('/');
                after
            }
        };
    }
    (code + rest).replace("\\\n", "").split_ascii_whitespace().collect()
}

/// The text of a file, and of each `.cuh` header that it includes by any path.
pub fn with_includes(root: &Path, path: &Path) -> Result<Vec<String>> {
    let (mut paths, mut texts) = (vec![path.to_owned()], Vec::new());
    while let Some(next) = paths.get(texts.len()).cloned() {
        let text = fs::read_to_string(&next)?;
        let names = text.lines().filter_map(|line| line.split_once("include")?.1.split('"').nth(1));
        for header in names.flat_map(|name| [next.with_file_name(name), root.join(name)]) {
            let Ok(header) = header.canonicalize() else { continue };
            if has_extension(&header, "cuh") && !paths.contains(&header) {
                paths.push(header);
            }
        }
        texts.push(text);
    }
    Ok(texts)
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    // Editors leave hidden lock files, such as `.#01_naive.cu`, beside the sources.
    path.extension().is_some_and(|own| own == extension) && !stem(path).starts_with('.')
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
