//! Compiles every kernel, with nvcc and for the emulator, and writes the table through which the
//! library embeds them.

#[path = "build/compile.rs"]
mod compile;
#[path = "build/embed.rs"]
mod embed;
#[cfg(feature = "emulator")]
#[path = "build/emulator.rs"]
mod emulator;
#[path = "build/host.rs"]
mod host;
#[path = "build/jobs.rs"]
mod jobs;
#[path = "build/nvcc.rs"]
mod nvcc;
#[path = "build/sources.rs"]
mod sources;
#[cfg_attr(not(feature = "emulator"), allow(dead_code))]
#[path = "build/twin.rs"]
mod twin;
#[path = "build/wheels.rs"]
mod wheels;

use std::path::PathBuf;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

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
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // OUT_DIR is <target>/<profile>/build/<package>/out, and all profiles share the cache.
    let cache = jobs::Cache::new(out.ancestors().nth(4).unwrap_or(&out).join("kernel-cache"))?;

    let nvcc = nvcc::Nvcc::find()?;
    let sources = sources::Sources::read("kernels".as_ref())?;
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

/// Reads an environment variable, and has cargo build again when it changes. Empty is unset.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}
