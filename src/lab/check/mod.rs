//! The checker that the tests, `ladder check` and the benchmark share, on a GPU or the emulator.

mod bounds;
mod cases;
mod expected;
mod level2_reference;
mod mismatch;
mod reference;
mod report;
mod run;
mod spread;
mod stored;
mod trial;

pub use report::{CheckReport, summary, verdict};
pub use run::{Scope, run};
pub use trial::Trial;
pub(crate) use trial::before_op;
