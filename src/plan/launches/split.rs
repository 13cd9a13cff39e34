//! The launches of a product at precision `split`: every path that it may need, fastest first.
//! `kernels/library/split.cuh` says how they share the work.

use super::hints::{LaunchHints, rows_per_launch};
use super::tiles::TileLaunch;
use crate::backend::{Arguments, Step};
use crate::catalog;
use crate::matrix::{Dtype, Extent, Operand};
use crate::module::{Geometry, Image, compiled};
use crate::params::{Blur, Guard, Patch, SplitOperand, SplitParams, SplitPath, StreamK};
use crate::plan::builder::{MOST_TILES, Planner, helper_image, image_of};
use crate::plan::choice::Choice;
use crate::plan::gemm::{Gemm, runs};
use crate::plan::panels::Panel;
use crate::plan::split_k::LONGEST_SPLIT_PRECISION_K;
use crate::plan::stream_k::{Schedule, UNIT};
use crate::{Error, Result};

/// The rows of A, and the columns of B, that are split at one time at most, and the elements of C that
/// they make. That keeps their roots and the list of C's patches small beside the parts.
const SLAB: usize = 1 << 18;
const SLAB_AREA: usize = 1 << 31;

/// In elements: more than any card holds, and few enough to count the strips in an int.
const MOST_PARTS: u64 = 1 << 37;

/// As in `PieceSums`.
const PLANES: u64 = 3;

/// TF32 parts are twice as large as FP16 ones. Where room is short, they take a slab's rows in so many
/// passes, which lets the slab be larger.
const TF32_PASSES: usize = 4;

/// Wide parts give way to TF32 ones if more than this share of the patches may fail their check.
const MOST_FAILING: f32 = 0.125;

/// What multiplies each kind of parts, if that may be needed.
#[derive(Clone, Copy)]
struct Attempts {
    /// Those of rung 17, and the wide ones.
    fp16: Option<[&'static Image; 2]>,
    tf32: Option<&'static Image>,
}

/// The launches that the slabs of one product have in common.
struct Slabs {
    attempts: Attempts,
    splitter: &'static Image,
    plain: &'static Image,
    /// The most into which a tile is cut.
    pieces: u64,
    /// The room for either kind: those of B's columns, and right behind them those of A's rows.
    parts: u64,
    /// With all that is the same for every launch.
    params: SplitParams,
}

impl Planner<'_> {
    /// Along a row of slabs, A's FP16 parts stay where they are, and every other row goes backwards, to
    /// start on the B that the last one left. That is safe since the guard never goes back to a faster
    /// path: once other parts have taken their room, none of those are multiplied.
    pub(super) fn split(&mut self, choice: Choice, has_fp16: bool, problem: &Gemm) -> Result<()> {
        let (image, (m, n, k)) = (image_of(choice.rung, self.card)?, problem.sizes());
        let (fp16, tf32) = match has_fp16 {
            _ if k > LONGEST_SPLIT_PRECISION_K => (None, None),
            true => {
                let behind = catalog::of_module(&compiled::FP32_SPLIT_TF32);
                let wide = helper_image(&compiled::LIBRARY_SPLIT_WIDE, self.card)?;
                (Some([image, wide]), Some(image_of(behind, self.card)?))
            }
            false => (None, Some(image)),
        };
        let most = choice.panel.unwrap_or(Panel::whole(problem));
        let rows = most.rows.min(SLAB);
        let cols = most.cols.min(SLAB).min(SLAB_AREA / rows.next_power_of_two());
        let pass = rows.div_ceil(TF32_PASSES).next_multiple_of(image.geometry.tile_m as usize);
        let tf32_rows = choice.panel.and(fp16).map_or(rows, |_| pass.min(rows));
        let slabs =
            self.reserve_slabs(Attempts { fp16, tf32 }, choice, problem, [rows, cols, tf32_rows])?;

        let mut columns: Vec<_> = runs(n, cols).collect();
        for (down, slab_rows) in runs(m, rows).enumerate() {
            for (across, slab_cols) in columns.iter().enumerate() {
                let slab = problem.part(slab_rows.clone(), slab_cols.clone())?;
                self.slab(&slabs, &slab, [across == 0, across > 0 || down == 0], tf32_rows)?;
            }
            columns.reverse();
        }
        Ok(())
    }

