//! How a kernel's source becomes a program for the emulator: its twin on the CPU.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use super::{Result, words};

pub const REMEDY: &str = "The emulator needs g++: install it, or name it in CXX.";

/// For the emulator and the kernels alike, in debug builds too. Only what the source writes as
/// `fmaf` is fused, so the results have the same bits as on a GPU.
pub const FLAGS: &[&str] = &[
    "-std=c++17",
    "-O3",
    "-g1",
    "-ffp-contract=off",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fvisibility=hidden",
    "-Wno-unknown-pragmas",
];

/// x86-64 has fused multiply-adds only on request.
pub const X86_FLAGS: &[&str] = &["-mfma"];

/// For the kernels: a call before each access, which `kernels/emulator/memory.cpp` answers. No
/// sanitizer's own library is linked.
pub const CHECKS: &[&str] = &[
    "-fsanitize=thread,alignment,bounds-strict,integer-divide-by-zero",
    "-fno-sanitize-recover=all",
    // These keep memcpy and its kin as calls, which can be watched.
    "-fno-builtin-memcpy",
    "-fno-builtin-memmove",
    "-fno-builtin-memset",
    "-U_FORTIFY_SOURCE",
    // Or a float4 load is split into four, each with a check of its own.
    "-fno-tree-sra",
];

/// clang's alignment check passes over a copy of a whole `float4`, so it has to be g++.
pub fn compiler() -> OsString {
    env::var_os("CXX").unwrap_or("g++".into())
}

/// Returns what the compiler said, which is also the failure.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().map_err(|error| format!("cannot run {program}: {error}\n{REMEDY}"))?;
    if !output.status.success() {
        return Err(
            format!("{program} failed to build for the emulator:\n{}", words(&output)).into()
        );
    }
    Ok(words(&output))
}

/// The function through which the host launches this build of an entry point.
pub fn symbol(entry: &str, hopper_build: bool) -> String {
    format!("gemm_ladder_{}_{entry}", if hopper_build { "hopper" } else { "portable" })
}

/// The C++ source of the twin of `file`, as an `#include` finds it.
pub fn source<'a>(
    file: &str,
    entries: impl Iterator<Item = &'a str>,
    hopper_build: bool,
) -> String {
    let target = if hopper_build { "#define __CUDA_ARCH_FEAT_SM90_ALL\n" } else { "" };
    let launcher = |entry| format!("EMULATE({entry}, {})\n", symbol(entry, hopper_build));
    let launchers: String = entries.map(launcher).collect();
    format!("{target}#include \"emulator/entry.h\"\n#include \"{file}\"\n{launchers}")
}
