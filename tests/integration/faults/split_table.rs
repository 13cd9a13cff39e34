//! The faults planted in the split rungs, and the words in which each must be caught.

use super::table::Shows::Maybe;
use super::table::{Fault, edit, fault, wrong};

const WRONG: &[&str] = &["elements are wrong"];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    wrong("two_products_of_three", edit("split-fp16", &[("multiply(small, a, LO, b, HI, /*is_new=*/false);", "")]),
        WRONG),
    wrong("big_sums_stay_on_the_tensor_cores", edit("split-fp16", &[("second = is_peaked ? 0 : 1", "second = run - 1")]),
        &["elements are wrong", "data=positive"]),
    wrong("forgets_the_earlier_runs", edit("split-tf32", &[("/*is_first=*/left == steps", "true")]),
        &["elements are wrong", "x2100,"]),
    wrong("multiplies_parts_that_have_failed", edit("split-fp16", &[("if (split.path() == PATH_OF<Part>) sgemm", "sgemm")]),
        &["data=opposed"]),
    fault("adds_big_before_its_wait", edit("split-fp16", &[("wgmma_wait<1>(mine.big);", "wgmma_wait<2>(mine.big);")]),
        &["elements are NaN"], Maybe),
];
