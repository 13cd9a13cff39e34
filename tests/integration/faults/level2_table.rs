//! The faults planted in the level-2 kernels, and the words in which each must be caught.

use super::table::Shows::{Maybe, OnEmulator};
use super::table::{Fault, edit, fault, wrong};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // ---- The rules of BLAS ----
    fault("reads_the_other_triangle", edit("symv-once", &[("BeforeDiagonal ? global : length", "BeforeDiagonal ? min(global + 2, length) : length")]),
        &["reads the other triangle of A"], OnEmulator(&["elements are"])),
    fault("reads_the_imaginary_diagonal", edit("symv-plain", &[("return is_hermitian ?", "return is_hermitian && false ?")]),
        &["reads the imaginary part of the diagonal of A"], OnEmulator(&["NaN", "op=hemv"])),
    wrong("forgets_to_conjugate", edit("symv-buffered", &[("return conjugate_if(conjugates_axpys, widen(of_x));", "return widen(of_x);")]),
        &["elements are wrong", "op=hemv", "dtype=c32"]),
    wrong("reads_y_at_beta_zero", edit("gemv-dot", &[("if (rest.reads_c()) load(old", "load(old"), ("values[i] = rest.reads_c() ?", "values[i] = true ?")]),
        &["elements are NaN", "op=gemv"]),

    // ---- Alignment and barriers ----
    fault("loads_a_chunk_past_the_line", edit("gemv-axpy", &[("end = split.body.end;", "end = tile.width;")]),
        &["reads 16 bytes out of bounds", "of A"], Maybe),
    fault("loads_chunks_from_any_element", edit("gemv-dot", &[("-skew_of(first) & (SIZE - 1)", "0")]),
        &["is misaligned"], Maybe),
    wrong("forgets_the_fringes", edit("symv-buffered", &[("has_fringe = fringe < tile.width;", "has_fringe = false;")]),
        &["elements are"]),
    wrong("lets_the_first_strip_overlap_the_second", edit("symv-once", &[("(strip == 0 ? p.shift : 0)", "0")]),
        &["elements are wrong"]),
    fault("reuses_the_scratch_of_the_dots_too_soon", edit("symv-once", &[("team.size;\n        sync_block();", "team.size;")]),
        &["with no barrier in between"], Maybe),
    fault("ends_with_no_wait_for_the_launch_before", edit("symv-buffered", &[("return blockIdx.x > 0 && span", "return span")]),
        &["no thread has called pdl_wait"], Maybe),

    wrong("every_product_takes_the_first_x", edit("gemv-dot", &[("batch.x.at<void>(index)", "batch.x.at<void>(0)")]),
        &["elements are wrong", "batch="]),

    // ---- Several devices ----
    wrong("every_device_has_the_first_columns", edit("gemv-axpy", &[(" + device) * block.value", ") * block.value")]),
        &["elements are wrong", "devices="]),
];
