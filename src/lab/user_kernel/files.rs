//! Reads a reader's file, and the headers of their own that it includes.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Captures;

use super::define::pattern;
use crate::lab::{LabError, Result, sources};
use crate::toolchain::{cpp, gxx};

const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct SourceFile {
    /// As the compilers' messages name it.
    pub path: PathBuf,
    pub text: String,
}

/// What the compilers are given the file at this index as.
pub fn copy_name(index: usize) -> String {
    format!("ladder-header-{index}.cuh")
}

/// `main` and then its headers, however deep, with every include of one pointing to its copy.
pub fn with_headers(main: SourceFile) -> Vec<SourceFile> {
    let include = pattern(r#"(?m)^([ \t]*#[ \t]*include[ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)"#);
    let home = main.path.with_file_name("");
    let (mut files, mut done) = (vec![main], 0);
    while let Some(SourceFile { path, text }) = files.get(done).cloned() {
        let code = cpp::blanked(&text);
        let mut redirect = |found: &Captures| {
            let is_live = code.as_bytes()[found.get(1)?.range()].contains(&b'#');
            let name = found.get(2).or(found.get(3)).filter(|_| is_live)?.as_str();
            if sources::FILES.iter().any(|(shared, _)| *shared == name) {
                return None;
            }
            // As the compilers search: a name in quotes beside the including file first, and any
            // other among the system's headers.
            let beside = found.get(2).map(|_| path.with_file_name("").join(name));
            let header = beside.into_iter().chain([home.join(name)]).find(|path| path.is_file());
            let header = header.filter(|_| found.get(2).is_some() || !gxx::has_header(name))?;
            let index = index_of(&header, &mut files).filter(|&index| index > 0)?;
            Some(format!("{}\"{}\"", &found[1], copy_name(index)))
        };
        let text = include
            .replace_all(&text, |found: &Captures| redirect(found).unwrap_or(found[0].into()));
        files[done].text = text.into_owned();
        done += 1;
    }
    files
}

/// Adds the header if it is new. One that cannot be read is left to the compilers.
fn index_of(header: &Path, files: &mut Vec<SourceFile>) -> Option<usize> {
    let identity = fs::canonicalize(header).ok()?;
    let is_it = |file: &SourceFile| fs::canonicalize(&file.path).is_ok_and(|path| path == identity);
    files.iter().position(is_it).or_else(|| {
        files.push(SourceFile { path: header.into(), text: read(header).ok()? });
        Some(files.len() - 1)
    })
}

pub fn read(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).map_err(|error| {
        let hint = "`ladder try --from tile-2d FILE.cu` writes a file to start from";
        LabError::in_file(path, format!("{error}. {hint}"))
    })?;
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        return Err(LabError::in_file(path, "it is not a regular file of at most 1 MiB"));
    }
    let bytes = fs::read(path).map_err(|error| LabError::in_file(path, error))?;
    if bytes.contains(&0) {
        return Err(LabError::in_file(path, "it is UTF-16, or not text at all. Save it as UTF-8"));
    }
    // Outside its comments and strings, code reads the same in every other encoding.
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// A path in a form that no command takes for an option.
pub fn argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    format!("{}{text}", if text.starts_with('-') { "./" } else { "" })
}
