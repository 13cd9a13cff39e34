//! What the launches of a split product have in common: its kernels, its workspace and its parameters.

use std::mem::offset_of;
use std::ops::RangeInclusive;

use crate::backend::Arguments;
use crate::catalog::PartsKind;
use crate::matrix::{Dtype, Operand};
use crate::module::{Geometry, Image, compiled};
use crate::params::SplitPath::{Fp16Parts, Plain, Tf32Parts};
use crate::params::{Blur, Guard, Patch, SplitOperand, SplitParams, SplitPath};
use crate::plan::builder::{MOST_TILES, Planner, helper_image};
use crate::plan::gemm::Gemm;
use crate::plan::split_k::LONGEST_SPLIT_PRECISION_K;
use crate::plan::stream_k::UNIT;
use crate::{Error, Result};

/// In elements: more than any card holds, and few enough to count the strips in an int.
const MOST_PARTS: u64 = 1 << 37;

/// As in `PieceSums`.
const PLANES: u64 = 3;

/// Wide parts give way to TF32 ones if more than this share of the patches may fail their check.
const MOST_FAILING: f32 = 0.125;

/// A kernel that multiplies parts.
#[derive(Clone, Copy)]
pub struct Multiplier {
    pub image: &'static Image,
    pub kind: PartsKind,
}

/// Those that one launch sees to.
pub type Paths = RangeInclusive<SplitPath>;

/// The launches that the slabs of one product have in common.
pub struct Slabs {
    /// The one that was chosen, and the one for the paths that it does not take.
    pub multipliers: [Multiplier; 2],
    pub splitter: &'static Image,
    pub plain: &'static Image,
    /// The most into which a tile is cut.
    pub pieces: u64,
    /// Whether B takes its parts, and all that is known of them, from A.
    pub has_one_factor: bool,
    /// The room for either kind: those of B's columns, and right behind them those of A's rows.
    parts: u64,
    /// With all that is the same for every launch.
    pub params: SplitParams,
}

