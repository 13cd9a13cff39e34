//! Panels: a product whose workspace would pass the budget goes in parts, one after another, which
//! all have the same workspace.

use std::iter;

use super::gemm::{Gemm, runs};
use crate::Result;

/// A block of C, in a run of the batch. Those at the ends may be smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panel {
    pub batch: usize,
    pub rows: usize,
    pub cols: usize,
}

impl Panel {
    pub fn whole(problem: &Gemm) -> Self {
        let (rows, cols, _) = problem.sizes();
        Self { batch: problem.batch(), rows, cols }
    }

    /// How many of these the problem has.
    pub fn count(self, problem: &Gemm) -> u64 {
        self.kinds(problem).map(|(_, count)| count).sum()
    }

    /// The start of the problem, as far as this reaches.
    pub fn first(self, problem: &Gemm) -> Result<Gemm> {
        let all = Self::whole(problem);
        let batch = problem.batch_range(0..self.batch.min(all.batch));
        batch.part(0..self.rows.min(all.rows), 0..self.cols.min(all.cols))
    }

    /// All of the problem's, in order.
    pub fn all(self, problem: &Gemm) -> impl Iterator<Item = Result<Gemm>> {
        let all = Self::whole(problem);
        runs(all.batch, self.batch).flat_map(move |batch| {
            let batch = problem.batch_range(batch);
            runs(all.rows, self.rows).flat_map(move |rows| {
                runs(all.cols, self.cols).map(move |cols| batch.part(rows.clone(), cols))
            })
        })
    }

    /// The sizes of the problem's, and how many have each.
    pub fn kinds(self, problem: &Gemm) -> impl Iterator<Item = (Self, u64)> + use<> {
        let all = Self::whole(problem);
        let cut = |length: usize, most: usize| {
            let both = [(most, (length / most) as u64), (length % most, 1)];
            both.into_iter().filter(|&(size, count)| size > 0 && count > 0)
        };
        cut(all.batch, self.batch).flat_map(move |(batch, deep)| {
            cut(all.rows, self.rows).flat_map(move |(rows, down)| {
                let kind = move |(cols, across)| (Self { batch, rows, cols }, deep * down * across);
                cut(all.cols, self.cols).map(kind)
            })
        })
    }
}

/// The sizes that are worth trying for a side, from all of it down to one `unit`. Each cuts it into
/// nearly equal parts of whole units.
pub fn sizes(side: usize, unit: usize) -> Vec<usize> {
    let units = side.div_ceil(unit);
    let next = |&parts: &usize| (parts < units).then(|| parts + parts.div_ceil(4));
    let size = |parts| side.min(units.div_ceil(parts) * unit);
    let mut all: Vec<_> = iter::successors(Some(1), next).map(size).collect();
    all.dedup();
    all
}
