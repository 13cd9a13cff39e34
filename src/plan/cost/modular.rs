//! The cost of a modular product, if its guard holds: the products of residues, and the passes around them.

use super::constants::{MODULAR, SPLIT_LAUNCH, moving};
use super::estimate::Estimate;
use crate::backend::Card;
use crate::catalog::Rung;
use crate::matrix::Dtype;
use crate::module::Geometry;
use crate::plan::gemm::Gemm;
use crate::plan::moduli::Residues;

/// The two of the guard, and the native one that has nothing to do.
const FIRST_LAUNCHES: f64 = 3.0;

impl Estimate {
    pub(super) fn of_modular(
        rung: &'static Rung,
        geometry: Geometry,
        problem: &Gemm,
        card: &Card,
        k_splits: u64,
    ) -> Self {
        let Residues { parts, count, sizes: (m, n, k) } = Residues::of(problem);
        let (Geometry { tile_m, tile_n, tile_k, .. }, batch) = (geometry, problem.batch() as f64);
        let tiles = problem.tiles(&geometry).div_ceil(parts as u64) * problem.batch() as u64;
        let work_tiles = tiles.saturating_mul(k_splits * count as u64);
        // INT8 runs at twice the rate of FP16.
        let step = f64::from(tile_m * tile_n * tile_k) / (2.0 * card.multiply_adds(Dtype::F16));
        let steps = (k as u64).div_ceil(tile_k.into()).div_ceil(k_splits) as f64;
        let cycles = work_tiles.div_ceil(card.sms.into()) as f64
            * (MODULAR.math * step * steps + MODULAR.work_tile);
        let needed = problem.savings.share_of_sums();
        let (sums, rows) = (needed * batch * m as f64 * n as f64, batch * rows_of(problem));
        Self {
            rung,
            geometry,
            k_splits: k_splits as u32,
            panel: None,
            tiles,
            work_tiles,
            launch: MODULAR.launch,
            work: cycles / card.clock_hz,
            memory: moving(count as f64 * (rows * k as f64 + sums), card),
            prepare: preparing(problem, rows, 1.0, card),
            reduce: SPLIT_LAUNCH
                + moving(sums * (k_splits as f64 * count as f64 + element_bytes(parts)), card),
        }
    }
}

/// The guard's pass, and so many that take the residues of so many rows in all.
pub fn preparing(problem: &Gemm, rows: f64, passes: f64, card: &Card) -> f64 {
    let Residues { parts, count, sizes: (_, _, k) } = Residues::of(problem);
    let judged = problem.batch() as f64 * rows_of(problem) * element_bytes(parts);
    let bytes = k as f64 * (judged + rows * (element_bytes(parts) + count as f64));
    (FIRST_LAUNCHES + passes) * SPLIT_LAUNCH + moving(bytes, card)
}

/// Those of A and the columns of B that have residues of their own, in each product.
fn rows_of(problem: &Gemm) -> f64 {
    let (m, n, _) = Residues::of(problem).sizes;
    (if problem.savings.has_one_factor { m } else { m + n }) as f64
}

fn element_bytes(parts: usize) -> f64 {
    (parts * size_of::<f64>()) as f64
}
