//! The launches of a product at precision `split`: every path that it may need, fastest first.
//! `kernels/library/split.cuh` says how they share the work.

use super::hints::{LaunchHints, rows_per_launch};
use super::tiles::TileLaunch;
use crate::Result;
use crate::backend::{Arguments, Step};
use crate::catalog::{self, Rung};
use crate::matrix::{Dtype, Extent, Operand};
use crate::module::{Image, compiled};
use crate::params::{EpilogueOp, Guard, SplitOperand, SplitParams, SplitPath};
use crate::plan::builder::{Planner, helper_image, image_of, tiles};
use crate::plan::gemm::{Gemm, runs};
use crate::plan::panels::Panel;
use crate::plan::split_k::{LONGEST_SPLIT_PRECISION_K, MOST_TERMS};

/// The rows of A, and the columns of B, that are split at one time at most. It keeps their roots and the
/// marks of C small beside the parts.
const SLAB: usize = 1 << 18;

/// Up to here `split_short.cu` keeps a whole strip in its registers, and is the faster.
const LONGEST_SHORT_K: usize = 1024;

/// `PATCH_M` and `PATCH_N` of the kernels.
const PATCH: [usize; 2] = [16, 128];

/// TF32 parts are twice as large as FP16 ones. Where room is short, they take a slab's rows in so many
/// passes, which lets the slab be larger.
const TF32_PASSES: usize = 4;

/// The launches that the slabs of one product have in common.
struct Slabs {
    /// What multiplies each kind of parts, if that may be needed.
    fp16: Option<&'static Image>,
    tf32: Option<&'static Image>,
    plain: &'static Image,
    /// k, as the parts are padded.
    depth: usize,
    /// Of the widest slab.
    cols: usize,
    /// The room for either kind: those of B's columns, and right behind them those of A's rows.
    parts: u64,
    roots: [u64; 2],
    guard: u64,
    marks: u64,
}

