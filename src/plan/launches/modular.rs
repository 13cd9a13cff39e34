//! The launches of a modular product, and of the native one that stands behind it.
//! `kernels/library/modular.cuh` says how they share the work.

use std::mem::offset_of;

use super::hints::LaunchHints;
use super::pack::grid;
use super::tiles::TileLaunch;
use crate::backend::Arguments::{CpAsyncTiles, MixedTiles, Reduce};
use crate::backend::{Arguments, Launch, Step, TensorMaps};
use crate::catalog::{self, CostFamily};
use crate::matrix::{Dtype, Extent, Operand};
use crate::module::{Image, compiled};
use crate::params::{ModularGuard, ModularOperand, ModularParams, RowStats, TileParams};
use crate::plan::builder::{MOST_TILES, Planner, helper_image, image_of, tiles};
use crate::plan::choice::Choice;
use crate::plan::cost::Estimate;
use crate::plan::epilogue::Epilogue;
use crate::plan::gemm::{Gemm, runs};
use crate::plan::moduli::{self, Residues};
use crate::plan::panels::Panel;
use crate::plan::split_k::partial_bytes;
use crate::{Error, Result};

/// The sides of a patch of C's residues.
const PATCH: [usize; 2] = [16, 32];

/// Of the operands' residues: more than any card holds.
const MOST_BYTES: f64 = (1u64 << 40) as f64;

