//! The faults planted in the FP32 ladder, and the words in which each must be caught.

use Shows::{Everywhere, Maybe, OnEmulator};

use super::edited_rung::EditedRung;

type Words = &'static [&'static str];
type Edits = &'static [(&'static str, &'static str)];

#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub variant: EditedRung,
    /// On the emulator.
    pub caught_as: Words,
    pub shows: Shows,
}

/// Where the fault must also be caught by its output alone, with no load or store watched.
#[derive(Clone, Copy)]
pub enum Shows {
    /// It may do no visible harm, or take the program down.
    Maybe,
    /// By the emulator's poison and its order of threads. A GPU may be lucky.
    OnEmulator(Words),
    Everywhere(Words),
}

pub const fn edit(rung: &'static str, edits: Edits) -> EditedRung {
    EditedRung { rung, edits }
}

pub const fn fault(
    name: &'static str,
    variant: EditedRung,
    caught_as: Words,
    shows: Shows,
) -> Fault {
    Fault { name, variant, caught_as, shows }
}

/// A fault that only the result gives away.
pub const fn wrong(name: &'static str, variant: EditedRung, words: Words) -> Fault {
    fault(name, variant, words, Everywhere(words))
}

const STORE: &str = "c.store(row, col, sum);";

/// Kernels that write NaN, nothing, and one wrong element.
pub const BLIND: [EditedRung; 3] = [
    edit("naive", &[(STORE, "c.store(row, col, NAN);")]),
    edit("naive", &[(STORE, "")]),
    edit("naive", &[(STORE, "c.store(row, col, row == 33 && col == 5 ? sum + 1e-3f : sum);")]),
];

pub const TRAILING_BARRIER: EditedRung = edit("tile-2d", &[("sync_block();\n    }", "}")]);

/// Turns rung 8 into the textbook's two-stage pipeline: copy, wait, barrier, multiply.
const TEXTBOOK: [(&str, &str); 3] = [
    ("cp_async_wait<0>();", ""),
    ("sync_block();", ""),
    ("const Stage& stage =", "cp_async_wait<1>(); sync_block(); const Stage& stage ="),
];

const MULTIPLY: &str = "sums.multiply(stage.a, stage.b);";
const RELEASE: &str = "barrier_arrive(cursor.empty());";
const PROXY_FENCE: &str = "fence_shared_reads();  // Or";
const BOTH_TILES: &str = "sizeof(stage.a) + sizeof(stage.b)";
const HAND_OVER: &str = "flag_raise(&p.flags[block]);";
const TAKE_OVER: &str = "flag_wait(&p.flags[block - 1], CONSUMERS);";
const OUTPUT_EDGE: &str = "col < cols; }\n\n    // All";
const INPUT_EDGE: &str = "col < cols; }\n\n    DEVICE bool covers";
const ALIGNED: &str = "reinterpret_cast<uintptr_t>(data) % sizeof(float4) == 0 && ld % QUAD == 0";
pub const IN_FLIGHT: Words = &["where an asynchronous copy has not been waited for"];

