//! The faults planted in the split rungs, and the words in which each must be caught.

use super::table::Shows::Maybe;
use super::table::{Fault, IN_FLIGHT, edit, fault, wrong};

const WRONG: &[&str] = &["elements are wrong"];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    wrong("two_products_of_three", edit("split-fp16", &[("multiply(a.lo, b.hi);", "")]),
        WRONG),
    wrong("sums_stay_on_the_tensor_cores", edit("split-fp16", &[("/*accumulate=*/false", "true"), ("run[i / 4][i % 4] += acc[i / 4][i % 4]", "run[i / 4][i % 4] = acc[i / 4][i % 4], total[i / 4][i % 4] = 0")]),
        &["elements are wrong", "data=positive"]),
    wrong("adds_the_odd_steps_twice", edit("split-tf32", &[("i < N * 4; ++i) end_run(i);", "i < N * 4; ++i) run[i / 4][i % 4] += acc[i / 4][i % 4];")]),
        WRONG),
    wrong("lists_no_patch", edit("split-fp16", &[("lane_id() == 0 && row < p.a.rows", "false")]),
        &["data=infinity"]),
    wrong("stores_a_patch_that_it_has_listed", edit("split-fp16", &[("sync_warp();\n        return false;", "return true;")]),
        &["data=infinity"]),
    wrong("every_product_takes_the_first_scales", edit("split-fp16", &[("operand.matrices == 1 ? 0 : work.batch_index", "0")]),
        &["elements are wrong", "batch="]),
    wrong("lists_its_patches_in_the_first_product", edit("split-fp16", &[("= {work.batch_index, p.top", "= {0, p.top")]),
        &["batch="]),
    fault("adds_a_step_before_its_wait", edit("split-fp16", &[("wgmma_wait<IN_FLIGHT>(", "wgmma_wait<1>(")]),
        &["wgmma"], Maybe),
    fault("keeps_its_turn", edit("split-tf32", &[("if (takes_turn) ping_pong.pass();", "")]),
        &["at named barrier"], Maybe),
    fault("takes_turns_that_the_other_does_not", edit("split-tf32", &[("unsigned(max(steps - LEAD, 0))", "unsigned(steps)")]),
        &["named barrier"], Maybe),
    wrong("trades_rows_with_the_wrong_lane", edit("split-fp16", &[("x[i + BIT], 4 * BIT)", "x[i + BIT], BIT)")]),
        WRONG),
    wrong("wide_parts_keep_their_raised_products", edit("split-parts-128x128", &[("*= LOWER", "*= 1.0f")]),
        &["data=softmax"]),
    wrong("a_run_of_wide_parts_keeps_its_raised_products", edit("split-parts-128x128", &[("starts_run(phase) ? LOWER : 1.0f", "1.0f")]),
        WRONG),
    wrong("wide_parts_look_ahead_to_the_wrong_stage", edit("split-parts-128x128", &[("parts_of(next.wait_until_full())", "parts_of((next.wait_until_full(), stage))")]),
        WRONG),
    fault("wide_parts_wait_for_one_stage_ahead_only", edit("split-parts-128x128", &[("++i, next.advance())", "++i)")]),
        IN_FLIGHT, Maybe),

    // ---- Parts cut in the kernel ----
    wrong("cuts_no_low_part", edit("split-mma-64x64", &[("lo[i] = raised - hi[i]", "lo[i] = 0.0f")]),
        WRONG),
    wrong("does_not_redo_an_overflow", edit("split-mma-64x64", &[("if (__all_sync(~0u, is_finite)) return;", "return;")]),
        &["data=infinity"]),
    wrong("takes_the_high_part_of_b_twice", edit("split-wgmma-128x64", &[("product == 0 ? TO_LO : 0", "0 * TO_LO")]),
        WRONG),
    fault("announces_parts_with_no_fence", edit("split-wgmma-128x64", &[("fence_shared_writes();", "")]),
        &["fence"], Maybe),
];
