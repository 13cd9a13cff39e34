//! Building and starting on machines with an unusual compiler, C library, Python or driver.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use gemm_ladder::toolchain::host;

use crate::support::{CommandOutput, program};

crate::tests! {
    Nothing => [
        glibc_does_not_declare_rsqrt,
        a_failure_of_nvcc_gets_its_own_remedy,
        pip_runs_outside_a_package_build_s_isolation,
        a_stub_in_front_of_the_driver_is_named,
    ],
}

/// glibc declares it with the rest of C23's new math functions, of which `exp10` is in every release.
fn glibc_does_not_declare_rsqrt() {
    let declares_them = |flags: &[&str]| {
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-E", "-x", "c++", "-include", "math.h", "-"]).args(flags);
        let text = compiler.stdin(Stdio::null()).output().unwrap().stdout;
        String::from_utf8_lossy(&text).contains(" exp10 (")
    };
    assert!(declares_them(&[]));
    assert!(!declares_them(&host::PLAIN_LIBC));
}

fn a_failure_of_nvcc_gets_its_own_remedy() {
    for (words, wanted) in [
        ("/usr/include/c++/15/type_traits(555): error: type name is not allowed", "g++-13"),
        ("/usr/include/bits/mathcalls.h(206): error: exception specification", "newer toolkit"),
        ("nvcc fatal   : Failed to preprocess host compiler properties.", "install g++"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_999'", "GEMM_LADDER_ARCHS"),
    ] {
        assert!(host::remedy(words).contains(wanted), "{words}");
    }
    let in_a_kernel = "kernels/fp32/04_tile_1d.cu(19): error: static assertion failed\n\
                           /usr/include/c++/12/bits/stl_algobase.h(254): note: declared here";
    assert_eq!(host::remedy(in_a_kernel), "");
}

/// A stand-in for Python says what it was given. `.ci/bindings` does it with the real pip.
fn pip_runs_outside_a_package_build_s_isolation() {
    let folder = tempfile::tempdir().unwrap();
    let python = folder.path().join("python");
    let script = "#!/bin/sh\necho \"$2 with [$PYTHONPATH$PYTHONNOUSERSITE]\" >&2; exit 1";
    fs::write(&python, script).unwrap();
    fs::set_permissions(&python, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(folder.path().join("my.cu"), "").unwrap();

    let mut ladder = Command::new(program());
    ladder.args(["try", "my.cu", "--device", "emulator"]).current_dir(&folder);
    ladder.env("XDG_CACHE_HOME", folder.path()).env("PYO3_PYTHON", python).env("NVCC", "fetch");
    ladder.envs([("PYTHONPATH", "isolated"), ("PYTHONNOUSERSITE", "1"), ("PIP_NO_INDEX", "1")]);
    CommandOutput::of(&mut ladder).failed(1, &["pip failed: pip with []"]);
}

/// Every function of the toolkit's stub returns CUDA_ERROR_STUB_LIBRARY, which is 34.
fn a_stub_in_front_of_the_driver_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (name, body) in
        [("libcuda.so.1", "*version = 13000; return 0;"), ("libcuda.so", "return 34;")]
    {
        let source = format!(
            "extern \"C\" int cuDriverGetVersion(int* version) {{ {body} }}\n\
             extern \"C\" int cuGetErrorString() {{ return 34; }}"
        );
        fs::write(folder.path().join("library.cpp"), source).unwrap();
        let mut compiler = Command::new("c++");
        compiler.args(["-shared", "-fPIC", "library.cpp", "-o", name]).current_dir(&folder);
        CommandOutput::of(&mut compiler).succeeded();
    }
    let check = |options: &[&str]| {
        let mut ladder = Command::new(program());
        ladder.args(["check", "--rung", "naive", "--case", "1"]).args(options);
        CommandOutput::of(ladder.env("LD_LIBRARY_PATH", folder.path()))
    };
    check(&["--device", "0"]).failed(1, &["stub of libcuda.so", "LD_LIBRARY_PATH"]);
    check(&[]).failed(0, &["Running on the emulator", "stub of libcuda.so"]);
}
