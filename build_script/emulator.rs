//! Compiles the emulator, and each kernel's twin for it, into one static library.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::compile::{Image, Module};
use crate::jobs::{in_parallel, with_warnings_shown};
use crate::sources::{Sources, has_extension, with_includes};
use crate::toolchain::Result;
use crate::toolchain::cache::{Cache, digest};
use crate::toolchain::twin::{self, REMEDY, run};

/// One object file to make.
struct Unit {
    text: String,
    /// Covers what the text includes, apart from the emulator's headers.
    digest: String,
    flags: Vec<&'static str>,
}

pub fn build(sources: &Sources, modules: &[Module], cache: &Cache) -> Result<()> {
    let mut build = cc::Build::new();
    // The same flags under every profile, so that all share the cache.
    build.cpp(true).opt_level(3).debug(false).inherit_rustflags(false).include(&sources.root);
    build.flags(twin::FLAGS);
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        build.flags(twin::X86_FLAGS);
    }
    let compiler = build.compiler(twin::compiler()).try_get_compiler()?;
    if compiler.is_like_clang() {
        return Err(format!("{} is clang.\n{REMEDY}", compiler.path().display()).into());
    }

    // Not the whole command, whose environment differs from one profile to the next.
    let mut common = vec![format!("{:?} {:?}", compiler.path(), compiler.args())];
    common.push(run(compiler.to_command().arg("--version"))?);
    for header in sources.files.iter().filter(|file| has_extension(file, "h")) {
        common.extend(with_includes(&sources.root, header)?);
    }
    let common = digest(&common);

    let compile = |unit: &Unit| -> Result<PathBuf> {
        let key = digest(&[&common, &unit.text, &unit.digest, &unit.flags.join(" ")]) + ".o";
        let make = |scratch: &Path, object: &Path| {
            let source = scratch.join("unit.cpp");
            fs::write(&source, &unit.text)?;
            run(compiler.to_command().args(&unit.flags).arg("-c").arg(source).arg("-o").arg(object))
                .map(with_warnings_shown)
        };
        Ok(cache.get(&key, make)?.0)
    };
    build.objects(in_parallel(&units(sources, modules)?, compile)?);
    Ok(build.try_compile("gemm_ladder_emulator")?)
}

fn units(sources: &Sources, modules: &[Module]) -> Result<Vec<Unit>> {
    let name = |path: &Path| -> Result<String> {
        Ok(path.strip_prefix(&sources.root)?.display().to_string())
    };
    let mut units = Vec::new();
    for path in sources.files.iter().filter(|file| has_extension(file, "cpp")) {
        let digest = digest(&with_includes(&sources.root, path)?);
        units.push(Unit {
            text: format!("#include \"{}\"\n", name(path)?),
            digest,
            flags: Vec::new(),
        });
    }
    for Module { source, images } in modules {
        // Every portable image has the same source, and so the same twin.
        for builds in images.chunk_by(|x, y| x.is_hopper_build() == y.is_hopper_build()) {
            let image: &Image = &builds[0];
            let text = twin::source(&name(&source.path)?, image.entries(), image.is_hopper_build());
            // A twin that leaves its arithmetic to the emulator's tensor cores gains nothing by more.
            let level = image.ptx.contains("mma.").then_some("-O1");
            let flags = twin::CHECKS.iter().copied().chain(level).collect();
            units.push(Unit { text, digest: source.digest.clone(), flags });
        }
    }
    Ok(units)
}
