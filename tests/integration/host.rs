//! The build on machines whose compiler or C library is newer than nvcc.

use std::process::{Command, Stdio};

use gemm_ladder::lab::toolchain::host;

crate::tests! {
    Nothing => [glibc_does_not_declare_rsqrt, a_failure_of_nvcc_gets_its_own_remedy],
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
    let the_kernels_own = "kernels/fp32/04_tile_1d.cu(19): error: static assertion failed\n\
                           /usr/include/c++/12/bits/stl_algobase.h(254): note: declared here";
    assert_eq!(host::remedy(the_kernels_own), "");
}
