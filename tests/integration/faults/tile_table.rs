//! The faults planted in the tile kernels, and the words in which each must be caught.

use super::table::Shows::Maybe;
use super::table::{Fault, IN_FLIGHT, edit, fault, wrong};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // ---- Batches and split-k ----
    wrong("every_product_takes_the_first_inputs", edit("dmma-32x32", &[("input.matrix<T>(work.batch_index)", "input.matrix<T>(0)")]),
        &["elements are wrong", "batch="]),
    wrong("every_split_starts_at_the_first_step", edit("fma-32x32", &[("return (begin + step + (", "return (step + (")]),
        &["elements are wrong"]),
    wrong("f64_sums_pass_through_f32", edit("dmma-32x32", &[("b[j][step] = stage", "b[j][step] = (float)stage")]),
        &["elements are wrong", "dtype=f64"]),
    fault("a_broadcast_operand_gets_a_layer", edit("wgmma-64x64", &[("p.b.matrices.stride == 0 ? 0 : work.batch_index", "work.batch_index + 1")]),
        &["gives TMA a wrong layer"], Maybe),

    // ---- Clusters ----
    wrong("every_block_of_a_cluster_takes_the_first_rows", edit("wgmma-128x256-cluster", &[("row += cluster_rank();", "row += 0;")]),
        &["elements are"]),
    fault("a_cluster_s_producer_exits_early", edit("wgmma-128x256-cluster", &[("CLUSTER > 1 && s < STAGES", "false")]),
        &["reaches into the block of rank", "has exited"], Maybe),

    // ---- Waits ----
    fault("stores_ahead_of_the_launch_before", edit("dmma-32x32", &[("Multiply multiply;\n            pdl_wait();", "Multiply multiply;")]),
        &["writes global memory before its pdl_wait"], Maybe),
    fault("loads_ahead_of_the_launch_before", edit("wgmma-64x64", &[("is_first = false;\n            pdl_wait();", "")]),
        &["reads global memory before its pdl_wait"], Maybe),
    fault("announces_copies_before_they_land", edit("dmma-32x32", &[("barrier_arrive_after_copies(full)", "barrier_arrive(full)")]),
        IN_FLIGHT, Maybe),
];
