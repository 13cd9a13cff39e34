//! The faults planted in the split rungs, and the words in which each must be caught.

use super::table::Shows::Maybe;
use super::table::{Fault, edit, fault, wrong};

const WRONG: &[&str] = &["elements are wrong"];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    wrong("two_products_of_three", edit("split-fp16", &[("multiply(a.lo, b.hi);", "")]),
        WRONG),
    wrong("sums_stay_on_the_tensor_cores", edit("split-fp16", &[("run[i / 4][i % 4] = total", "acc[i / 4][i % 4] = run[i / 4][i % 4] = total"),
        ("/*accumulate=*/false", "true"), ("run[i / 4][i % 4] += acc[i / 4][i % 4]", "run[i / 4][i % 4] = acc[i / 4][i % 4], total[i / 4][i % 4] = 0")]),
        &["elements are wrong", "data=positive"]),
    wrong("adds_the_odd_steps_twice", edit("split-tf32", &[("i < N * 4; ++i) end_run(i);", "i < N * 4; ++i) run[i / 4][i % 4] += acc[i / 4][i % 4];")]),
        WRONG),
    wrong("leaves_the_marks_that_it_finds", edit("split-fp16", &[("place.col) = is_marked;", "place.col) |= is_marked;")]),
        &["data=infinity"]),
    wrong("stores_a_patch_that_it_has_marked", edit("split-fp16", &[("if (!is_marked) store(total);", "store(total);")]),
        &["data=infinity"]),
    fault("adds_a_step_before_its_wait", edit("split-fp16", &[("wgmma_wait<IN_FLIGHT>(", "wgmma_wait<1>(")]),
        &["wgmma"], Maybe),
    fault("keeps_its_turn", edit("split-tf32", &[("ping_pong.pass();", "")]),
        &["at named barrier"], Maybe),
];
