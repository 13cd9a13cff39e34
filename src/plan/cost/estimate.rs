//! What the cost model says of one way to compute a problem.

use crate::catalog::Rung;
use crate::module::Geometry;
use crate::plan::choice::Choice;
use crate::plan::panels::Panel;

/// How a kernel would go about a problem, and the seconds that each part of that would take.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub rung: &'static Rung,
    pub geometry: Geometry,
    /// Into how many parts k is split.
    pub k_splits: u32,
    pub panel: Option<Panel>,
    /// In the whole batch, as are the work tiles: those and their further splits.
    pub tiles: u64,
    pub work_tiles: u64,
    pub launch: f64,
    /// Of the busiest SM.
    pub work: f64,
    pub memory: f64,
    /// Packing or splitting the operands.
    pub prepare: f64,
    /// Adding up the partial sums.
    pub reduce: f64,
}

impl Estimate {
    pub fn choice(self) -> Choice {
        // A GEMV's tiling follows from its kernel.
        let k_splits = if self.rung.family.mat_vec_kind().is_some() { 1 } else { self.k_splits };
        Choice { panel: self.panel, ..Choice::new(self.rung, k_splits) }
    }

    pub(super) fn times(self, count: u64) -> Self {
        self.with_parts(
            [self.tiles, self.work_tiles].map(|each| each.saturating_mul(count)),
            self.parts().map(|part| part * count as f64),
        )
    }

    pub(super) fn plus(self, more: Self) -> Self {
        let parts = std::array::from_fn(|i| self.parts()[i] + more.parts()[i]);
        let tiles = self.tiles.saturating_add(more.tiles);
        self.with_parts([tiles, self.work_tiles.saturating_add(more.work_tiles)], parts)
    }

    fn parts(&self) -> [f64; 5] {
        [self.launch, self.work, self.memory, self.prepare, self.reduce]
    }

    fn with_parts(
        self,
        [tiles, work_tiles]: [u64; 2],
        [launch, work, memory, prepare, reduce]: [f64; 5],
    ) -> Self {
        Self { tiles, work_tiles, launch, work, memory, prepare, reduce, ..self }
    }

    pub fn seconds(&self) -> f64 {
        self.launch + self.prepare + self.main() + self.reduce
    }

    /// The longer of the work and the memory, and up to a quarter more the closer they are.
    pub fn main(&self) -> f64 {
        (self.work.powi(3) + self.memory.powi(3)).cbrt()
    }
}
