//! The baseline: plain cuBLAS and cuBLASLt's best guesses, with sums in f32, or for f64 in f64.
//! TF32 is off, but in the baseline for that precision.

mod baseline;
mod launch;
mod library;

pub use baseline::{Baseline, Method};
pub use library::Library;
#[cfg(feature = "cli")]
pub use library::WHEEL_MAJOR;
