//! Says what the planner makes of a product: which kernel runs, why, and what limits it.

mod advice;
mod candidate;
mod explanation;
mod measured;
mod roofline;

pub use explanation::{explain, summary};
