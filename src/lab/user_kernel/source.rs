//! A reader's file: writing one to start from, and making its variants.

use std::path::{Path, PathBuf};

use super::define::{self, Define, Sweep};
use super::files::{SourceFile, copy_name, read, with_headers};
use crate::Rung;
use crate::lab::destination::Destination;
use crate::lab::{LabError, Result, output, sources};

/// What closes a starting file.
const CONTRACT: &str = "
// The line above is how the kernel is launched: a name, the tile of C that a block computes and the
// step along k, the threads of a block, its bytes of shared memory, and the blocks to fit on an SM.
//
// `ladder try` checks every shape, layout and alignment, unless lines like these say otherwise:
//
// ONLY_MULTIPLES_OF(32, 32, 8)
// ONLY_LAYOUTS(NN, NT)
// ONLY_DENSE()
";

/// A file with one value for each name of the sweeps.
pub struct Variant {
    pub path: PathBuf,
    /// Such as `my_kernel.cu BM=64`.
    pub label: String,
    /// The arguments of `ladder` that name it.
    pub arguments: Vec<String>,
    /// What the compilers are given.
    pub text: String,
    /// The copies of the reader's headers that it includes: each one's name and text.
    pub headers: Vec<(String, String)>,
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "cu")
}

/// Writes a copy of a rung under a name of its own.
pub fn start(rung: &Rung, path: &Path) -> Result<String> {
    require_source(path)?;
    if path.symlink_metadata().is_ok() {
        return Err(LabError::in_file(path, "it exists already. Remove it, or pick another name"));
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let old_name = rung.name().replace('-', "_");
    let text = sources::of(rung).1.replace(&format!("RUNG({old_name},"), &format!("RUNG({name},"));
    Destination::new(path)?.write(|file| write!(file, "{text}{CONTRACT}"))?;
    Ok(format!(
        "Wrote {}, a copy of {}. Edit it, then check and time it:\n\n  ladder try {}",
        path.display(),
        rung.name(),
        output::shell([argument(path)])
    ))
}

pub fn variants(path: &Path, sweeps: &[Sweep]) -> Result<Vec<Variant>> {
    require_source(path)?;
    let main = SourceFile { path: path.into(), text: read(path)? };
    let combinations = define::combinations(sweeps)?;
    let files = if sweeps.is_empty() { vec![main] } else { with_headers(main) };
    let is_unused = |define: &&Define| !files.iter().any(|file| define.is_used_in(&file.text));
    if let Some(Define { name, .. }) = combinations[0].iter().find(is_unused) {
        return Err(LabError::in_file(path, format!("it has no {name} for -D to set")));
    }
    Ok(combinations.iter().map(|defines| variant(files.clone(), defines)).collect())
}

/// Of a file that is followed by its headers.
fn variant(mut files: Vec<SourceFile>, defines: &[Define]) -> Variant {
    // The shared headers come first, so that no macro of the reader's reaches into them.
    let includes = sources::FILES.iter().map(|(name, _)| format!("#include \"{name}\"\n"));
    let lines = || files.iter().flat_map(|file| file.text.lines());
    let is_named = |include: &String| lines().any(|line| line.starts_with(include.trim()));
    let mut head: String =
        includes.filter(|include| include.contains(".cuh")).filter(is_named).collect();
    head += "#include \"lab/try.h\"\n";

    let path = files[0].path.clone();
    let mut label = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut arguments = vec![argument(&path)];
    for &define in defines {
        // A header may use the name of one of the file's constants for something else.
        let (main, headers) = files.split_at_mut(1);
        if !set(define, main) && !set(define, headers) {
            head += &format!("#define {} {}\n", define.name, define.value);
        }
        label += &format!(" {define}");
        arguments.extend(["-D".into(), define.to_string()]);
    }
    let text = head + &under_its_name(&files[0]);
    let copy = |(index, file)| (copy_name(index), under_its_name(file));
    let headers = files.iter().enumerate().skip(1).map(copy).collect();
    Variant { path, label, arguments, text, headers }
}

/// Whether any of them gave the name a value.
fn set(define: Define, files: &mut [SourceFile]) -> bool {
    let set_in = |file: &mut SourceFile| define.set_in(&file.text).map(|text| file.text = text);
    files.iter_mut().filter_map(set_in).count() > 0
}

fn under_its_name(SourceFile { path, text }: &SourceFile) -> String {
    // nvcc copies this name into the PTX without escaping it.
    let name = path.to_string_lossy().replace(|c: char| c.is_control() || "\"\\".contains(c), "_");
    format!("#line 1 \"{name}\"\n{text}\n")
}

fn require_source(path: &Path) -> Result<()> {
    is_source(path).then_some(()).ok_or(LabError::in_file(path, "a kernel's name must end in .cu"))
}

/// A path in a form that no command takes for an option.
fn argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    format!("{}{text}", if text.starts_with('-') { "./" } else { "" })
}
