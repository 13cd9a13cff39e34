//! Every kernel, and what the host must know of it.

mod family;
pub mod formula;
mod rung;
pub mod scalar_call;
mod table;

#[cfg(feature = "cli")]
pub use family::Family;
pub use family::{Convention, CostFamily, MatVecKind, PartsKind, Precision};
pub use rung::Rung;
pub use table::rungs;
pub(crate) use table::*;
