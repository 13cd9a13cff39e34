//! Compiles every kernel, with nvcc and for the emulator, and writes the table through which the
//! library embeds them.

mod build_script {
    pub mod compile;
    pub mod embed;
    #[cfg(feature = "emulator")]
    pub mod emulator;
    pub mod jobs;
    pub mod params;
    pub mod sources;
}
mod src {
    #[cfg_attr(not(feature = "emulator"), allow(dead_code))]
    pub mod toolchain;
}

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use build_script::*;
use src::toolchain;
use toolchain::Result;
use toolchain::cache::Cache;
use toolchain::nvcc::Nvcc;

const SETTINGS: [&str; 7] = [
    "NVCC",
    "CUDA_HOME",
    "XDG_CACHE_HOME",
    "NVCC_CCBIN",
    "NVCC_APPEND_FLAGS",
    "GEMM_LADDER_ARCHS",
    "CXX",
];

fn main() {
    if let Err(error) = build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn build() -> Result<()> {
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Err("gemm-ladder runs on Linux and WSL only".into());
    }
    println!("cargo::rerun-if-changed=kernels");
    SETTINGS.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // OUT_DIR is <target>/<profile>/build/<package>/out, and all profiles share the cache.
    let cache = Cache::new(out.ancestors().nth(4).unwrap_or(&out).join("kernel-cache"))?;

    let nvcc = Nvcc::find(announce)?;
    let sources = sources::Sources::read("kernels".as_ref())?;
    fs::write(out.join("params.rs"), params::generate(&sources.files)?)?;
    let modules = compile::all(&nvcc, &sources, &cache)?;
    fs::write(out.join("modules.rs"), embed::table(&modules, &out)?)?;
    fs::write(out.join("sources.rs"), embed::texts(&sources)?)?;
    #[cfg(feature = "emulator")]
    emulator::build(&sources, &modules, &cache)?;

    let (major, minor) = nvcc.release;
    let toolkit = format!("pub const TOOLKIT: (u32, u32) = ({major}, {minor});");
    fs::write(out.join("toolkit.rs"), toolkit)?;
    println!("cargo::rustc-env=GEMM_LADDER_NVCC={}", nvcc.version);
    println!("cargo::rustc-env=GEMM_LADDER_KERNELS_HASH={}", sources.hash());
    Ok(())
}

fn announce(words: &str) {
    // Cargo holds back a build script's words until it ends, so tell a terminal directly.
    if let Ok(mut terminal) = fs::File::options().write(true).open("/dev/tty") {
        let _ = writeln!(terminal, "\r\x1b[Kgemm-ladder: {words}");
    }
    println!("cargo::warning={words}");
}
