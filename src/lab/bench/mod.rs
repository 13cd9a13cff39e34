//! The benchmark behind both `cargo bench` and `ladder bench`: check, then time beside cuBLAS.

mod benchmark;
mod budget;
mod checked;
pub(super) mod cublas;
mod gpu;
mod measure;
pub mod nearest;
mod pitfalls;
pub mod suite;
mod timed;
pub(super) mod timer;
pub mod tour;
pub mod untimed;

pub use benchmark::Bench;
pub use budget::TimingBudget;
pub use gpu::Gpu;
pub use measure::Sampler;
pub use timed::Timed;
