//! The checker that the tests, `ladder check` and the benchmark share, on a GPU or the emulator.

mod activation;
mod addends;
mod bounds;
pub mod cases;
mod expected;
mod extra_inputs;
mod fused;
mod level2_reference;
mod mismatch;
mod norms;
mod reference;
mod run;
mod spread;
mod stored;
mod symmetry;
mod trial;
pub(crate) mod unplaced;

pub use run::{CheckReport, Scope, run, summary, verdict};
pub use trial::Trial;
pub(crate) use trial::before_op;
