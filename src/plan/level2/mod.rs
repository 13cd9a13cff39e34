//! The plans of GEMV, SYMV and HEMV.

mod kernels;
mod launches;
mod problem;
#[cfg(test)]
mod tests;
mod tiling;

pub use kernels::{kernel_for, kernel_within, refusal, way_for};
pub use launches::choose;
pub use problem::{MatVec, Uses};
pub use tiling::Tiling;
