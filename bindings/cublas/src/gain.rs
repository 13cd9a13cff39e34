//! Whether the library is expected to be clearly faster than cuBLAS.
//!
//! The planner's estimate is set against the least that cuBLAS could take, which follows from the
//! card's peaks. So a doubtful call is passed on.

use gemm_ladder::foreign::{Card, Dtype, Expectation};

/// No card gains on fewer. It spares a small call the planner, and a program of them the driver.
pub const LEAST_MULTIPLY_ADDS: f64 = (1 << 28) as f64;

/// What cuBLAS reaches of Hopper's peak at best: in f32, and in 16 bits if a matrix's columns do not
/// start on 16 bytes. On other cards nothing has been measured, and it is taken to reach all of it.
const OF_PEAK_IN_F32: f64 = 0.8;
const OF_PEAK_IF_MISALIGNED: f64 = 0.35;
const ALIGNED: u64 = 16;
const HOPPER: u32 = 90;

/// The cost model is good to a few percent.
const MARGIN: f64 = 0.95;
/// What a call that is taken may cost the host beyond one of cuBLAS.
const HOST_SECONDS: f64 = 5e-6;

/// None where cuBLAS is at least as fast on every card and at every size.
pub fn share_of_peak(dtype: Dtype, alignments: [u64; 3]) -> Option<f64> {
    match dtype {
        Dtype::F32 => Some(OF_PEAK_IN_F32),
        Dtype::F16 | Dtype::Bf16 => {
            alignments.iter().any(|&bytes| bytes < ALIGNED).then_some(OF_PEAK_IF_MISALIGNED)
        }
        Dtype::F64 | Dtype::C32 | Dtype::C64 => None,
    }
}

pub fn is_clear(expected: &Expectation, share_of_peak: f64, card: &Card) -> bool {
    let share = if card.arch == HOPPER { share_of_peak } else { 1.0 };
    expected.seconds + HOST_SECONDS <= MARGIN * (expected.computing / share).max(expected.moving)
}
