//! The stand-in for cuBLAS. Preloaded into a program, it takes the products that gemm-ladder is
//! expected to do faster, and passes all others on. `docs/run.md` is the manual.
//!
//! ```text
//! exports    the names of cuBLAS, and `dlsym`: which copy of cuBLAS did the caller mean?
//! gemm, lt   each function's arguments, in one form
//! passed     counts a call that was passed on before, which then goes straight to cuBLAS
//! dispatch   passes on what is small or has no kernel, and counts every call
//! candidate  plans any other, and takes it if that gains
//! ```
//!
//! Nothing here calls CUDA before the program has made a call that is large enough to take.

mod api;
mod arithmetic;
mod backend;
mod candidate;
mod descriptors;
mod dispatch;
mod exact;
mod exports;
mod gain;
mod lines;
mod lt;
mod lt_api;
mod memo;
mod objects;
mod original;
mod passed;
mod process;
mod product;
mod trampoline;
mod verify;

// The signatures of BLAS are easier to compare with several arguments to a line.
#[rustfmt::skip]
mod gemm;

/// For the Python module, which lies beside this library and has no kernels of its own.
#[unsafe(no_mangle)]
static GEMM_LADDER_FATBINS: &gemm_ladder::foreign::Fatbins = &gemm_ladder::foreign::FATBINS;