impl Planner<'_> {
    /// Along a row of panels, A's residues stay where they are, and every other row goes backwards, to start
    /// on the B that the last one left.
    pub(super) fn modular(&mut self, choice: Choice, problem: &Gemm) -> Result<()> {
        let (image, residues @ Residues { parts, count, sizes: (m, n, k) }) =
            (image_of(choice.rung, self.card)?, Residues::of(problem));
        tiles(image, &problem.c.extent)?;
        let (fewest, line) = (residues.fewest_splits(), image.geometry.tile_k as usize);
        if (choice.k_splits as usize) < fewest {
            let reason = format!("{} needs at least {fewest} for this k", choice.rung.name());
            return Err(Error::invalid("k_splits", reason));
        }
        let most = choice.panel.unwrap_or(Panel::whole(problem));
        let (rows, cols, depth) = (most.rows.min(m), most.cols.min(n), k.next_multiple_of(line));
        let layers = (problem.batch() * count) as u64;
        let layers_of_c = layers * u64::from(choice.k_splits);
        let work_tiles = image.geometry.tiles(rows, cols).saturating_mul(layers_of_c);
        let bytes = layers as f64 * (rows + cols) as f64 * depth as f64;
        if work_tiles > MOST_TILES || bytes > MOST_BYTES {
            return Err(Error::OutOfMemory {});
        }
        let has_one_factor = problem.savings.has_one_factor && (rows, cols) == (m, n);
        let mut all = self.judge(problem, choice.k_splits, has_one_factor)?;
        self.native(problem, all.guard + offset_of!(ModularGuard, holds) as u64, bytes)?;

        let mut residues =
            |rows: usize| self.reserve::<u8>(c"the residues", layers * rows as u64, depth as u64);
        all.a.residues = residues(rows);
        all.b.residues = if has_one_factor { all.a.residues } else { residues(cols) };
        let [height, width] = [rows.next_multiple_of(PATCH[0]), cols.next_multiple_of(PATCH[1])];
        all.sums =
            self.reserve::<u8>(c"the residues of C", layers_of_c * height as u64, width as u64);

        let mut columns: Vec<_> = runs(n, cols).collect();
        for (down, rows) in runs(m, rows).enumerate() {
            for (across, cols) in columns.iter().enumerate() {
                let panel = problem.part(rows.clone(), parts * cols.start..parts * cols.end)?;
                let from = |first: usize, source: Operand, whole: ModularOperand| ModularOperand {
                    source: source.into(),
                    exponents: whole.exponents + (first * size_of::<i32>()) as u64,
                    rows: source.extent.rows as i32,
                    ..whole
                };
                let (a, b) =
                    (from(rows.start, panel.a, all.a), from(cols.start, columns_of(&panel), all.b));
                let params = ModularParams { a, b, only_lower: panel.savings.only_lower, ..all };
                self.residues(params, [across == 0, !has_one_factor && (across > 0 || down == 0)])?;
                self.multiply_residues(image, &panel, params)?;
                self.rebuild(&panel, params)?;
            }
            columns.reverse();
        }
        Ok(())
    }

    /// Scales all the rows, and has the guard give its word on the whole product.
    fn judge(
        &mut self,
        problem: &Gemm,
        k_splits: u32,
        has_one_factor: bool,
    ) -> Result<ModularParams> {
        let (image, batch) =
            (helper_image(&compiled::LIBRARY_MODULAR_GUARD, self.card)?, problem.batch() as u64);
        let guard = self.reserve::<ModularGuard>(c"the guard", 1, 1);
        let mut operand = |source: Operand| -> Result<_> {
            let rows = source.extent.rows as u64;
            let blocks = grid(batch * rows.div_ceil(image.geometry.tile_m.into()))?;
            Ok(ModularOperand {
                source: source.into(),
                exponents: self.reserve::<i32>(c"the exponents of the scales", batch, rows),
                stats: self.reserve::<RowStats>(c"the statistics of the rows", 1, blocks.into()),
                residues: 0,
                rows: rows as i32,
                pitch: rows as i32,
                blocks: blocks as i32,
            })
        };
        let a = operand(problem.a)?;
        let b = if has_one_factor { a } else { operand(columns_of(problem))? };
        let params =
            ModularParams { a, b, guard, batch: batch as i32, ..moduli::params(problem, k_splits) };
        let blocks = grid(a.blocks as u64 + if has_one_factor { 0 } else { b.blocks as u64 })?;
        self.guard = Some(guard);
        self.launch(image, "_scale", blocks, Arguments::Modular(params))?;
        self.launch(image, "_judge", 1, Arguments::Modular(params))?;
        Ok(params)
    }

    /// The fastest product on the FP64 tensor cores, unless the word at `is_done` says that there is no need. Its
    /// partial sums may take the `room` that the residues would.
    fn native(&mut self, problem: &Gemm, is_done: u64, room: f64) -> Result<()> {
        let kernels =
            catalog::tile_kernels().filter(|kernel| kernel.family.costs == Some(CostFamily::Dmma));
        let fits = |&Estimate { k_splits, .. }: &Estimate| {
            k_splits == 1
                || problem.batch() as f64 * partial_bytes(problem, k_splits.into()) <= room
        };
        let all = kernels.flat_map(|kernel| Estimate::all(kernel, problem, self.card)).filter(fits);
        let best =
            all.min_by(|x, y| x.seconds().total_cmp(&y.seconds())).ok_or(Error::OutOfMemory {})?;
        let (first, start) = (self.steps.len(), self.next_free);
        self.tiles(best.rung, problem, best.k_splits)?;
        self.next_free = start;
        for step in &mut self.steps[first..] {
            match step {
                Step::Launch(Launch {
                    arguments: CpAsyncTiles(params, _) | MixedTiles(params, _),
                    ..
                }) => params.is_done = is_done,
                Step::Launch(Launch { arguments: Reduce(params), .. }) => params.is_done = is_done,
                _ => {}
            }
        }
        Ok(())
    }

    /// Of the operands that `are_new`.
    fn residues(&mut self, mut params: ModularParams, are_new: [bool; 2]) -> Result<()> {
        let image = helper_image(&compiled::LIBRARY_MODULAR_RESIDUES, self.card)?;
        let lines = params.batch as u64
            * ((params.k / params.parts) as u64).div_ceil(image.geometry.tile_k.into());
        let [of_a, of_b] =
            [(params.a, are_new[0]), (params.b, are_new[1])].map(|(operand, is_new)| {
                u64::from(is_new)
                    * lines
                    * (operand.rows as u64).div_ceil(image.geometry.tile_m.into())
            });
        let blocks = grid(of_a + of_b)?;
        (params.a.blocks, params.b.blocks) = (of_a as i32, of_b as i32);
        self.launch(image, suffix(&params), blocks, Arguments::Modular(params))
    }

    fn multiply_residues(
        &mut self,
        image: &'static Image,
        panel: &Gemm,
        params: ModularParams,
    ) -> Result<()> {
        // TMA moves the bytes in pairs, as it does a 16-bit type.
        let (geometry, Residues { count, sizes: (_, n, k), .. }) =
            (image.geometry, Residues::of(panel));
        let (layers, pairs) =
            (panel.batch() * count, k.next_multiple_of(geometry.tile_k as usize) / 2);
        let [a, b] = [params.a, params.b].map(|operand| -> Result<_> {
            let rows = operand.rows as usize;
            let extent = Extent::new(rows, pairs, pairs, 1)?.batched(layers, rows * pairs)?;
            Ok(Operand { base: operand.residues, extent, dtype: Dtype::F16 })
        });
        // The kernel finds its own way to C's residues, and needs only their count.
        let extent = panel.c.extent.part(.., ..n)?.batched(layers * params.k_splits as usize, 0)?;
        let c = Operand { extent, ..panel.c };
        let problem =
            &Gemm { a: a?, b: b?.transposed(), c, epilogue: Epilogue::default(), ..*panel };
        let hints = LaunchHints::of_large(
            problem.tiles(&geometry) * extent.batch as u64,
            &geometry,
            self.card.sms,
        );
        let (blocks, tiles, maps) =
            TileLaunch { problem, geometry, k_splits: params.k_splits as u32, hints }.by_tma();
        let (tiles, maps) =
            (TileParams { c_has_map: false, ..tiles }, TensorMaps { c: None, ..maps });
        self.launch(image, "", blocks, Arguments::ModularTiles(tiles, maps, params))
    }

    fn rebuild(&mut self, panel: &Gemm, params: ModularParams) -> Result<()> {
        let image = helper_image(&compiled::LIBRARY_MODULAR_REBUILD, self.card)?;
        let (blocks, geometry) =
            (u64::from(tiles(image, &panel.c.extent)?) * panel.batch() as u64, image.geometry);
        let hints = LaunchHints::of_large(blocks, &geometry, self.card.sms);
        let (_, output) =
            TileLaunch { problem: panel, geometry, k_splits: 1, hints }.params(1, false);
        self.launch(
            image,
            suffix(&params),
            grid(blocks)?,
            Arguments::ModularRebuild(output, params),
        )
    }
}

/// Of B, as rows: those that have residues.
fn columns_of(problem: &Gemm) -> Operand {
    let (all, parts) = (problem.b.transposed(), Residues::of(problem).parts);
    Operand {
        extent: Extent { rows: all.extent.rows / parts, ld: parts * all.extent.ld, ..all.extent },
        ..all
    }
}

fn suffix(params: &ModularParams) -> &'static str {
    if params.parts == 1 { "_f64" } else { "_c64" }
}