    /// Finds room for slabs of so many rows and columns, and zeroes the guard.
    fn reserve_slabs(
        &mut self,
        attempts @ Attempts { fp16, tf32 }: Attempts,
        choice: Choice,
        problem: &Gemm,
        [rows, cols, tf32_rows]: [usize; 3],
    ) -> Result<Slabs> {
        let ((m, n, k), batch) = (problem.sizes(), problem.batch() as u64);
        let plain = helper_image(&compiled::LIBRARY_SPLIT_PLAIN, self.card)?;
        let patches = |m, n| plain.geometry.tiles(m, n).saturating_mul(batch);
        if patches(rows, cols) > MOST_TILES {
            return Err(Error::OutOfMemory {});
        }
        let short = helper_image(&compiled::LIBRARY_SPLIT_SHORT, self.card)?;
        let splitter = match k <= short.geometry.tile_k as usize {
            true => short,
            false => helper_image(&compiled::LIBRARY_SPLIT, self.card)?,
        };
        let geometry = image_of(choice.rung, self.card)?.geometry;
        let pieces = u64::from(choice.k_splits);
        let work_tiles = (geometry.tiles(rows, cols) * batch).saturating_mul(pieces);
        let blocks = work_tiles.min(geometry.resident_blocks(self.card.sms).into());

        let guard = self.reserve::<Guard>(c"the guard", 1, 1);
        let mut params = SplitParams {
            guard,
            most_patches: MOST_FAILING * patches(m, n) as f32,
            k: k as i32,
            strip_rows: strip_rows(&splitter.geometry, k) as i32,
            first: match (fp16, tf32) {
                (Some(_), _) => SplitPath::Fp16Parts,
                (_, Some(_)) => SplitPath::Tf32Parts,
                _ => SplitPath::Plain,
            },
            ..SplitParams::default()
        };
        if pieces > 1 {
            let warps = (geometry.tile_m / plain.geometry.tile_m).into();
            params.stream_k.arrived =
                self.reserve::<u32>(c"the counts of the pieces", blocks, warps);
        }
        self.guard = Some(guard);
        self.steps.push(Step::Zero { address: guard, bytes: self.next_free - guard });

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

        let mut parts = 0;
        if tf32.is_some() {
            let lines = |rows: usize| of_a * rows as u64 + of_b * cols as u64;
            let (lines, depth) = (lines(rows).max(2 * lines(tf32_rows)), k.next_multiple_of(UNIT));
            if lines.saturating_mul(depth as u64) > MOST_PARTS {
                return Err(Error::OutOfMemory {});
            }
            parts = self.reserve::<u16>(c"the parts", lines, 2 * depth as u64);
            for operand in [&mut params.a, &mut params.b] {
                let (layers, pitch) = (operand.matrices as u64, operand.pitch as u64);
                operand.roots = self.reserve::<f32>(c"the roots of the scales", layers, pitch);
                if fp16.is_some() {
                    operand.blurs = self.reserve::<Blur>(c"the blurs of the rows", layers, pitch);
                }
            }
            params.patches = self.reserve::<Patch>(c"the list of patches", 1, patches(rows, cols));
            let tile = PLANES * u64::from(geometry.tile_m * geometry.tile_n);
            if pieces > 1 {
                // Fewer tiles have a short piece than there are blocks.
                let slots = work_tiles.min(2 * blocks);
                params.stream_k.sums = self.reserve::<f32>(c"the sums of the pieces", slots, tile);
            }
        }
        Ok(Slabs { attempts, splitter, plain, pieces, parts, params })
    }

    /// `are_new` says of A and of B whether the slab before had other rows of it.
    fn slab(
        &mut self,
        all: &Slabs,
        slab: &Gemm,
        are_new: [bool; 2],
        tf32_rows: usize,
    ) -> Result<()> {
        let (m, n, _) = slab.sizes();
        if let Some([image, wide]) = all.attempts.fp16 {
            self.attempt(all, (SplitPath::Fp16Parts, image), (slab, 0), are_new)?;
            self.attempt(all, (SplitPath::WideParts, wide), (slab, 0), [true; 2])?;
        }
        let geometry = all.plain.geometry;
        let patches = geometry.tiles(m, n) * slab.batch() as u64;
        let hints = LaunchHints::of_large(patches, &geometry, self.card.sms);
        let launch = TileLaunch { problem: slab, geometry, k_splits: 1, hints };
        let (blocks, whole) = launch.params(geometry.tile_k, false);
        for rows in runs(m, tf32_rows) {
            let (top, ends_slab, part) = (rows.start, rows.end == m, &slab.part(rows, 0..n)?);
            if let Some(image) = all.attempts.tf32 {
                self.attempt(all, (SplitPath::Tf32Parts, image), (part, top), [true, top == 0])?;
            }
            let params = SplitParams { ends_slab, ..all.params(part, top, Dtype::F32) };
            self.launch(all.plain, "", blocks, Arguments::SplitPlain(whole, params))?;
        }
        Ok(())
    }

