//! The typed API.

mod handle;
mod level2;
mod options;
mod rank_k;
mod spread;

pub use handle::Ladder;
pub use options::GemmOptions;
pub use spread::Spread;
