//! A kernel's inner loop, as NVIDIA's disassembler prints it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::Rung;
use crate::backend::Card;
use crate::lab::user_kernel::build::Compiler;
use crate::lab::user_kernel::define::pattern;
use crate::lab::user_kernel::source::Variant;
use crate::lab::{LabError, Result, output};
use crate::module::FATBINS;
use crate::toolchain::temp_folder::TempFolder;
use crate::toolchain::wheels::Wheels;
use crate::toolchain::{self, locate, printed};

/// That the rungs were built with.
pub const NVCC_VERSION: &str = env!("GEMM_LADDER_NVCC");

const DISASSEMBLER: Wheels = Wheels {
    name: "cuobjdump-13.2.86",
    requirements: include_str!("../../toolchain/cuobjdump-wheels.txt"),
};

/// The instructions that multiply.
const PRODUCTS: [&str; 6] = ["FFMA", "DFMA", "HMMA", "DMMA", "HGMMA", "IGMMA"];

const MOST_LISTED: usize = 5;

pub struct InnerLoop {
    pub entry: String,
    pub arch: u32,
    pub instructions: Vec<String>,
}

impl InnerLoop {
    /// Of its H100 build, in the entry point for this layout, such as `_nn`, and the usual type.
    pub fn of_rung(rung: &Rung, layout: &str) -> Result<Self> {
        let image = &rung.module.images[0];
        let names: Vec<_> = image.entries.iter().map(|entry| entry.name).collect();
        Self::of(image.code.bytes(&FATBINS), entry_for(&names, layout), Card::H100.arch)
    }

    /// As it compiles for this card.
    pub fn of_file(variant: &Variant, card: Card, layout: &str) -> Result<Self> {
        let compiler = Compiler::new(card, false)?;
        let build = compiler.build(variant).map_err(|why| why.in_file(&variant.label))?;
        let names: Vec<_> = build.declared.entries.iter().map(String::as_str).collect();
        let code =
            fs::read(&build.cubin).map_err(|error| LabError::in_file(&build.cubin, error))?;
        Self::of(&code, entry_for(&names, layout), card.arch)
    }

    fn of(code: &[u8], entry: &str, arch: u32) -> Result<Self> {
        let instructions = densest_loop(&disassemble(code, entry)?);
        let none = || LabError::Run(format!("{entry} has no loop that multiplies"));
        Ok(Self { entry: entry.into(), arch, instructions: instructions.ok_or_else(none)? })
    }

    /// How many there are of the commonest instructions.
    pub fn mix(&self) -> String {
        let mut counts = BTreeMap::new();
        self.instructions.iter().for_each(|line| *counts.entry(opcode(line)).or_insert(0) += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(_, count)| -count);
        let rest: i32 = counts.iter().skip(MOST_LISTED).map(|(_, count)| count).sum();
        let listed = counts.iter().take(MOST_LISTED).map(|(name, count)| format!("{count} {name}"));
        let parts: Vec<_> =
            listed.chain((rest > 0).then(|| format!("and {rest} others"))).collect();
        format!("{} instructions: {}", self.instructions.len(), parts.join(", "))
    }

    pub fn summary(&self) -> String {
        let Self { entry, arch, instructions } = self;
        format!(
            "The inner loop of {entry} on sm_{arch} has {}.\n\n    {}",
            self.mix(),
            instructions.join("\n    ")
        )
    }
}

fn entry_for<'a>(names: &[&'a str], layout: &str) -> &'a str {
    let ends = [format!("_bf16{layout}"), layout.into(), String::new()];
    let found = ends.iter().find_map(|end| names.iter().find(|name| name.ends_with(end)));
    found.copied().unwrap_or_default()
}

/// With the width of a load or a store, but no other suffix: such as `LDS.128`.
fn opcode(instruction: &str) -> String {
    let word = instruction.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default();
    let is_width = |part: &&str| word.starts_with(['L', 'S']) && ["64", "128"].contains(part);
    let mut parts = word.split('.');
    let kept: Vec<_> = parts.next().into_iter().chain(parts.filter(is_width)).collect();
    kept.join(".")
}

