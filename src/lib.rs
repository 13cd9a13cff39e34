//! Hand-written CUDA matrix-multiply kernels that climb from the naive loop to past cuBLAS, one
//! idea per rung, and a GEMM that runs them on the caller's own [`cudarc`] stream and buffers.
//!
//! ```no_run
//! use gemm_ladder::{Ladder, MatMut, MatRef};
//!
//! let ladder = Ladder::open(0)?; // Or Ladder::new(stream), with a stream of your own.
//! let stream = ladder.stream();
//! let a_buf = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let mut c_buf = stream.alloc_zeros::<f32>(4)?;
//!
//! let a = MatRef::row_major(&a_buf, 2, 3)?;
//! let mut c = MatMut::row_major(&mut c_buf, 2, 2)?;
//! ladder.gemm(1.0, a, a.t(), 0.0, c.reborrow())?; // The library's choice of kernel.
//! ladder.rung("cp-async")?.gemm(1.0, a, a.t(), 1.0, c)?; // That kernel, or an error.
//!
//! assert_eq!(stream.clone_dtoh(&c_buf)?, [28.0, 64.0, 64.0, 154.0]);
//! # Ok::<(), gemm_ladder::Error>(())
//! ```
//!
//! [`Ladder::gemm`] states the rules that every call follows, and [`Ladder::precision`] moves `f32`
//! to the tensor cores. [`Ladder::gemm_ex`] fuses a bias and an activation. [`Ladder::gemv`],
//! [`symv`](Ladder::symv) and [`hemv`](Ladder::hemv) multiply by a vector, as a [`Spread`] does on
//! several GPUs. The library never calls cuBLAS.
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `fetch-cuda` | yes | downloads nvcc, and the benchmark's cuBLAS, if the machine has none |
//! | `cli` | yes | the `ladder` command; turns on `lab` and `plots` |
//! | `lab` | yes | the checker, the timer and the cuBLAS baseline; turns on `emulator` |
//! | `emulator` | yes | the kernels compiled for the CPU, for the command and the tests |
//! | `plots` | yes | SVG plots of results |

#![warn(missing_docs)]

mod activation;
mod backend;
mod catalog;
mod compensated;
mod engine;
mod error;
mod ladder;
mod lock;
mod matrix;
mod module;
mod params;
mod plan;
mod routine;

/// What the bindings for C and Python share. It is not part of the library's interface.
#[doc(hidden)]
pub mod foreign;
/// What the command, the benchmark and the tests share. It is not part of the library's interface.
#[cfg(feature = "lab")]
#[doc(hidden)]
pub mod lab;
/// Finds and runs the compilers. It is not part of the library's interface.
#[cfg(feature = "emulator")]
#[doc(hidden)]
pub mod toolchain;

pub use activation::Activation;
pub use catalog::{Precision, Rung, rungs};
/// The release of cudarc whose streams and buffers this crate takes.
pub use cudarc;
pub use error::{Error, Result};
/// The release of half whose `f16` and `bf16` this crate takes.
pub use half;
pub use ladder::{GemmOptions, Ladder, Spread};
pub use matrix::{
    Buffer, BufferMut, Complex, Element, MatMut, MatRef, ProductOf, VecMut, VecRef, Workspace,
};
pub use routine::{Op, Triangle};
