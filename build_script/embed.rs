//! Writes the Rust tables of compiled modules and of sources that the library includes.
//!
//! Launch geometry is read from the PTX and resources from the assembler's report, so no tile size
//! is written twice.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::compile::{CompiledImage, CompiledModule};
use crate::sources::Source;
use crate::toolchain::{Result, ptx};

/// The driver reads a fatbin's header as 64-bit words.
const FATBIN_ALIGNMENT: usize = 8;

/// A `Module` for each, and `ALL`. Their images go one after another into `out/fatbins`.
pub fn table(modules: &[CompiledModule], out: &Path) -> Result<String> {
    let (mut code, mut all, mut fatbins) = (String::new(), String::new(), Vec::new());
    for CompiledModule { source, images } in modules {
        let Source { path: file, folder, name, code_digest, .. } = source;
        let name = format!("{folder}_{name}").to_uppercase().replace('-', "_");
        writeln!(code, "pub static {name}: Module = Module {{")?;
        writeln!(code, "folder: {folder:?}, file: {file:?}, digest: {code_digest:?}, images: &[")?;
        // Only the assembler reports this, and it is the same for every card.
        let report = images[0].report.as_deref().unwrap_or_default();
        let statics = ptx::static_shared_bytes(&images[0].ptx, report);
        for image in images {
            let start = fatbins.len().next_multiple_of(FATBIN_ALIGNMENT);
            fatbins.resize(start, 0);
            fatbins.extend(fs::read(&image.fatbin)?);
            let row = row(file, image, statics, (start, fatbins.len()));
            code += &row.map_err(|error| format!("{}: {error}", file.display()))?;
        }
        writeln!(code, "] }};")?;
        write!(all, "&{name}, ")?;
    }
    let bytes = fatbins.len();
    fs::write(out.join("fatbins"), fatbins)?;
    Ok(format!(
        "{code}pub static ALL: &[&Module] = &[{all}];\npub const FATBIN_BYTES: usize = {bytes};\n"
    ))
}

/// For each file, a pair of its text and its name: `prefix`, then its path from `root`.
pub fn texts(files: &[PathBuf], root: &Path, prefix: &str) -> Result<String> {
    let mut rows = String::new();
    for file in files {
        let name = format!("{prefix}{}", file.strip_prefix(root)?.display());
        writeln!(rows, "({name:?}, include_str!({:?})),", fs::canonicalize(file)?)?;
    }
    Ok(rows)
}

fn row(
    file: &Path,
    image: &CompiledImage,
    static_shared_bytes: u32,
    fatbin: (usize, usize),
) -> Result<String> {
    let CompiledImage { arch, ptx, report, .. } = image;
    // Hopper's machine code may come from the portable PTX too.
    let is_hopper_build = ptx.contains(".target sm_90a");

    let mut entries = String::new();
    for name in ptx::entries(ptx) {
        let resources = report.as_ref().map_or(Ok("None".into()), |log| resources(log, name))?;
        writeln!(
            entries,
            "Entry {{ name: {name:?}, resources: {resources}, \
             #[cfg(feature = \"emulator\")] twin: None }},"
        )?;
    }
    let geometry =
        ptx::geometry(ptx).ok_or("it has no SGEMM_RUNG, HGEMM_RUNG or DECLARE_GEOMETRY")?;
    let block = ptx::block_dim(ptx);
    let target = if report.is_some() { "MachineCode" } else { "Ptx" };
    Ok(format!(
        "Image {{ target: Target::{target}({arch}),\n\
         geometry: Geometry::new({geometry:?}, {block:?}, {static_shared_bytes}),\n\
         entries: &[{entries}], code: Code::Built{fatbin:?},\n\
         #[cfg(feature = \"emulator\")] source: ({file:?}, {is_hopper_build}) }},\n"
    ))
}

fn resources(report: &str, entry: &str) -> Result<String> {
    let ptx::Usage { registers, stack_bytes: stack, spill_bytes: spills, .. } =
        ptx::usage(report, entry)
            .ok_or_else(|| format!("ptxas reported no resources for {entry}"))?;
    Ok(format!(
        "Some(Resources {{ registers: {registers}, stack_bytes: {stack}, spill_bytes: {spills} }})"
    ))
}
