//! The least time that the card's peaks allow a product.

use serde::Serialize;

use crate::backend::Card;
use crate::lab::case::Case;
use crate::plan::Estimate;

/// From one kernel to the next in a graph, if it does nothing and uses programmatic dependent
/// launch.
pub const LEAST_LAUNCH_SECONDS: f64 = 1e-6;

/// The seconds that no kernel can beat, for each of three reasons.
#[derive(Serialize)]
pub struct Roofline {
    pub compute_seconds: f64,
    pub memory_seconds: f64,
    pub launch_seconds: f64,
    /// The reason that gives the most.
    pub bound: &'static str,
    pub least_seconds: f64,
}

impl Roofline {
    pub fn new(chosen: &Estimate, case: &Case, card: &Card) -> Self {
        let compute_seconds =
            card.seconds_for(case.flops() / 2.0, case.types.input.part(), chosen.rung.precision());
        let memory_seconds = case.least_bytes() / card.bytes_per_second;
        let launch_seconds = LEAST_LAUNCH_SECONDS;
        let all =
            [(compute_seconds, "compute"), (memory_seconds, "memory"), (launch_seconds, "launch")];
        let least_seconds = largest(all.map(|limit| (limit.0, limit.0)));
        Self { compute_seconds, memory_seconds, launch_seconds, bound: largest(all), least_seconds }
    }
}

/// What goes with the largest number.
pub fn largest<T: Copy, const N: usize>(all: [(f64, T); N]) -> T {
    all.into_iter().fold(all[0], |most, next| if next.0 > most.0 { next } else { most }).1
}
