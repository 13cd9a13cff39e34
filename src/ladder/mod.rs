//! The typed API.

mod handle;
mod level2;
mod spread;

pub use handle::Ladder;
pub use spread::Spread;
