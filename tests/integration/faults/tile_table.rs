//! The faults planted in the tile kernels, and the words in which each must be caught.

use super::table::Shows::Maybe;
use super::table::{Fault, IN_FLIGHT, edit, fault, wrong};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // ---- Batches and slices ----
    wrong("every_member_takes_the_first_inputs", edit("dmma-32x32", &[(" + piece.member * input.stride", "")]),
        &["elements are wrong", "batch="]),
    wrong("every_slice_starts_at_the_first_step", edit("fma-32x32", &[("return (begin + step", "return (step")]),
        &["elements are wrong"]),
    wrong("f64_sums_pass_through_f32", edit("dmma-32x32", &[("next.b[j] = stage", "next.b[j] = (float)stage")]),
        &["elements are wrong", "dtype=f64"]),
    fault("a_broadcast_operand_gets_a_layer", edit("wgmma-64x64", &[("p.b.stride == 0 ? 0 : piece.member", "piece.member + 1")]),
        &["gives TMA a wrong layer"], Maybe),

    // ---- Waits ----
    fault("stores_ahead_of_the_launch_before", edit("dmma-32x32", &[("Sums sums;\n            wait_for_earlier_launches();", "Sums sums;")]),
        &["writes global memory before its wait_for_earlier_launches"], Maybe),
    fault("loads_ahead_of_the_launch_before", edit("wgmma-64x64", &[("is_first = false;\n            wait_for_earlier_launches();", "")]),
        &["reads global memory before its wait_for_earlier_launches"], Maybe),
    fault("announces_copies_before_they_land", edit("dmma-32x32", &[("barrier_arrive_after_copies(full)", "barrier_arrive(full)")]),
        IN_FLIGHT, Maybe),
];
