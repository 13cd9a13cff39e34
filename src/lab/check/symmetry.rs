//! What a SYRK or a HERK must do to the triangle that it does not compute.

use rayon::prelude::*;

use super::stored::TestMatrix;
use crate::lab::case::Case;
use crate::lab::device::{HostArray, PARALLEL_CHUNK};

/// That triangle must keep its bits. Or it must be the exact mirror image of the first, if nothing is
/// added that would tell the two apart. `c` is the output before the call, and `now` all its memory.
pub fn verify(case: &Case, c: &TestMatrix, now: &HostArray) -> Result<(), String> {
    let Some(op) = case.rank_k else { return Ok(()) };
    let (n, parts, name) = (case.shape.n, case.types.input.parts(), case.output_name());
    let is_skewed = case.is_hermitian() && case.imaginary[0] != 0.0;
    if op.triangle.is_none() && (case.reads()[1] || case.epilogue.bias.is_some() || is_skewed) {
        return Ok(());
    }
    let fault = |batch_index: usize, row: usize, col: usize, part: usize| {
        let index = |row, col| c.index(batch_index, row, col * parts + part);
        let place = || format!("({row}, {col}) of matrix {batch_index} of {name}");
        if op.triangle.is_some() {
            let at = index(row, col);
            let has_changed = op.skips(row, col) && now.bits(at) != c.memory.bits(at);
            return has_changed.then(|| format!("it wrote to the other triangle, at {}", place()));
        }
        let sign = if part == 1 && case.is_hermitian() { -1.0 } else { 1.0 };
        let (got, image) = (now.at(index(row, col)), sign * now.at(index(col, row)));
        let differs = got != image && !(got.is_nan() && image.is_nan());
        differs.then(|| format!("{} has {got}, but its mirror image makes it {image}", place()))
    };
    let lines = (0..case.batch * n).into_par_iter().with_min_len(PARALLEL_CHUNK / n.max(1));
    let in_line = |line: usize| {
        (0..n).find_map(|col| (0..parts).find_map(|part| fault(line / n, line % n, col, part)))
    };
    lines.find_map_first(in_line).map_or(Ok(()), Err)
}
