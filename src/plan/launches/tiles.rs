//! The launches of the library's main loops. `kernels/library/scheduler.cuh` says how they share out
//! their work.

use super::hints::{BAND, LaunchHints};
use crate::backend::{Arguments, TensorMap, TensorMaps};
use crate::catalog::{Convention, Precision, Rung};
use crate::matrix::{Dtype, Operand, Order};
use crate::module::Geometry;
use crate::params::{Divisor, LowerTiles, TileInput, TileParams};
use crate::plan::builder::{MOST_TILES, Planner, image_of, tiles};
use crate::plan::cost::Estimate;
use crate::plan::gemm::{Gemm, runs};
use crate::plan::structure::Structure;
use crate::plan::tensor_maps::swizzled_maps;
use crate::{Error, Result};

/// The padding of a `NativeLayoutTile` after a line along k.
const PAD_ALONG_K: u32 = 4;

/// The same after a line of A, and of B, across k: in the cutting main loop, and in f64.
const PADS_OF_F32: [u32; 2] = [8, 0];
const PADS_OF_F64: [u32; 2] = [4, 4];

impl Planner<'_> {
    pub(super) fn tiles(
        &mut self,
        kernel: &'static Rung,
        problem: &Gemm,
        k_splits: u32,
    ) -> Result<()> {
        let image = image_of(kernel, self.card)?;
        let tiles = tiles(image, &problem.c.extent)?;
        let estimate = Estimate::split(kernel, problem, self.card, k_splits).ok_or_else(|| {
            Error::invalid("c", format!("a side is too long for the tile of {}", kernel.name()))
        })?;
        let hints = LaunchHints::new(&estimate, problem, self.card.sms);
        let (is_tma, is_tf32) = (
            kernel.family.convention == Convention::TmaTiles,
            kernel.precision() == Precision::Tf32,
        );
        // The scheduler has the lower triangle alone. The output stays as it is.
        let lower = problem.with_lower_sums();
        let structure = Structure { fill: problem.structure.fill, ..lower.structure };
        let (Gemm { a, b, .. }, problem) = (lower, &Gemm { structure, ..*problem });
        let [a, b] = match (is_tma, is_tf32) {
            // The tensor cores take TF32 along k alone.
            (_, true) => [self.row_major(a)?, self.row_major(b.transposed())?.transposed()],
            (true, _) => self.aligned([a, b])?,
            _ => [a, b],
        };
        let suffix = if is_tf32 { String::new() } else { format!("_{}", a.dtype) };
        let launch = |planner: &mut Self, problem: &Gemm, hints| {
            let launch = TileLaunch { problem, geometry: image.geometry, k_splits, hints };
            let (blocks, arguments) = if is_tma {
                let (blocks, params, mut maps) = launch.by_tma();
                (maps.a.rounds_to_tf32, maps.b.rounds_to_tf32) = (is_tf32, is_tf32);
                (blocks, Arguments::TmaTiles(params, maps))
            } else if kernel.family.convention == Convention::MixedTiles {
                launch.by_either()
            } else {
                launch.by_cp_async()
            };
            planner.launch(image, &suffix, blocks, arguments)
        };

        if k_splits > 1 {
            let partials = self.partials(problem, k_splits)?;
            let splits = Gemm { a, b, ..problem.sums_into(partials) };
            // Beside a block that fills its SM, the reduction's blocks would crowd onto the idle SMs.
            let pdl_trigger = kernel.family.convention != Convention::MixedTiles;
            launch(self, &splits, LaunchHints { pdl_trigger, ..hints })?;
            return self.reduce((kernel, problem), &partials, k_splits, hints.pdl_trigger);
        }
        let at_once = (MOST_TILES / u64::from(tiles)) as usize;
        runs(problem.batch(), at_once)
            .try_for_each(|run| launch(self, &Gemm { a, b, ..*problem }.batch_range(run), hints))
    }
}

/// One launch, which writes to `problem.c`. That has a layer for each split of each product.
pub struct TileLaunch<'a> {
    pub problem: &'a Gemm,
    pub geometry: Geometry,
    pub k_splits: u32,
    pub hints: LaunchHints,
}

