//! How a launch goes about its work tiles, where that changes only its speed.

use crate::catalog::{Convention, CostFamily};
use crate::matrix::Order;
use crate::module::Geometry;
use crate::plan::cost::Estimate;
use crate::plan::gemm::Gemm;

/// With dependent launch, two blocks may land on one SM and leave another empty. Up to this many seconds
/// of work, that costs less than starting early gains.
const BRIEF: f64 = 6e-6;

/// Blocks that start early take whichever SM is free. On an idle card neighbours start together
/// and side by side, and what both of them fetch then costs less time and power. From this many
/// seconds on, that gains more.
const LONG: f64 = 200e-6;

/// A work tile whose loads take this many seconds hides the start of a block of its own.
const LONG_LOADS: f64 = 8e-6;

/// Rows of tiles. The tiles in flight then form a near square.
pub const BAND: u32 = 8;

/// The first three are those of `TileParams`.
#[derive(Clone, Copy)]
pub struct LaunchHints {
    pub pdl_trigger: bool,
    pub staggers: bool,
    pub prefetches: bool,
    pub most_blocks: u32,
    /// Of a band of tiles, where a low one spans C.
    pub low_band: u32,
}

impl LaunchHints {
    /// For a product that keeps the tensor cores busy for long.
    pub fn of_large(work_tiles: u64, geometry: &Geometry, sms: u32) -> Self {
        let most_blocks = fewest_blocks(work_tiles, geometry, sms);
        Self { pdl_trigger: false, staggers: false, prefetches: false, most_blocks, low_band: BAND }
    }

    pub fn new(estimate: &Estimate, problem: &Gemm, sms: u32) -> Self {
        let (&Estimate { geometry, work, memory, .. }, family) = (estimate, estimate.rung.family);
        if family.costs == Some(CostFamily::WgmmaCluster) {
            return Self::of_large(estimate.work_tiles, &geometry, sms);
        }
        let ((m, n, _), resident) = (problem.sizes(), geometry.resident_blocks(sms));
        let (is_wgmma, is_alone) =
            (family.convention == Convention::TmaTiles, geometry.blocks_per_sm == 1);
        let is_streaming = memory > work;
        let [one_row, one_col] = [m <= geometry.tile_m as usize, n <= geometry.tile_n as usize];

        // The memory serves some SMs faster than others. With a block for each work tile, the card
        // gives those more.
        let waves = estimate.work_tiles.div_ceil(resident.into());
        let is_unbounded =
            is_wgmma && is_alone && memory > 2.0 * work && memory > LONG_LOADS * waves as f64;
        let is_packed = estimate.prepare > 0.0;
        let keeps_step = !one_row && !one_col && estimate.main() > LONG;
        Self {
            pdl_trigger: (is_alone || work < BRIEF)
                && !keeps_step
                && (!is_wgmma
                    || (!is_packed && (is_streaming || (estimate.k_splits > 1 && work < BRIEF)))),
            // For a long operand that each tile reads alone. TMA's reads gain nothing by it.
            staggers: family.costs == Some(CostFamily::Mma)
                && problem.batch() == 1
                && ((one_row && problem.b.extent.order == Order::ColMajor)
                    != (one_col && problem.a.extent.order == Order::RowMajor)),
            prefetches: is_streaming && !is_unbounded && one_row && one_col && waves > 1,
            most_blocks: match (is_unbounded, is_wgmma && is_alone && !(one_row && one_col)) {
                (true, _) => u32::MAX,
                (_, true) => fewest_blocks(estimate.work_tiles, &geometry, sms),
                _ => resident,
            },
            // Neighbours that keep step should have the larger of a stage's tiles in common.
            low_band: match problem.batch() {
                2.. if !(keeps_step && geometry.tile_n > geometry.tile_m) => 1,
                _ => 2,
            },
        }
    }
}

/// The fewest blocks that take no more waves than the whole card would. An SM that has no block
/// leaves its power to the others, and full waves keep to the same rows and columns in the cache.
pub fn fewest_blocks(tiles: u64, geometry: &Geometry, sms: u32) -> u32 {
    let waves = tiles.div_ceil(geometry.resident_blocks(sms).into());
    (tiles.div_ceil(waves) as u32).next_multiple_of(geometry.cluster)
}