impl Planner<'_> {
    /// Along a row of slabs, A's FP16 parts stay where they are, and every other row goes backwards, to
    /// start on the B that the last one left. That is safe since the guard never goes back to a faster
    /// path: once TF32 parts have taken their room, no FP16 parts are multiplied.
    pub(super) fn split(
        &mut self,
        rung: &Rung,
        has_fp16_parts: bool,
        problem: &Gemm,
        panel: Option<Panel>,
    ) -> Result<()> {
        let (image, (m, n, k)) = (image_of(rung, self.card)?, problem.sizes());
        tiles(image, &problem.c.extent)?;
        let (fp16, tf32) = match has_fp16_parts {
            _ if k > LONGEST_SPLIT_PRECISION_K => (None, None),
            true => {
                let behind = catalog::of_module(&compiled::FP32_SPLIT_TF32);
                (Some(image), Some(image_of(behind, self.card)?))
            }
            false => (None, Some(image)),
        };
        let plain = if k > MOST_TERMS {
            &compiled::LIBRARY_SPLIT_PLAIN_LONG
        } else {
            &compiled::LIBRARY_SPLIT_PLAIN
        };
        let plain = helper_image(plain, self.card)?;
        let guard = self.reserve::<Guard>(c"the guard", 1, 1);
        self.guard = Some(guard);
        self.steps.push(Step::Zero { address: guard, bytes: size_of::<Guard>() as u64 });

        let depth = k.next_multiple_of(self.splitter(k)?.geometry.tile_k as usize);
        let most = panel.unwrap_or(Panel::whole(problem));
        let (rows, cols) = (most.rows.min(SLAB), most.cols.min(SLAB));
        let pass = rows.div_ceil(TF32_PASSES).next_multiple_of(image.geometry.tile_m as usize);
        let tf32_rows = panel.and(fp16).map_or(rows, |_| pass.min(rows));
        let (mut parts, mut roots, mut marks) = Default::default();
        if tf32.is_some() {
            let lines = (rows + cols).max(2 * (tf32_rows + cols));
            parts = self.reserve::<u16>(c"the parts", lines as u64, 2 * depth as u64);
            roots = [rows, cols]
                .map(|count| self.reserve::<f32>(c"the roots of the scales", 1, count as u64));
            let [down, across] = [rows.div_ceil(PATCH[0]), cols.div_ceil(PATCH[1])];
            marks = self.reserve::<u8>(c"the marks of the patches", down as u64, across as u64);
        }

        let slabs = Slabs { fp16, tf32, plain, depth, cols, parts, roots, guard, marks };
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
        let (m, n, _) = slab.sizes();
        if let Some(image) = all.fp16 {
            self.attempt(all, (SplitPath::Fp16Parts, image), (slab, 0), are_new)?;
        }
        for rows in runs(m, tf32_rows) {
            let (top, part) = (rows.start, &slab.part(rows, 0..n)?);
            if let Some(image) = all.tf32 {
                self.attempt(all, (SplitPath::Tf32Parts, image), (part, top), [true, top == 0])?;
            }
            let blocks = self.standing_by(all.plain, tiles(all.plain, &part.c.extent)?);
            let params = all.params(part, top, Dtype::F32);
            self.launch(all.plain, part.layout(), blocks, Arguments::Split(params))?;
        }
        Ok(())
    }

    fn splitter(&self, k: usize) -> Result<&'static Image> {
        let is_short = k <= LONGEST_SHORT_K;
        let module =
            if is_short { &compiled::LIBRARY_SPLIT_SHORT } else { &compiled::LIBRARY_SPLIT };
        helper_image(module, self.card)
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
            SplitPath::Tf32Parts | SplitPath::Plain => ("_tf32", Dtype::F32),
        };
        let (depth, params) = (all.depth, all.params(slab, top, dtype));
        let (splitter, mut new) = (self.splitter(depth)?, params);
        new.a.rows *= i32::from(are_new[0]);
        new.b.rows *= i32::from(are_new[1]);
        let strips =
            |operand: SplitOperand| (operand.rows as u32).div_ceil(splitter.geometry.tile_m);
        let strips = strips(new.a) + strips(new.b);
        let blocks = if path == params.first { strips } else { self.standing_by(splitter, strips) };
        self.launch(splitter, name, blocks, Arguments::Split(new))?;
        let [a, b] =
            [params.a, params.b].map(|SplitOperand { parts, rows, .. }| -> Result<Operand> {
                let extent = Extent::new(rows as usize, 2 * depth, 2 * depth, 1)?;
                Ok(Operand { base: parts, extent, dtype })
            });
        self.multiply_parts(image, &Gemm { a: a?, b: b?.transposed(), ..*slab }, params)
    }

    fn multiply_parts(
        &mut self,
        image: &'static Image,
        of_parts: &Gemm,
        all: SplitParams,
    ) -> Result<()> {
        let ((m, n, _), geometry, sms) = (of_parts.sizes(), image.geometry, self.card.sms);
        runs(m, rows_per_launch(of_parts, &geometry, sms)).try_for_each(|rows| {
            let (problem, mut params) = (&of_parts.part(rows.clone(), 0..n)?, all);
            (params.m, params.a.rows) = (rows.len() as i32, rows.len() as i32);
            params.a.roots += (rows.start * size_of::<f32>()) as u64;
            params.marks += marks_above(rows.start, n);
            let hints =
                LaunchHints::of_large(tiles(image, &problem.c.extent)?.into(), &geometry, sms);
            let (blocks, tile_params, maps) =
                TileLaunch { problem, geometry, k_splits: 1, hints }.by_tma();
            self.launch(image, "", blocks, Arguments::SplitParts(tile_params, maps, params))
        })
    }

    /// The blocks of a kernel that most often has nothing to do: one wave finds that out soonest.
    fn standing_by(&self, image: &Image, blocks: u32) -> u32 {
        blocks.min(image.geometry.resident_blocks(self.card.sms))
    }
}

/// The patches above this row of a C with so many columns.
fn marks_above(row: usize, cols: usize) -> u64 {
    (row / PATCH[0] * cols.div_ceil(PATCH[1])) as u64
}

impl Slabs {
    /// For the rows of a slab from `top` on, and parts of this type. The casts lose nothing: `Extent`
    /// has checked the sides, and the views their spans.
    fn params(&self, slab: &Gemm, top: usize, part: Dtype) -> SplitParams {
        let &Self { depth, cols, parts, roots, guard, .. } = self;
        let parts_of_a = parts + (cols * 2 * depth) as u64 * part.bytes();
        let first = match (self.fp16, self.tf32) {
            (Some(_), _) => SplitPath::Fp16Parts,
            (_, Some(_)) => SplitPath::Tf32Parts,
            _ => SplitPath::Plain,
        };
        let (&Gemm { alpha, a, b, beta, c, .. }, (m, n, k)) = (slab, slab.sizes());
        let placed = |operand: Operand, parts, roots| SplitOperand {
            data: operand.address(),
            ld: operand.extent.ld as i64,
            rows: operand.extent.rows as i32,
            order: operand.extent.order,
            parts,
            roots,
        };
        SplitParams {
            a: placed(a, parts_of_a, roots[0]),
            b: placed(b.transposed(), parts, roots[1]),
            c: c.address(),
            ldc: c.extent.ld as i64,
            m: m as i32,
            n: n as i32,
            epilogue: EpilogueOp { alpha: alpha as f32, beta: beta as f32 },
            guard,
            marks: self.marks + marks_above(top, n),
            k: k as i32,
            first,
        }
    }
}
