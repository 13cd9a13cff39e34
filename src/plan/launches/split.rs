//! The launches of a product at precision `split`: every path that it may need, fastest first.
//! `kernels/library/split.cuh` says how they share the work.

use super::hints::LaunchHints;
use super::split_slabs::{Multiplier, Paths, Slabs, first_path};
use super::tiles::TileLaunch;
use crate::Result;
use crate::backend::{Arguments, TensorMaps};
use crate::catalog::PartsKind;
use crate::matrix::{Dtype, Extent, Operand};
use crate::module::compiled;
use crate::params::SplitPath::{Fp16Parts, Plain, Tf32Parts, WideParts};
use crate::params::{Divisor, SplitParams, StreamK, TileParams};
use crate::plan::builder::{Planner, helper_image, image_of, tiles};
use crate::plan::choice::Choice;
use crate::plan::gemm::{Gemm, runs};
use crate::plan::panels::Panel;
use crate::plan::stream_k::{Schedule, UNIT};

/// The rows of A, and the columns of B, that are split at one time at most, and the elements of C that
/// they make. That keeps their roots and the list of C's patches small beside the parts.
const SLAB: usize = 1 << 18;
const SLAB_AREA: usize = 1 << 31;

impl Planner<'_> {
    /// Along a row of slabs, A's FP16 parts stay where they are, and every other row goes backwards, to
    /// start on the B that the last one left. That is safe since the guard never goes back to a faster
    /// path: once other parts have taken their room, none of those are multiplied.
    pub(super) fn split(&mut self, choice: Choice, kind: PartsKind, problem: &Gemm) -> Result<()> {
        let (image, (m, n, k)) = (image_of(choice.rung, self.card)?, problem.sizes());
        tiles(image, &problem.c.extent)?;
        let (first, chosen) = (first_path(kind, k), Multiplier { image, kind });
        let behind = match kind {
            PartsKind::Fp16 => {
                let image = helper_image(&compiled::LIBRARY_SPLIT_PARTS_128X128, self.card)?;
                Multiplier { image, kind: PartsKind::Any }
            }
            PartsKind::Tf32 | PartsKind::Any => chosen,
        };
        let most = choice.panel.unwrap_or(Panel::whole(problem));
        let rows = most.rows.min(SLAB);
        let cols = most.cols.min(SLAB).min(SLAB_AREA / rows.next_power_of_two());
        let pass =
            rows.div_ceil(choice.tf32_passes).next_multiple_of(image.geometry.tile_m as usize);
        let tf32_rows =
            if choice.panel.is_some() && first == Fp16Parts { pass.min(rows) } else { rows };
        let slabs = self.reserve_slabs(
            [chosen, behind],
            choice.k_splits.into(),
            problem,
            [rows, cols, tf32_rows],
        )?;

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

    /// `are_new` says of A and of B whether the slab before had other rows of it.
    fn slab(
        &mut self,
        all: &Slabs,
        slab: &Gemm,
        are_new: [bool; 2],
        tf32_rows: usize,
    ) -> Result<()> {
        let ((m, n, _), [chosen, behind]) = (slab.sizes(), all.multipliers);
        let mut is_tf32_left = all.params.first != Plain;
        if all.params.first == Fp16Parts {
            is_tf32_left = m > tf32_rows;
            let most = if is_tf32_left { WideParts } else { Tf32Parts };
            self.cut(all, Fp16Parts..=Fp16Parts, (slab, 0), are_new)?;
            self.cut(all, WideParts..=most, (slab, 0), [true; 2])?;
            if chosen.kind == PartsKind::Any {
                self.multiply(all, chosen, Fp16Parts..=most, (slab, 0))?;
            } else {
                self.multiply(all, chosen, Fp16Parts..=Fp16Parts, (slab, 0))?;
                self.multiply(all, behind, WideParts..=most, (slab, 0))?;
            }
        }
        let geometry = all.plain.geometry;
        let patches = geometry.tiles(m, n) * slab.batch() as u64;
        let hints = LaunchHints::of_large(patches, &geometry, self.card.sms);
        let launch = TileLaunch { problem: slab, geometry, k_splits: 1, hints };
        let (blocks, whole) = launch.params(geometry.tile_k, false);
        for rows in runs(m, tf32_rows) {
            let (top, ends_slab, part) = (rows.start, rows.end == m, &slab.part(rows, 0..n)?);
            if is_tf32_left {
                self.cut(all, Tf32Parts..=Tf32Parts, (part, top), [true, top == 0])?;
                self.multiply(all, behind, Tf32Parts..=Tf32Parts, (part, top))?;
            }
            let params = SplitParams { ends_slab, ..all.params(Plain..=Plain, part, top) };
            self.launch(all.plain, "", blocks, Arguments::SplitPlain(whole, params))?;
        }
        Ok(())
    }

    /// Splits the operands that `are_new`, unless the guard has no use for their parts.
    fn cut(
        &mut self,
        all: &Slabs,
        paths: Paths,
        (slab, top): (&Gemm, usize),
        are_new: [bool; 2],
    ) -> Result<()> {
        let mut params = all.params(paths, slab, top);
        let is_first = params.least == params.first;
        params.starts_slab = is_first && top == 0;
        let [of_a, of_b] = [(params.a, are_new[0]), (params.b, are_new[1] && !all.has_one_factor)]
            .map(|(operand, is_new)| operand.matrices * operand.strips * i32::from(is_new));
        (params.strips, params.pairs, params.a_has_more) =
            (of_a + of_b, of_a.min(of_b), of_a > of_b);
        // A kernel that most often has nothing to do finds that out soonest in one wave.
        let blocks = params.strips.min(if is_first { i32::MAX } else { params.first_wave });
        let name = if params.least == Fp16Parts { "_into_fp16" } else { "_into_safer" };
        self.launch(all.splitter, name, blocks as u32, Arguments::Split(params))
    }

    fn multiply(
        &mut self,
        all: &Slabs,
        Multiplier { image, kind }: Multiplier,
        paths: Paths,
        (slab, top): (&Gemm, usize),
    ) -> Result<()> {
        let (k, geometry, sms) = (slab.sizes().2, image.geometry, self.card.sms);
        let mut params = all.params(paths, slab, top);
        let tiles = slab.tiles(&geometry) * slab.batch() as u64;
        let schedule = Schedule::new(tiles, &geometry, sms, k, all.pieces);
        params.stream_k = StreamK {
            whole_tiles: schedule.whole_tiles as i32,
            long_jobs: schedule.jobs(schedule.long_pieces) as i32,
            jobs: schedule.jobs(schedule.pieces) as i32,
            cut_tiles: Divisor::new(schedule.cut_tiles.max(1) as u32),
            pieces: schedule.pieces as i32,
            piece_parts: 2 * schedule.piece as i32,
            ..params.stream_k
        };
        let hints = LaunchHints::of_large(tiles, &geometry, sms);
        let by_tma = |dtype| -> Result<_> {
            let problem = &parts_of(slab, &params, dtype)?;
            let (_, params, maps) = TileLaunch { problem, geometry, k_splits: 1, hints }.by_tma();
            Ok((TileParams { c_has_map: false, ..params }, TensorMaps { c: None, ..maps }))
        };
        let ((tile_params, maps), more) = match kind {
            PartsKind::Tf32 => (by_tma(Dtype::F32)?, None),
            PartsKind::Fp16 => (by_tma(Dtype::F16)?, None),
            PartsKind::Any => (by_tma(Dtype::F16)?, Some(by_tma(Dtype::F32)?.1)),
        };
        let blocks = schedule.clusters as u32 * geometry.cluster;
        self.launch(image, "", blocks, Arguments::SplitParts(tile_params, maps, params, more))
    }
}

/// The slab's product with parts of this type in the places of A and B.
fn parts_of(slab: &Gemm, params: &SplitParams, dtype: Dtype) -> Result<Gemm> {
    let length = 2 * slab.sizes().2.next_multiple_of(UNIT);
    let [a, b] = [params.a, params.b].map(|operand| -> Result<Operand> {
        let rows = operand.rows as usize;
        let stride = if operand.matrices > 1 { rows * length } else { 0 };
        let extent = Extent::new(rows, length, length, 1)?.batched(slab.batch(), stride)?;
        let base = if dtype == Dtype::F32 { operand.tf32_parts } else { operand.fp16_parts };
        Ok(Operand { base, extent, dtype })
    });
    Ok(Gemm { a: a?, b: b?.transposed(), ..*slab })
}