impl TileLaunch<'_> {
    /// The blocks and the arguments of the `wgmma` main loop, for inputs whose lines are aligned.
    pub fn by_tma(&self) -> (u32, TileParams, TensorMaps) {
        let &Gemm { a, b, c, .. } = self.problem;
        // Products without clusters are the more often bound by memory, which likes longer reads.
        let reads_ahead = self.geometry.cluster == 1;
        let maps = swizzled_maps([a, b, c], |of, map| of.layered(TensorMap { reads_ahead, ..map }));
        let (blocks, params) = self.params(a.per_line(), maps.c.is_some());
        (blocks, params, maps)
    }

    /// For a main loop that leaves to TMA the operands that it can take.
    fn by_either(&self) -> (u32, Arguments) {
        let (&Gemm { a, b, c, .. }, Geometry { tile_m, tile_n, tile_k, .. }) =
            (self.problem, self.geometry);
        let map = |operand: Operand, side: u32, pad_across: u32| {
            let (lines, length) = match operand.extent.order {
                Order::RowMajor => (side, tile_k + PAD_ALONG_K),
                Order::ColMajor => (tile_k, side + pad_across),
            };
            let map = || TensorMap { reads_ahead: true, ..operand.tensor_map(lines, length) };
            operand.is_aligned().then(|| operand.layered(map()))
        };
        let of_c = swizzled_maps([a, b, c], |of, map| of.layered(map)).c;
        let (pads, of_c) =
            if a.dtype == Dtype::F64 { (PADS_OF_F64, None) } else { (PADS_OF_F32, of_c) };
        let maps = [map(a, tile_m, pads[0]), map(b.transposed(), tile_n, pads[1]), of_c];
        let (blocks, mut params) = self.params(tile_k, of_c.is_some());
        (params.a.has_map, params.b.has_map) = (maps[0].is_some(), maps[1].is_some());
        (blocks, Arguments::MixedTiles(params, maps))
    }

    fn by_cp_async(&self) -> (u32, Arguments) {
        let (&Gemm { c, .. }, Geometry { tile_k, box_m, box_n, .. }) =
            (self.problem, self.geometry);
        let map = || c.layered(TensorMap { reads_ahead: true, ..c.tensor_map(box_m, box_n) });
        let map = (box_m > 0 && c.takes_tma_stores()).then(map);
        let (blocks, params) = self.params(tile_k, map.is_some());
        (blocks, Arguments::CpAsyncTiles(params, map))
    }

    /// For a loop that takes `step` of k at a time. The casts lose nothing: `Extent` has checked the
    /// sides, the views their spans, and the caller the count of the work tiles.
    pub fn params(&self, step: u32, c_has_map: bool) -> (u32, TileParams) {
        let &Self { problem, geometry: Geometry { tile_m, tile_n, cluster, .. }, k_splits, hints } =
            self;
        let (&Gemm { a, b, c, .. }, (m, n, k)) = (problem, problem.sizes());
        let (down, across) = ((m as u32).div_ceil(tile_m * cluster), (n as u32).div_ceil(tile_n));
        let band = if across <= BAND { hints.low_band } else { BAND };
        let (height, lower) = problem
            .lower_tiles(&self.geometry, band)
            .unwrap_or((down.min(band), LowerTiles::default()));
        let (last_band, tiles) =
            ((down - 1) / height, problem.tiles(&self.geometry) as u32 / cluster);
        let work_tiles = tiles * c.extent.batch as u32;
        let params = TileParams {
            a: a.into(),
            b: b.transposed().into(),
            c: c.into(),
            ldc: c.extent.ld as i64,
            epilogue: problem.epilogue_params(),
            m: m as i32,
            // The partial sums are wider than C, by columns that B does not have.
            n: b.extent.cols as i32,
            k: k as i32,
            work_tiles: work_tiles as i32,
            tiles: Divisor::new(tiles),
            k_splits: Divisor::new(k_splits),
            band_tiles: Divisor::new(height * across),
            height: Divisor::new(height),
            last_height: Divisor::new(down - last_band * height),
            last_band: last_band as i32,
            split_steps: (k as u32).div_ceil(step).div_ceil(k_splits) as i32,
            c_is_f32: c.dtype == Dtype::F32,
            c_has_map,
            pdl_trigger: hints.pdl_trigger,
            staggers: hints.staggers,
            prefetches: hints.prefetches,
            lower,
            structure: problem.structure.into(),
            is_done: 0,
        };
        ((work_tiles * cluster).min(hints.most_blocks), params)
    }
}

impl From<Operand> for TileInput {
    fn from(operand: Operand) -> Self {
        Self {
            matrices: operand.into(),
            ld: operand.extent.ld as i64,
            alignment: operand.alignment() as i32,
            order: operand.extent.order,
            has_map: false,
        }
    }
}
