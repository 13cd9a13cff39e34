//! Building and starting on machines with an unusual compiler, C library, Python, cache or
//! driver.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, thread};

use gemm_ladder::toolchain::cache::code_digest;
use gemm_ladder::toolchain::nvcc;

use crate::support::{CommandOutput, assert_says, program};

crate::tests! {
    Nothing => [
        glibc_does_not_declare_rsqrt,
        a_failure_of_nvcc_gets_its_own_remedy,
        pip_runs_outside_a_package_build_s_isolation,
        a_stub_in_front_of_the_driver_is_named,
        a_kernel_s_digest_goes_by_its_code_alone,
        a_twin_that_cannot_be_compiled_gets_a_remedy,
        a_twin_is_compiled_once_and_is_no_hang,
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
    assert!(!declares_them(&nvcc::PLAIN_LIBC));
}

fn a_failure_of_nvcc_gets_its_own_remedy() {
    for (words, wanted) in [
        ("/usr/include/c++/15/type_traits(555): error: type name is not allowed", "g++-13"),
        ("/usr/include/bits/mathcalls.h(206): error: exception specification", "newer toolkit"),
        ("nvcc fatal   : Failed to preprocess host compiler properties.", "install g++"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_999'", "GEMM_LADDER_ARCHS"),
    ] {
        assert!(nvcc::remedy(words).contains(wanted), "{words}");
    }
    let in_a_kernel = "kernels/fp32/04_tile_1d.cu(19): error: static assertion failed\n\
                           /usr/include/c++/12/bits/stl_algobase.h(254): note: declared here";
    assert_eq!(nvcc::remedy(in_a_kernel), "");
}

/// A stand-in for Python says what it was given. `.ci/bindings` does it with the real pip.
fn pip_runs_outside_a_package_build_s_isolation() {
    let folder = tempfile::tempdir().unwrap();
    let python = folder.path().join("python");
    let script = "#!/bin/sh\necho \"$2 with [$PYTHONPATH$PYTHONNOUSERSITE]\" >&2; exit 1";
    write_script(&python, script);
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

fn a_kernel_s_digest_goes_by_its_code_alone() {
    let plain = code_digest(&["#define HALF(x) x / 2\nf(true);"]);
    assert_eq!(
        plain,
        code_digest(&["// A/B.\n#define HALF(x) \\\n  x/2  // Why.\nf(/*a=*/true);"])
    );
    for other in ["#define HALF(x) x * 2\nf(true);", "#define HALF(x) x / 2\n// f(true);"] {
        assert_ne!(plain, code_digest(&[other]));
    }
}

fn a_twin_that_cannot_be_compiled_gets_a_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let (clang, file) = (folder.path().join("c++"), folder.path().join("file"));
    write_script(&clang, "#!/bin/sh\necho clang version 19");
    fs::write(&file, "").unwrap();
    for (variable, value, cause) in [
        ("CXX", folder.path().join("missing"), "cannot run"),
        ("CXX", clang, "is clang"),
        ("GEMM_LADDER_EMULATOR_CACHE", file.join("cache"), "cannot write to"),
    ] {
        let mut ladder = Command::new(program());
        ladder.args("check --rung naive --case 4 --device emulator".split(' '));
        CommandOutput::of(ladder.env(variable, value)).failed(1, &[cause, variable]);
    }
}

/// With an empty cache, and a g++ that is slow over each twin and keeps a count of them.
fn a_twin_is_compiled_once_and_is_no_hang() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let script = "#!/bin/sh\ncase \"$*\" in *twin.cpp*) echo >>\"$0.count\"; sleep 2;; esac\n\
                  exec g++ \"$@\"";
    write_script(&path("slow"), script);
    let ladder = |line: &str| {
        let mut ladder = Command::new(program());
        ladder.args(line.split(' ')).args(["--device", "emulator"]).current_dir(&folder);
        ladder.env("CXX", path("slow")).env("GEMM_LADDER_EMULATOR_CACHE", path("cache"));
        CommandOutput::of(&mut ladder).succeeded()
    };
    let compiled = || fs::read(path("slow.count")).unwrap().len();

    let check = || assert_says(&ladder("check --rung naive --case 4 --case 5"), &["| ok"]);
    thread::scope(|scope| [(); 3].map(|()| scope.spawn(check)).map(|run| run.join().unwrap()));
    check();
    assert_eq!(compiled(), 1);

    // Lines of five elements are packed first. That takes one of the library's kernels, and its twin.
    ladder("try --from mma my.cu");
    assert_says(&ladder("try my.cu --case 5,dtype=bf16 --timeout 1"), &["passed 1 case"]);
    assert_eq!(compiled(), 3);
}

fn write_script(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
