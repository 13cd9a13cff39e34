//! Every kernel, and what the host must know of it.

mod family;
mod rung;
mod table;

#[cfg(feature = "cli")]
pub use family::Family;
pub use family::{Convention, CostFamily, MatVecKind, Precision};
pub use rung::Rung;
pub use table::rungs;
pub(crate) use table::*;
