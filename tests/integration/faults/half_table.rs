//! The faults planted in the half ladder, and the words in which each must be caught.

use super::edited_rung::EditedRung;
use super::table::Shows::{Maybe, OnEmulator};
use super::table::{Fault, IN_FLIGHT, edit, fault, wrong};

const WAIT_FOR_ALL: &str = "wgmma_wait<0>(group.sums);";
const LATE_RELEASE: &str = "if (step > 0 && lane_id() == 0) barrier_arrive(cursor.last_empty());";
const TELL_ALL: &str =
    "if (lane_id() < CLUSTER) barrier_arrive_at(cursor.last_empty(), /*rank=*/lane_id());";
const STAY: &str = "for (int s = 0; s < STAGES; ++s, cursor.advance()) cursor.wait_until_empty();";

/// Edits that are right, and must not raise an alarm.
#[rustfmt::skip]
pub const HARMLESS: &[(&str, EditedRung)] = &[
    ("a_stage_handed_back_at_once", edit("wgmma-specialized", &[("wgmma_wait<1>", "wgmma_wait<0>"),
        (LATE_RELEASE, "if (lane_id() == 0) barrier_arrive(cursor.empty());")])),
    ("a_cluster_that_meets_at_its_end", edit("wgmma-cluster", &[(STAY, ""),
        ("consume<T, A, B>(shared, p, maps);\n    }", "consume<T, A, B>(shared, p, maps); } sync_cluster();")])),
];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // ---- Results ----
    wrong("sums_kept_in_16_bits", edit("mma", &[("mma<T>(sums[i][j], of_a, of_b);",
            "mma<T>(sums[i][j], of_a, of_b); for (float& x : sums[i][j]) x = to_float(from_float<T>(x));")]),
        &["elements are wrong", "dtype=f16"]),
    wrong("swizzles_otherwise_than_tma", edit("wgmma-persistent", &[("(chunk ^ line % CHUNKS_PER_LINE)", "(chunk ^ line % 4)")]),
        &["elements are wrong"]),
    wrong("reads_chunks_where_they_were_not_put", edit("mma-swizzled", &[("address(row + i, k) :", "shared_address(&at[row + i][k]) :")]),
        &["elements are wrong"]),
    wrong("takes_the_last_band_for_whole", edit("mma-bands", &[("min(BAND, down - top)", "BAND")]),
        &["elements are unwritten"]),
    wrong("keeps_the_last_tile_s_sums", edit("wgmma-persistent", &[("/*is_first=*/step == 0", "step == 0 && tile < int(gridDim.x)")]),
        &["elements are wrong"]),
    fault("copies_past_a_ragged_line", edit("mma-pipelined", &[("min(max(lines.cols, 0), CHUNK)", "(lines.cols > 0 ? CHUNK : 0)"),
            ("i < lines.rows ? bytes : 0", "bytes")]),
        &["reads 16 bytes out of bounds"], Maybe),

    // ---- Warps ----
    fault("half_a_warp_multiplies", edit("mma", &[("mma<T>(sums", "if (lane_id() < 16) mma<T>(sums")]),
        &["is deadlocked", "waiting at mma for lanes 0xffff0000"], Maybe),
    fault("lanes_at_different_instructions", edit("mma-pipelined", &[("ldmatrix<ORDER", "if (lane_id() > 0) ldmatrix<ORDER")]),
        &["while other lanes are at"], Maybe),
    fault("misaligned_ldmatrix", edit("mma-pipelined", &[("(blocks, line)", "(blocks, line + 8)")]),
        &["is misaligned: a row of an ldmatrix"], Maybe),
    fault("ldmatrix_under_a_copy", edit("mma-pipelined", &[("cp_async_wait<STAGES - 2>", "cp_async_wait<STAGES - 1>")]),
        IN_FLIGHT, Maybe),

    // ---- wgmma ----
    fault("no_wgmma_fence", edit("wgmma", &[("wgmma_fence();", "")]),
        &["with no wgmma_fence"], Maybe),
    fault("wgmma_under_a_copy", edit("wgmma", &[("barrier_wait(shared.full", "if (step > 0) barrier_wait(shared.full")]),
        IN_FLIGHT, Maybe),
    fault("refills_a_stage_under_another_warp", edit("wgmma", &[("__syncthreads();  // All", "// All")]),
        &["of shared memory"], Maybe),
    fault("releases_a_stage_under_a_wgmma", edit("wgmma-specialized", &[(LATE_RELEASE, "if (lane_id() == 0) barrier_arrive(cursor.empty());")]),
        &["waits for a wgmma too late", "has been overwritten"], Maybe),
    fault("stores_sums_before_their_wait", edit("wgmma-specialized", &[(WAIT_FOR_ALL, ""),
            ("tile_corner(p)));\n}", "tile_corner(p))); wgmma_wait<0>(group.sums); }")]),
        &["elements are NaN"], OnEmulator(&["elements are NaN"])),
    fault("writes_sums_before_their_wait", edit("wgmma-specialized", &[(WAIT_FOR_ALL, "group.sums[0][0] = 0; wgmma_wait<0>(group.sums);")]),
        &["has written to the sums of a wgmma"], Maybe),
    fault("exits_under_a_wgmma", edit("wgmma-specialized", &[(WAIT_FOR_ALL, "")]),
        &["exits with a wgmma that has not been waited for"], Maybe),

    // ---- TMA stores ----
    fault("no_fence_before_a_store", edit("wgmma-persistent", &[("        fence_shared_writes();", "")]),
        &["gives a TMA store byte", "with no fence_shared_writes"], Maybe),
    fault("stores_a_box_before_all_lanes_fill_it", edit("wgmma-tma-store", &[("__syncwarp();  // Every", "// Every")]),
        &["of shared memory", "with no barrier in between"], Maybe),
    fault("refills_a_box_under_its_store", edit("wgmma-persistent", &[("tma_store_wait<1>", "tma_store_wait<2>")]),
        &["waits for a TMA store too late"], Maybe),
    fault("exits_under_a_store", edit("wgmma-persistent", &[("if (lane_id() == 0) tma_store_wait<0>();", "")]),
        &["exits with a TMA store that has not been waited for"], Maybe),

    // ---- Clusters ----
    fault("multicasts_before_the_others_start", edit("wgmma-cluster", &[("sync_cluster();", "__syncthreads();")]),
        &["reaches into the block of rank", "may not have started"], Maybe),
    fault("exits_before_the_last_arrival", edit("wgmma-cluster", &[(STAY, "")]),
        &["reaches into the block of rank", "has exited"], Maybe),
    fault("tells_only_its_own_producer", edit("wgmma-cluster", &[(TELL_ALL,
            "if (lane_id() < CLUSTER) barrier_arrive(cursor.last_empty());")]),
        &["of shared memory in block"], Maybe),
    fault("arrives_outside_the_cluster", edit("wgmma-cluster", &[("/*rank=*/lane_id()", "lane_id() + 1")]),
        &["reaches for rank 2 in a cluster of 2"], Maybe),
];
