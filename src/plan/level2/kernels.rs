//! Which kernel takes a product of a matrix and a vector, and in which way.

use super::problem::{MatVec, Uses};
use crate::catalog::{self, MatVecKind, Rung};
use crate::{Error, Result};

fn can_do(kernel: &Rung, way: &MatVec) -> bool {
    use MatVecKind::*;
    match (kernel.family.mat_vec_kind(), way.uses) {
        // A plain kernel needs all of the matrix.
        _ if kernel.family.is_plain() && way.distribution.devices > 1 => false,
        (kind, Uses::Dots) => matches!(kind, Some(Dots | GemvPlain)),
        (kind, Uses::Axpys) => matches!(kind, Some(Axpys | GemvPlain)),
        (kind, Uses::Both(_)) => matches!(kind, Some(Symv | SymvPlain)),
    }
}

fn with_longest_lines(ways: impl Iterator<Item = MatVec>) -> Option<MatVec> {
    ways.max_by_key(|way| way.a.extent.lines().1)
}

/// Of several ways to take one product, that with the longest lines which the kernel can do.
pub fn way_for(kernel: &Rung, ways: impl Iterator<Item = MatVec>) -> Option<MatVec> {
    with_longest_lines(ways.filter(|way| can_do(kernel, way)))
}

/// The kernel that is named if it can do the product, or else the last in the catalog that can.
pub fn kernel_for(named: Option<&'static Rung>, problem: &MatVec) -> Result<&'static Rung> {
    let found = match named {
        Some(kernel) => way_for(kernel, problem.ways()).map(|_| kernel),
        None => kernel_within(problem.ways(), |_| true),
    };
    found.ok_or_else(|| refusal(named))
}

/// The planner's kernel for one of these ways. Unless that `fits`, the plain one takes its place.
pub fn kernel_within(
    ways: impl Iterator<Item = MatVec>,
    fits: impl Fn(&'static Rung) -> bool,
) -> Option<&'static Rung> {
    let way = with_longest_lines(ways)?;
    let mut able = catalog::level2().filter(|kernel| can_do(kernel, &way));
    let fastest = able.clone().next_back()?;
    let is_plain = |kernel: &&Rung| kernel.family.is_plain();
    Some(if fits(fastest) { fastest } else { able.find(is_plain).unwrap_or(fastest) })
}

/// Of a kernel that was named for a product that it cannot do.
pub fn refusal(kernel: Option<&Rung>) -> Error {
    let (name, job) = kernel.map_or(("it", ""), |kernel| (kernel.name(), kernel.family.job()));
    Error::invalid("a", format!("{name} computes only {job}"))
}
