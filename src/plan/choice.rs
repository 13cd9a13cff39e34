//! Picks a kernel when the caller names none: the one that the cost model expects to be fastest.

use super::level2::{self, MatVec};
use super::{Card, Estimate, Problem};
use crate::catalog::{self, Precision, Rung};

/// Each kernel that may run the problem on this card at this precision. With one row or one column
/// that is a GEMV, and nothing else.
pub fn estimates(precision: Precision, problem: &Problem, card: &Card) -> Vec<Estimate> {
    let dtype = problem.a.dtype;
    if let Some((gemv, _)) = level2::choose(None, MatVec::within(problem)) {
        return Estimate::of(gemv, problem, card).into_iter().collect();
    }
    // A ladder's top rung, or where the card cannot run that its best portable one.
    let top = catalog::tops(dtype).find_map(|rung| Estimate::of(rung, problem, card));
    let others = catalog::tile_kernels()
        .filter(move |kernel| kernel.dtypes().contains(&dtype))
        .chain(catalog::contender_at(precision, dtype));
    top.into_iter().chain(others.filter_map(|kernel| Estimate::of(kernel, problem, card))).collect()
}

/// A lower precision is taken only where the card has it and it pays. If no kernel can run, this is
/// a portable one, whose plan then says why.
pub fn best(precision: Precision, problem: &Problem, card: &Card) -> &'static Rung {
    let timed =
        estimates(precision, problem, card).into_iter().map(|own| (own.seconds(), own.rung));
    let fastest = timed.min_by(|x, y| x.0.total_cmp(&y.0));
    fastest.map_or_else(|| catalog::smallest_tile(problem.a.dtype), |(_, kernel)| kernel)
}
