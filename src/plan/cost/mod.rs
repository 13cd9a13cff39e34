//! The cost model: how long a kernel takes over a problem, from its tile and the card's properties.
//!
//! The busiest SM works through its work tiles, while the memory delivers the least bytes that the
//! product needs. The longer of the two counts, and a part of the shorter. `docs/shapes.md` says how
//! the constants were found.

mod activation;
mod constants;
mod estimate;
mod gemv;
mod lowered;
mod model;
mod modular;

pub use estimate::Estimate;