/// Edits that are right, and must not raise an alarm.
#[rustfmt::skip]
pub const HARMLESS: &[(&str, EditedRung)] = &[
    ("textbook_pipeline", edit("cp-async", &[
        TEXTBOOK[0], TEXTBOOK[1], TEXTBOOK[2],
        (MULTIPLY, "sums.multiply(stage.a, stage.b); sync_block();"),
    ])),
    ("shuffles", edit("smem-blocking", &[("c.store(corner", "
        sum = __shfl_sync(~0u, __shfl_xor_sync(~0u, sum, 5), col ^ 5);
        sum += __shfl_down_sync(~0u, col, 3) - (col < 29 ? col + 3 : col);
        if (col < 16) sum += __shfl_xor_sync(0xffff, 0.5 * col, 1) - 0.5 * (col ^ 1);
        if (col < 2) sum += __shfl_sync(0b011, col, 0);
        if (col == 1 || col == 2) sum += __shfl_sync(0b110, col, 1) - 1;
        c.store(corner")])),
    ("barrier_after_some_exit", edit("smem-blocking", &[
        ("c.store(corner.row + row, corner.col + col, sum);",
         "if (row % 2 == 0) return c.store(corner.row + row, corner.col + col, sum);
          sync_block(); c.store(corner.row + row, corner.col + col, sum);"),
    ])),
    ("a_flag_orders_shared_memory", edit("stream-k", &[("const Schedule schedule(p, shared.block);", "
        const Schedule schedule(p, shared.block);
        if (p.flags && schedule.block + 1 == int(gridDim.x)) {
            float& note = shared.ring.stages[0].a.at[0][0];
            if (thread_id() == 0) note = 1, flag_raise(&p.flags[schedule.block]);
            if (thread_id() == 32) flag_wait(&p.flags[schedule.block], 1), note += 1;
        }
        sync_block();")])),
    ("neighbours_write_halves_of_a_word", edit("smem-blocking", &[
        ("c.store(corner", "reinterpret_cast<volatile uint16_t*>(&shared)[thread_id()] = 1; c.store(corner"),
    ])),
];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // ---- Results ----
    wrong("writes_nan", BLIND[0], &["all 512 elements are NaN"]),
    wrong("writes_nothing", BLIND[1], &["all 512 elements are unwritten"]),
    wrong("one_wrong_element", BLIND[2], &["1 of 512 elements is wrong, (33, 5)"]),
    wrong("one_wrong_tile", edit("tile-1d", &[("column.store(i, 0, sums[i]);",
            "column.store(i, 0, blockIdx.x == 1 && col < 60 ? -sums[i] : sums[i]);")]),
        &["in one 64x64 tile", "the first is (64, 0)"]),
    wrong("reads_c_at_beta_zero", edit("naive", &[("!reads_c() ? write<false>(", "false ? write<false>(")]),
        &["all 512 elements are NaN"]),
    wrong("rounds_to_tf32", edit("naive", &[("fmaf(a(row, k),",
            "fmaf(rintf(a(row, k) * 2048) / 2048,")]),
        &["elements are wrong"]),

    // ---- Edges ----
    wrong("stops_a_row_short", edit("tile-2d", &[(OUTPUT_EDGE, "col < cols && row + 1 < rows; }\n// All")]),
        &["are unwritten, in the last row"]),
    wrong("stops_a_step_short", edit("coalesced", &[("k < a.cols", "k < a.cols - 1")]),
        &["elements are wrong"]),
    fault("writes_a_column_too_many", edit("tile-2d", &[(OUTPUT_EDGE, "col <= cols; }\n// All")]),
        &["4 bytes out of bounds, at (", ", 127) of C, which is 129x127"],
        Everywhere(&["it wrote to the padding of C, at (0, 127)"])),
    fault("reads_a_column_too_many", edit("tile-2d", &[(INPUT_EDGE, "col <= cols; }\nDEVICE bool covers")]),
        &["reads 4 bytes out of bounds", "of B, which is 65x127"],
        Everywhere(&["elements are NaN"])),
    fault("writes_to_an_input", edit("naive", &[(STORE,
            "c.store(row, col, sum); if (row + col == 0) const_cast<float*>(b.data)[1] = 9;")]),
        &["writes to B, an input"], Everywhere(&["it wrote to B, at (0, 1)"])),
    fault("writes_before_an_input", edit("naive", &[(STORE,
            "c.store(row, col, sum); const_cast<float*>(a.data)[-2] = 0;")]),
        &["writes 4 bytes out of bounds, at (0, -2) of A"],
        Everywhere(&["it wrote to the guard zone before A, at element -2"])),
    fault("writes_past_the_workspace", edit("stream-k", &[("const Schedule schedule(p, shared.block);",
            "const Schedule schedule(p, shared.block); if (p.flags) p.flags[-100] = 0;")]),
        &["writes 4 bytes out of bounds, at (", "of the flags"],
        Everywhere(&["it wrote to the guard zone before the workspace"])),
    fault("reads_past_shared_memory", edit("smem-blocking", &[("shared.b.at[k][col], sum",
            "(&shared.b.at[k][col])[1], sum")]),
        &["reads 4 bytes out of bounds, at byte 32768 of the 32768 of shared memory"], Maybe),
    fault("indexes_past_its_registers", edit("tile-1d", &[("column.store(i, 0, sums[i]);",
            "column.store(i, 0, sums[i + blockIdx.x]);")]),
        &["indexes an array out of bounds, with 32"], Maybe),
    fault("reads_a_row_past_a_tile", edit("smem-blocking", &[("shared.a.at[row][k]", "shared.a.at[row + 1][k]")]),
        &["indexes an array out of bounds, with 32"], Maybe),
    fault("memcpy_past_c", edit("naive", &[(STORE, "memcpy(&c.data[row * c.ld + col + 1], &sum, 4);")]),
        &["writes 4 bytes out of bounds, at (64, 0) of C"], Maybe),
    fault("divides_by_zero", edit("naive", &[(STORE, "c.store(row, col % row, sum);")]),
        &["divides an integer by zero"], Maybe),

    // ---- Alignment ----
    fault("misaligned_load", edit("vectorized", &[(ALIGNED, "true"), ("&& b_rest.covers_in_quads(BK, BN)", ""),
            ("copy_whole(shared.b,", "copy_ragged<THREADS>(shared.b,")]),
        &["is misaligned: the address of a load or store is"], Maybe),
    fault("misaligned_cp_async", edit("cp-async", &[("cp_async_quad(destination, piece)", "cp_async_quad(destination, piece + 1)")]),
        &["is misaligned: the source of a cp.async is 4 bytes past a multiple of 16"], Maybe),
    fault("misaligned_tma_box", edit("tma-persistent", &[("shared_address(&stage.a)", "shared_address(&stage.a) + 16")]),
        &["is misaligned: the shared address of a TMA box"], Maybe),
    fault("misaligned_tma_column", edit("tma-persistent", &[("step * BK, corner.row,", "step * BK, corner.row + 1,")]),
        &["is misaligned: the first column of a TMA box"], Maybe),

    // ---- Barriers and waits ----
    fault("no_leading_barrier", edit("tile-2d", &[("sync_block();\n\n#pragma", "\n#pragma")]),
        &["with no barrier in between"], OnEmulator(&["NaN"])),
    fault("no_trailing_barrier", TRAILING_BARRIER,
        &["of shared memory, which thread", "with no barrier in between"], OnEmulator(&["elements are wrong"])),
    fault("no_trailing_barrier_in_a_two_stage_pipeline", edit("cp-async", &TEXTBOOK),
        &["of shared memory"], OnEmulator(&["elements are"])),
    fault("every_thread_clears_a_tile", edit("tile-2d", &[("float sums[TM][TN] = {};",
            "float sums[TM][TN] = {}; memset(&shared.a, 0, 64); sync_block();")]),
        &["writes byte 0 of shared memory", "wrote with no barrier in between"], Maybe),
    fault("no_cp_async_wait", edit("cp-async", &[("cp_async_wait<0>();", "")]),
        IN_FLIGHT, Maybe),
    fault("cp_async_wait_one_group_short", edit("cp-async", &[("cp_async_wait<0>", "cp_async_wait<1>")]),
        IN_FLIGHT, OnEmulator(&["elements are NaN"])),
    fault("no_cp_async_commit", edit("warp-specialized", &[("cp_async_commit();", "")]),
        IN_FLIGHT, Maybe),
    fault("reads_a_tile_never_filled", edit("tile-1d", &[("copy_floats<THREADS>(shared.b, b.from(step * BK, corner.col));", "")]),
        &["elements are NaN"], Maybe),
    fault("releases_a_stage_early", edit("warp-specialized", &[(RELEASE, ""),
            (MULTIPLY, "barrier_arrive(cursor.empty()); sums.multiply(stage.a, stage.b);")]),
        &["writes byte", "read with no barrier in between"], OnEmulator(&["elements are"])),
    fault("producer_does_not_wait", edit("tma-persistent", &[("barrier_wait(empty(), lap ^ 1);", "")]),
        &["thread 256 of block", "is one arrival too many"], Maybe),
    fault("expects_too_few_bytes", edit("tma-persistent", &[(BOTH_TILES, "sizeof(stage.a)")]),
        &["asynchronous copy has not been waited for"], Maybe),
    fault("barriers_used_before_their_init", edit("warp-specialized", &[("sync_block();", "")]),
        &["which thread 0 wrote with no barrier in between"], Maybe),
    fault("no_fence_for_tma", edit("tma-persistent", &[("fence_barrier_init();", "")]),
        &["with no fence_barrier_init"], Maybe),
    fault("no_proxy_fence_before_a_release", edit("stream-k", &[(PROXY_FENCE, "//")]),
        &["has TMA overwrite byte", "read with no fence_shared_reads"], Maybe),
    fault("proxy_fence_after_the_release", edit("tma-persistent", &[(PROXY_FENCE, "//"),
            (RELEASE, "barrier_arrive(cursor.empty()); fence_shared_reads();")]),
        &["has TMA overwrite byte", "read with no fence_shared_reads"], Maybe),
    fault("proxy_fence_before_the_reads", edit("tma-persistent", &[(PROXY_FENCE, "//"),
            (MULTIPLY, "fence_shared_reads(); sums.multiply(stage.a, stage.b);")]),
        &["has TMA overwrite byte", "read with no fence_shared_reads"], Maybe),
    fault("exits_under_a_copy", edit("tma-persistent", &[("consume(ring, p);", ""),
            ("ceil_div(p.k, BK); ++step, cursor.advance()) {\n            Stage&", "1; ++step) { Stage&")]),
        &["is the last to exit, with a TMA copy still on its way"], Maybe),
    fault("no_flag_wait", edit("stream-k", &[(TAKE_OVER, "")]),
        &["elements are NaN"], Maybe),
    fault("raises_its_flag_early", edit("stream-k", &[(HAND_OVER, ""),
            ("hand_over(p, schedule.block, sums);", "flag_raise(&p.flags[schedule.block]); hand_over(p, schedule.block, sums);")]),
        &["elements are NaN"], Maybe),
    fault("barrier_never_initialized", edit("warp-specialized", &[("barrier_init(empty[s], consumers);", "")]),
        &["uses a barrier at byte 100368 that is not initialized"], Maybe),

    // ---- Deadlocks ----
    fault("one_arrival_short", edit("warp-specialized", &[("init(PRODUCERS,", "init(PRODUCERS + 1,")]),
        &["is deadlocked", "threads 0-255 of block 1: waiting on the barrier at byte 100352, which lacks",
          "threads 256-383 of block 1: waiting on the barrier at byte 100368"], Maybe),
    fault("expects_too_many_bytes", edit("tma-persistent", &[(BOTH_TILES, "sizeof(stage) + 16")]),
        &["is deadlocked", "lacks 0 of 1 arrivals and 16 bytes"], Maybe),
    fault("claims_too_many_registers", edit("tma-persistent", &[("give_up_registers<PRODUCER_REGISTERS>", "give_up_registers<40>")]),
        &["is deadlocked", "waiting for 72 more registers"], Maybe),
    fault("flag_never_raised", edit("stream-k", &[(HAND_OVER, "if (thread_id() > 0) flag_raise(&p.flags[block]);")]),
        &["is deadlocked", "threads 0-255 of block", "waiting on a flag that has been raised 255 times of 256"], Maybe),
    fault("waits_for_a_block_that_has_not_started", edit("stream-k", &[("p.flags ? atomic_add(&p.flags[gridDim.x], 1) : blockIdx.x", "blockIdx.x")]),
        &["is deadlocked", "waiting on a flag that has been raised 0 times of 256"], Maybe),
    fault("half_a_warp_shuffles", edit("smem-blocking", &[("float sum = 0.0f;", "float sum = col < 16 ? opaque(0) : 0;")]),
        &["is deadlocked", "waiting for lanes 0xffff0000 of the warp", "waiting at sync_block"], Maybe),
];