    /// Splits the operands that `are_new` and multiplies the parts, unless the guard says otherwise.
    fn attempt(
        &mut self,
        all: &Slabs,
        (path, image): (SplitPath, &'static Image),
        (slab, top): (&Gemm, usize),
        are_new: [bool; 2],
    ) -> Result<()> {
        let (name, dtype) = match path {
            SplitPath::Fp16Parts => ("_fp16", Dtype::F16),
            SplitPath::WideParts => ("_wide", Dtype::F16),
            SplitPath::Tf32Parts | SplitPath::Plain => ("_tf32", Dtype::F32),
        };
        let (params, geometry) = (all.params(slab, top, dtype), all.splitter.geometry);
        let is_first = path == params.first;
        let mut new = SplitParams { starts_slab: is_first && top == 0, ..params };
        new.a.matrices *= i32::from(are_new[0]);
        new.b.matrices *= i32::from(are_new[1]);
        let strips = [new.a, new.b].map(|operand| (operand.matrices * operand.strips) as u32);
        // A kernel that most often has nothing to do finds that out soonest in one wave.
        let most = if is_first { u32::MAX } else { geometry.resident_blocks(self.card.sms) };
        self.launch(all.splitter, name, most.min(strips[0] + strips[1]), Arguments::Split(new))?;

        let length = 2 * slab.sizes().2.next_multiple_of(UNIT);
        let [a, b] = [params.a, params.b].map(|operand| -> Result<Operand> {
            let rows = operand.rows as usize;
            let stride = if operand.matrices > 1 { rows * length } else { 0 };
            let extent = Extent::new(rows, length, length, 1)?.batched(slab.batch(), stride)?;
            Ok(Operand { base: operand.parts, extent, dtype })
        });
        let of_parts = Gemm { a: a?, b: b?.transposed(), ..*slab };
        self.multiply_parts(image, &of_parts, params, all.pieces)
    }

    fn multiply_parts(
        &mut self,
        image: &'static Image,
        of_parts: &Gemm,
        all: SplitParams,
        pieces: u64,
    ) -> Result<()> {
        let ((m, n, _), geometry, sms) = (of_parts.sizes(), image.geometry, self.card.sms);
        // A line holds both parts.
        let steps = |k: usize| (2 * k / of_parts.a.per_line() as usize) as i32;
        runs(m, rows_per_launch(of_parts, &geometry, sms)).try_for_each(|rows| {
            let (problem, mut params) = (&of_parts.part(rows.clone(), 0..n)?, all);
            (params.top, params.a.rows) = (all.top + rows.start as i32, rows.len() as i32);
            params.a.roots += (rows.start * size_of::<f32>()) as u64;
            params.a.blurs += (rows.start * size_of::<Blur>()) as u64;
            let tiles = geometry.tiles(rows.len(), n) * problem.batch() as u64;
            let schedule = Schedule::new(tiles, &geometry, sms, all.k as usize, pieces);
            params.stream_k = StreamK {
                whole_tiles: schedule.whole_tiles as i32,
                cut_tiles: schedule.cut_tiles as i32,
                pieces: schedule.pieces as i32,
                long_pieces: schedule.long_pieces as i32,
                piece_steps: steps(schedule.piece),
                ..all.stream_k
            };
            let hints = LaunchHints::of_large(tiles, &geometry, sms);
            let (_, tile_params, maps) =
                TileLaunch { problem, geometry, k_splits: 1, hints }.by_tma();
            let blocks = schedule.clusters as u32 * geometry.cluster;
            self.launch(image, "", blocks, Arguments::SplitParts(tile_params, maps, params))
        })
    }
}

/// As many as fill the splitting's registers, from its tile's up to one for each thread.
fn strip_rows(&Geometry { tile_m, tile_k, threads, .. }: &Geometry, k: usize) -> u32 {
    (((tile_m * tile_k) as usize / k.next_power_of_two()) as u32).clamp(tile_m, threads)
}

impl Slabs {
    /// For the rows of a slab from `top` on, and parts of this type. The casts lose nothing: `Extent`
    /// has checked the sides.
    fn params(&self, slab: &Gemm, top: usize, part: Dtype) -> SplitParams {
        let &Self { parts, params: all @ SplitParams { a, b, .. }, .. } = self;
        let line = 2 * (all.k as usize).next_multiple_of(UNIT) as u64 * part.bytes();
        let parts_of_a = parts + (b.matrices as u64 * b.pitch as u64).wrapping_mul(line);
        let placed = |source: Operand, parts, operand| SplitOperand {
            source: source.into(),
            rows: source.extent.rows as i32,
            strips: source.extent.rows.div_ceil(all.strip_rows as usize) as i32,
            parts,
            ..operand
        };
        let (a, b) = (placed(slab.a, parts_of_a, a), placed(slab.b.transposed(), parts, b));
        SplitParams { a, b, top: top as i32, ..all }
    }
}
