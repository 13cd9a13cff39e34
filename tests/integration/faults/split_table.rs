//! The faults planted in the split rungs, and the words in which each must be caught.

use super::table::Shows::Maybe;
use super::table::{Fault, edit, fault, wrong};

const WRONG: &[&str] = &["elements are wrong"];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    wrong("two_products_of_three", edit("split-fp16", &[("multiply(a, LO, b, HI);", "")]),
        WRONG),
    wrong("sums_stay_on_the_tensor_cores", edit("split-fp16", &[("step[N], run", "step[N] = {}, run"),
        ("/*is_first=*/true", "false"), ("run[j][i] += step[j][i]", "run[j][i] = step[j][i], total[j][i] = 0")]),
        &["elements are wrong", "data=positive"]),
    wrong("adds_the_odd_steps_twice", edit("split-tf32", &[("mine.end_all_runs();", "mine.add_step();")]),
        WRONG),
    wrong("leaves_the_marks_that_it_finds", edit("split-fp16", &[("place.col) = is_marked;", "place.col) |= is_marked;")]),
        &["data=infinity"]),
    wrong("stores_a_patch_that_it_has_marked", edit("split-fp16", &[("return !is_marked;", "return true;")]),
        &["data=infinity"]),
    fault("adds_a_step_before_its_wait", edit("split-fp16", &[("wgmma_wait<0>(mine.step);", "wgmma_wait<1>(mine.step);")]),
        &["wgmma"], Maybe),
    fault("keeps_its_turn", edit("split-tf32", &[("turns.pass();", "")]),
        &["at named barrier"], Maybe),
];
