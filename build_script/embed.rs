//! Writes the Rust table of compiled modules that `src/module.rs` includes.
//!
//! Launch geometry is read from the PTX and resources from the assembler's report, so no tile size
//! is written twice.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::compile::{Image, Module};
use crate::sources::Sources;
use crate::toolchain::{Result, ptx, twin};

pub fn table(modules: &[Module], out: &Path) -> Result<String> {
    let mut code = String::new();
    let mut statics = Vec::new();
    for Module { source, images } in modules {
        let name = format!("{}_{}", source.folder, source.name).to_uppercase().replace('-', "_");
        let (folder, file) = (&source.folder, source.path.display().to_string());
        let digest = &source.code_digest;
        writeln!(code, "pub static {name}: Module = Module {{")?;
        writeln!(code, "folder: {folder:?}, file: {file:?}, digest: {digest:?}, images: &[")?;
        for (index, image) in images.iter().enumerate() {
            let row = row(image, &out.join(format!("{name}.{index}.deflate")));
            code += &row.map_err(|error| format!("{file}: {error}"))?;
        }
        writeln!(code, "] }};")?;
        statics.push(format!("&{name}"));
    }
    writeln!(code, "pub static ALL: &[&Module] = &[{}];", statics.join(", "))?;
    Ok(code)
}

/// Every file under `kernels/`, as a Rust array of its name there and its text.
pub fn texts(sources: &Sources) -> Result<String> {
    let mut rows = String::new();
    for path in &sources.files {
        let (name, path) = (path.strip_prefix(&sources.root)?, fs::canonicalize(path)?);
        writeln!(rows, "({name:?}, include_str!({path:?})),")?;
    }
    Ok(format!("[{rows}]"))
}

fn row(image: &Image, path: &Path) -> Result<String> {
    let (kind, bytes) = match &image.machine_code {
        Some(machine_code) => ("MachineCode", machine_code.cubin.clone()),
        None => ("Ptx", [image.ptx.as_bytes(), &[0]].concat()),
    };
    fs::write(path, miniz_oxide::deflate::compress_to_vec(&bytes, 3))?;

    let mut entries = String::new();
    for name in image.entries() {
        let resources = match &image.machine_code {
            Some(machine_code) => resources(&machine_code.report, name)
                .ok_or_else(|| format!("ptxas reported no resources for {name}"))?,
            None => "None".into(),
        };
        let symbol = twin::symbol(name, image.is_hopper_build());
        writeln!(
            entries,
            "Entry {{ name: {name:?}, resources: {resources},\n\
             #[cfg(feature = \"emulator\")] emulated: emulated!({symbol}) }},"
        )?;
    }
    let geometry =
        ptx::geometry(&image.ptx).ok_or("it has no SGEMM_RUNG, HGEMM_RUNG or DECLARE_GEOMETRY")?;
    let field = |(name, value)| format!("{name}: {value}, ");
    let geometry: String = ptx::GEOMETRY.iter().zip(geometry).map(field).collect();
    Ok(format!(
        "Image {{ target: Target::{kind}({}), geometry: Geometry {{ {geometry} }},\n\
         entries: &[{entries}], compressed: include_bytes!({path:?}) }},\n",
        image.arch
    ))
}

fn resources(report: &str, entry: &str) -> Option<String> {
    let [registers, stack, spills] = ptx::resources(report, entry)?;
    Some(format!(
        "Some(Resources {{ registers: {registers}, stack_bytes: {stack}, spill_bytes: {spills} }})"
    ))
}