/// Of the loops that hold no other loop that multiplies, the one with the most multiplies.
fn densest_loop(listing: &str) -> Option<Vec<String>> {
    let line = pattern(r"(?m)^\s*/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;");
    let hex = |text: &str| u64::from_str_radix(text, 16).ok();
    let found = line.captures_iter(listing);
    let all: Vec<_> = found.filter_map(|x| Some((hex(&x[1])?, x.get(2)?.as_str()))).collect();
    let products = |&(first, last): &(usize, usize)| {
        all[first..=last].iter().filter(|(_, text)| PRODUCTS.contains(&&*opcode(text))).count()
    };
    let jump_back = |(last, &(_, text)): (usize, &(u64, &str))| {
        let target = hex(text.rsplit_once("0x").filter(|_| opcode(text) == "BRA")?.1)?;
        // A wait that lies out of line, past the exit, jumps back too.
        let first = all[..last].iter().position(|&(address, _)| address == target)?;
        let leaves = all[first..last].iter().any(|(_, text)| text.starts_with("EXIT"));
        (!leaves).then_some((first, last))
    };
    let loops: Vec<_> =
        all.iter().enumerate().filter_map(jump_back).filter(|x| products(x) > 0).collect();
    let holds = |outer: &(usize, usize), inner: &(usize, usize)| {
        outer != inner && outer.0 <= inner.0 && inner.1 <= outer.1
    };
    let innermost = loops.iter().filter(|outer| !loops.iter().any(|inner| holds(outer, inner)));
    let &(first, last) = innermost.rev().max_by_key(|one| products(one))?;
    Some(all[first..=last].iter().map(|(_, text)| text.to_string()).collect())
}

/// `code` is a fatbin or a cubin.
fn disassemble(code: &[u8], entry: &str) -> toolchain::Result<String> {
    let (program, scratch) = (cuobjdump()?, TempFolder::new_in(&env::temp_dir())?);
    let file =
        scratch.path().join(if code.starts_with(b"\x7fELF") { "k.cubin" } else { "k.fatbin" });
    fs::write(&file, code)?;
    // It runs nvdisasm, which lies beside it.
    let mut command = Command::new(&program);
    command.env("NVDISASM_PATH", fs::canonicalize(&program)?.with_file_name(""));
    let done = command.args(["--dump-sass", "--function", entry]).arg(file).output()?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into_owned()),
        false => Err(format!("{} failed:\n{}", program.display(), printed(&done)).into()),
    }
}

fn cuobjdump() -> toolchain::Result<PathBuf> {
    let installed = || Some(DISASSEMBLER.installed()?.join("bin/cuobjdump"));
    if let Some(program) = locate("cuobjdump").or_else(installed) {
        return Ok(program);
    }
    let missing = "cuobjdump was not found. It comes with the CUDA toolkit: name it in CUOBJDUMP";
    if !cfg!(feature = "fetch-cuda") {
        return Err(missing.into());
    }
    output::note("no cuobjdump found: installing NVIDIA's wheels (5 MB) into the cache");
    let root = DISASSEMBLER.install().map_err(|error| format!("{missing}. {error}"))?;
    Ok(root.join("bin/cuobjdump"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inner_loop_is_the_innermost_that_multiplies_most() {
        let code = [
            "LDG.E R1, [R2]",
            "@P0 BRA 0x0",
            "LDS.128 R4, [R0]",
            "FFMA R1, R2",
            "FFMA R1, R3",
            "@!P1 BRA 0x20",
            "FFMA R1, R4",
            "@P2 BRA 0x60",
            "@P3 BRA 0x0",
            "EXIT",
            "BRA 0x30",
        ];
        let line = |(index, text)| format!("   /*{:04x}*/   {text} ;  /* 0x0 */\n", index * 16);
        let listing: String = code.iter().enumerate().map(line).collect();
        let instructions = densest_loop(&listing).unwrap();
        assert_eq!(instructions, code[2..6]);
        let mix = InnerLoop { entry: String::new(), arch: 90, instructions }.mix();
        assert_eq!(mix, "4 instructions: 2 FFMA, 1 BRA, 1 LDS.128");
        assert!(densest_loop("/*0000*/ FFMA R1 ;").is_none());
    }
}
