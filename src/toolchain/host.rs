//! Getting nvcc along with the machine's C++ compiler and C library.

/// Hides glibc's extensions, among which recent releases declare an `rsqrt` that clashes with CUDA's.
pub const PLAIN_LIBC: [&str; 2] = ["-U_GNU_SOURCE", "-D_DEFAULT_SOURCE"];

/// No host code is built. The host compiler only preprocesses, so one newer than nvcc knows gives
/// the same PTX, or an error in its own headers.
pub const ANY_COMPILER: &str = "-allow-unsupported-compiler";

/// What to do about a failure of nvcc that is not the kernel's fault.
pub fn remedy(log: &str) -> &'static str {
    let says = |phrase| log.contains(phrase);
    let errs_in = |folder| {
        let mut files = log.lines().filter_map(|line| Some(line.split_once("): error")?.0));
        files.any(|file| file.contains(folder))
    };
    if errs_in("/c++/") {
        "The host compiler is too new for this nvcc. Install an older one and name it, as in \
         NVCC_CCBIN=g++-13."
    } else if errs_in("/bits/") {
        "The C library's headers are too new for this nvcc. Use a newer toolkit, with a driver to \
         match."
    } else if says("host compiler") || says("cc1plus") {
        "nvcc needs a C++ compiler: install g++, or name one in NVCC_CCBIN."
    } else if says("Unsupported gpu architecture") || says("is not defined for option") {
        "This nvcc does not know an architecture in GEMM_LADDER_ARCHS: `nvcc --list-gpu-code` \
         lists those that it does."
    } else {
        ""
    }
}
