//! The checker that the tests, `ladder check` and the benchmark share, on a GPU or the emulator.

mod bounds;
mod cases;
mod expected;
mod fused;
mod level2_call;
mod level2_reference;
mod mismatch;
mod reference;
mod report;
mod run;
mod stored;
mod trial;

pub(crate) use level2_call::before_op;
pub use report::{CheckReport, summary, verdict};
pub use run::{Scope, run};
pub use trial::Trial;