impl Planner<'_> {
    /// The first whose registers hold all of k, or else the one for a longer k.
    fn splitter(&self, k: usize) -> Result<&'static Image> {
        for module in [&compiled::LIBRARY_SPLIT_SHORT, &compiled::LIBRARY_SPLIT] {
            let image = helper_image(module, self.card)?;
            if k <= image.geometry.tile_k as usize {
                return Ok(image);
            }
        }
        helper_image(&compiled::LIBRARY_SPLIT_LONG, self.card)
    }

    /// Finds room for slabs of so many rows and columns, and zeroes the guard.
    pub(super) fn reserve_slabs(
        &mut self,
        multipliers: [Multiplier; 2],
        pieces: u64,
        problem: &Gemm,
        [rows, cols, tf32_rows]: [usize; 3],
    ) -> Result<Slabs> {
        let ((m, n, k), batch) = (problem.sizes(), problem.batch() as u64);
        let plain = helper_image(&compiled::LIBRARY_SPLIT_PLAIN, self.card)?;
        let patches = |m, n| plain.geometry.tiles(m, n).saturating_mul(batch);
        if patches(rows, cols) > MOST_TILES {
            return Err(Error::OutOfMemory {});
        }
        let splitter = self.splitter(k)?;
        let (geometry, first) = (multipliers[0].image.geometry, first_path(multipliers[0].kind, k));
        let work_tiles = (geometry.tiles(rows, cols) * batch).saturating_mul(pieces);
        let blocks = work_tiles.min(geometry.resident_blocks(self.card.sms).into());

        let guard = self.reserve::<Guard>(c"the guard", 1, 1);
        let mut params = SplitParams {
            guard,
            most_patches: MOST_FAILING * patches(m, n) as f32,
            k: k as i32,
            strip_rows: strip_rows(&splitter.geometry, k) as i32,
            first_wave: splitter.geometry.resident_blocks(self.card.sms) as i32,
            first,
            ..SplitParams::default()
        };
        params.stream_k.waves = guard + offset_of!(Guard, waves) as u64;
        if pieces > 1 {
            let warps = u64::from(geometry.tile_m / plain.geometry.tile_m);
            params.stream_k.arrived =
                self.reserve::<u32>(c"the counts of the pieces", blocks, warps);
            params.stream_k.counts = (blocks * warps) as i32;
        }
        self.guard = Some(guard);
        self.launch(splitter, "_zero_guard", 1, Arguments::Split(params))?;

        let [of_a, of_b] = [problem.a, problem.b].map(|operand| operand.distinct());
        // Each slab splits both operands into wide parts again, and so counts them again.
        let (down, across) = (m.div_ceil(rows) as f32, n.div_ceil(cols) as f32);
        let per_hole = batch as f32 / (of_a as f32 * of_b as f32 * k as f32 * down * across);
        let operand = |most: usize, matrices: u64, patches_per_row: f32| SplitOperand {
            pitch: most as i32,
            matrices: matrices as i32,
            patches_per_row: patches_per_row / matrices as f32,
            per_hole,
            ..SplitOperand::default()
        };
        params.a = operand(rows, of_a, patches(1, n) as f32 / across);
        params.b = operand(cols, of_b, patches(m, 1) as f32 / down);
        params.a.found = guard + offset_of!(Guard, a) as u64;
        let has_one_factor = problem.savings.has_one_factor && [rows, cols, tf32_rows] == [m, n, m];
        params.b.found =
            if has_one_factor { params.a.found } else { guard + offset_of!(Guard, b) as u64 };

        let mut parts = 0;
        if first != Plain {
            let lines = |rows: usize| {
                of_a * rows as u64 + if has_one_factor { 0 } else { of_b * cols as u64 }
            };
            let (lines, depth) = (lines(rows).max(2 * lines(tf32_rows)), k.next_multiple_of(UNIT));
            if lines.saturating_mul(depth as u64) > MOST_PARTS {
                return Err(Error::OutOfMemory {});
            }
            parts = self.reserve::<u16>(c"the parts", lines, 2 * depth as u64);
            for operand in [&mut params.a, &mut params.b] {
                let (layers, pitch) = (operand.matrices as u64, operand.pitch as u64);
                operand.roots = self.reserve::<f32>(c"the roots of the scales", layers, pitch);
                if first == Fp16Parts {
                    operand.blurs = self.reserve::<Blur>(c"the blurs of the rows", layers, pitch);
                }
            }
            if has_one_factor {
                (params.b.roots, params.b.blurs) = (params.a.roots, params.a.blurs);
            }
            params.patches = self.reserve::<Patch>(c"the list of patches", 1, patches(rows, cols));
            let tile = PLANES * u64::from(geometry.tile_m * geometry.tile_n);
            if pieces > 1 {
                // Fewer tiles have a short piece than there are blocks.
                let slots = work_tiles.min(2 * blocks);
                params.stream_k.sums = self.reserve::<f32>(c"the sums of the pieces", slots, tile);
            }
        }
        Ok(Slabs { multipliers, splitter, plain, pieces, has_one_factor, parts, params })
    }
}

pub fn first_path(kind: PartsKind, k: usize) -> SplitPath {
    match kind {
        _ if k > LONGEST_SPLIT_PRECISION_K => Plain,
        PartsKind::Tf32 => Tf32Parts,
        PartsKind::Fp16 | PartsKind::Any => Fp16Parts,
    }
}

/// As many as fill the splitting's registers, from its tile's up to one for each thread.
fn strip_rows(&Geometry { tile_m, tile_k, threads, .. }: &Geometry, k: usize) -> u32 {
    (((tile_m * tile_k) as usize / k.next_power_of_two()) as u32).clamp(tile_m, threads)
}

impl Slabs {
    /// For the rows of a slab from `top` on. The casts lose nothing: `Extent` has checked the sides.
    pub fn params(&self, paths: Paths, slab: &Gemm, top: usize) -> SplitParams {
        let &Self { parts, params: all @ SplitParams { a, b, .. }, .. } = self;
        let per_row = 2 * (all.k as usize).next_multiple_of(UNIT) as u64;
        let placed = |source: Operand, rows_before: u64, operand| {
            let start = |part: Dtype| parts + rows_before.wrapping_mul(per_row * part.bytes());
            SplitOperand {
                source: source.into(),
                rows: source.extent.rows as i32,
                strips: source.extent.rows.div_ceil(all.strip_rows as usize) as i32,
                fp16_parts: start(Dtype::F16),
                tf32_parts: start(Dtype::F32),
                ..operand
            }
        };
        let rows_of_b = if self.has_one_factor { 0 } else { b.matrices as u64 * b.pitch as u64 };
        let a = placed(slab.a, rows_of_b, a);
        let (b, (least, most)) = (placed(slab.b.transposed(), 0, b), paths.into_inner());
        SplitParams { a, b, top: top as i32, least, most, ..all }
    }
}
