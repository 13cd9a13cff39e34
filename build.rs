//! Compiles every kernel with nvcc, and writes the tables through which the library embeds them.

mod build_script {
    pub mod compile;
    pub mod embed;
    pub mod params;
    pub mod sources;
}
mod src {
    #[allow(dead_code, reason = "some of it serves only at run time")]
    pub mod toolchain;
}

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use build_script::{compile, embed, params, sources};
use src::toolchain;
use toolchain::Result;
use toolchain::cache::{Cache, digest};
use toolchain::nvcc::Nvcc;

const KERNELS: &str = "kernels";
const EMULATOR: &str = "src/backend/emulator";

const SETTINGS: [&str; 6] =
    ["NVCC", "CUDA_HOME", "XDG_CACHE_HOME", "NVCC_CCBIN", "NVCC_APPEND_FLAGS", "GEMM_LADDER_ARCHS"];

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
    println!("cargo::rerun-if-changed={KERNELS}\ncargo::rerun-if-changed={EMULATOR}");
    SETTINGS.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // OUT_DIR is <target>/<profile>/build/<package>/out, and all profiles share the cache.
    let target = out.ancestors().nth(4).unwrap_or(&out);
    let cache = Cache::new(&target.join("kernel-cache"), "CARGO_TARGET_DIR names another folder")?;

    let (kernels, emulator) = (Path::new(KERNELS), Path::new(EMULATOR));
    let (kernel_files, emulator_files) = (sources::list(kernels)?, sources::list(emulator)?);
    let of_kernels = params::generate(&kernel_files)?;
    fs::write(out.join("params.rs"), of_kernels.types)?;
    fs::write(out.join("relocations.rs"), of_kernels.relocations)?;
    fs::write(out.join("emulator.rs"), params::generate(&emulator_files)?.types)?;
    let texts = embed::texts(&kernel_files, kernels, "")?
        + &embed::texts(&emulator_files, emulator, "emulator/")?;
    fs::write(out.join("sources.rs"), format!("[{texts}]"))?;

    let nvcc = Nvcc::find(announce)?;
    let modules = compile::all(&nvcc, kernels, &kernel_files, &cache)?;
    let (major, minor) = nvcc.release;
    let toolkit = format!("pub const TOOLKIT: (u32, u32) = ({major}, {minor});\n");
    fs::write(out.join("modules.rs"), toolkit + &embed::table(&modules, &out)?)?;

    let digests: Vec<_> = modules.iter().map(|module| &module.source.code_digest).collect();
    println!("cargo::rustc-env=GEMM_LADDER_KERNELS_HASH={}", digest(&digests));
    println!("cargo::rustc-env=GEMM_LADDER_NVCC={}", nvcc.version);
    Ok(())
}

fn announce(message: &str) {
    // Cargo holds back a build script's output until it ends, so tell a terminal directly.
    if let Ok(mut terminal) = fs::File::options().write(true).open("/dev/tty") {
        let _ = writeln!(terminal, "\r\x1b[Kgemm-ladder: {message}");
    }
    println!("cargo::warning={message}");
}
