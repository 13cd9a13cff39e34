//! Takes a GEMM through its panels, and each panel to its kernel's calling convention.

use crate::backend::{Arguments, Card, Region};
use crate::catalog::{Convention, Rung};
use crate::matrix::{Dtype, Operand};
use crate::module::compiled;
use crate::params::{LinePart, ScaleParams};
use crate::plan::builder::{
    MOST_IN_TURN, MOST_TILES, Plan, Planner, helper_image, image_of, tiles,
};
use crate::plan::choice::Choice;
use crate::plan::epilogue::Epilogue;
use crate::plan::gemm::{Gemm, Work, runs};
use crate::plan::panels::Panel;
use crate::plan::structure::Fill;
use crate::{Error, Result, Triangle};

impl Plan {
    /// As [`Problem::plan`](crate::plan::Problem::plan).
    pub fn of_gemm(choice: Choice, problem: &Gemm, card: &Card, workspace: u64) -> Result<Self> {
        choice.rung.check_factor(problem.a.dtype)?;
        let mut planner = Planner::new(card, workspace);
        planner.regions.push(region_of_c(problem));
        planner.regions.extend(problem.epilogue.regions());
        match problem.work() {
            Work::Nothing => {}
            Work::ScaleC if problem.has_structure() => planner.place(problem, None, false)?,
            Work::ScaleC => planner.scale(problem, false)?,
            Work::Multiply => {
                let inputs = [Region::input(c"A", &problem.a), Region::input(c"B", &problem.b)];
                planner.regions.extend(inputs);
                if problem.is_lowered_for(choice.rung) {
                    planner.lowered(choice, problem)?;
                } else {
                    let problem = planner.with_row_major_c(problem)?;
                    planner.panels(choice, &problem)?;
                }
            }
        }
        Ok(planner.into_plan(choice.rung))
    }
}

impl Planner<'_> {
    pub(super) fn panels(&mut self, choice: Choice, problem: &Gemm) -> Result<()> {
        let (whole, step) =
            (Panel::whole(problem), image_of(choice.rung, self.card)?.geometry.tile_k);
        let mut each = choice.panel.unwrap_or(whole);
        each.batch = each.batch.min(products_at_once(choice, problem)?);
        let mut steps = (problem.sizes().2 as u64).div_ceil(step.into());
        match choice.rung.family.convention {
            // It goes through its panels itself, since they have parts in common.
            Convention::SplitParts(_) | Convention::Modular => {
                each = Panel { batch: each.batch, ..whole }
            }
            // It has no workspace to save.
            Convention::AnyTiles => (each, steps) = (whole, 1),
            Convention::MatVec(_) => steps = 1,
            _ => {}
        }
        // Stream-k takes the number of pieces as the most.
        if !choice.rung.family.takes_parts() || choice.k_splits == 0 {
            choice.check_k_splits(steps)?;
        }
        let start = self.next_free;
        for panel in each.all(problem) {
            // The stream runs one after another, so each can have the same workspace.
            self.next_free = start;
            self.product(choice, &panel?)?;
        }
        Ok(())
    }

    fn product(&mut self, choice: Choice, problem: &Gemm) -> Result<()> {
        let Choice { rung, k_splits, .. } = choice;
        match rung.family.convention {
            Convention::CpAsyncTiles
            | Convention::AnyTiles
            | Convention::TmaTiles
            | Convention::MixedTiles => self.tiles(rung, problem, k_splits),
            Convention::MatVec(_) => self.gemv(rung, problem),
            Convention::SplitParts(kind) => self.split(choice, kind, problem),
            Convention::Modular => self.modular(choice, problem),
            _ if k_splits > 1 || !problem.is_plain() => {
                self.splits_in_turn(rung, problem, k_splits)
            }
            Convention::Scalars(call) => self.scalars(rung, call, problem),
            Convention::Sgemm => self.sgemm(rung, problem),
            Convention::SgemmTma { persistent, stream_k } => {
                self.sgemm_tma(rung, persistent, stream_k, problem)
            }
            Convention::Hgemm | Convention::HgemmTma { .. } => self.hgemm(rung, problem),
        }
    }

    /// For a rung, which has a launch for each split of the one product. It has no fused epilogue and
    /// takes no pointers, so a product with either comes this way too, even with one split.
    fn splits_in_turn(&mut self, rung: &'static Rung, problem: &Gemm, k_splits: u32) -> Result<()> {
        let ((m, n, k), step) = (problem.sizes(), image_of(rung, self.card)?.geometry.tile_k);
        let length = k.div_ceil(k_splits as usize).next_multiple_of(step as usize);
        let [a, b] = [self.gathered(problem.a)?, self.gathered(problem.b)?];
        let problem = &Gemm { a, b, ..*problem };
        let (partials, after_partials) = (self.partials(problem, k_splits)?, self.next_free);
        for (split, terms) in runs(k, length).enumerate() {
            let extent = partials.extent.batch_range(split..split + 1).part(.., ..n)?;
            let (terms, c) = (problem.block(0..m, 0..n, terms)?, Operand { extent, ..partials });
            self.next_free = after_partials;
            self.product(Choice::new(rung, 1), &terms.sums_into(c))?;
        }
        self.reduce((rung, problem), &partials, k_splits, false)
    }

    /// The tile kernels read C along its rows. One that lies the other way is first copied to D.
    /// Those that take a structure read it as it lies.
    fn with_row_major_c(&mut self, problem: &Gemm) -> Result<Gemm> {
        if !problem.epilogue.has_transposed_c() || problem.has_structure() {
            return Ok(*problem);
        }
        self.scale(problem, true)?;
        Ok(Gemm { epilogue: Epilogue { c: None, ..problem.epilogue }, ..*problem })
    }

    fn scale(&mut self, problem: &Gemm, only_copies: bool) -> Result<()> {
        let is_f32 = problem.c.dtype == Dtype::F32;
        let module = if is_f32 { &compiled::LIBRARY_SCALE_F32 } else { &compiled::LIBRARY_SCALE };
        let image = helper_image(module, self.card)?;
        let (tiles, (m, n, _)) = (tiles(image, &problem.c.extent)?, problem.sizes());
        for run in runs(problem.batch(), (MOST_TILES / u64::from(tiles)) as usize) {
            let run = problem.batch_range(run);
            let c = run.c;
            let params = ScaleParams {
                c: c.into(),
                ld: c.extent.ld as i64,
                epilogue: run.epilogue_without_product(),
                rows: m as i32,
                cols: n as i32,
                only_copies,
            };
            let blocks = tiles * c.extent.batch as u32;
            self.launch(image, &format!("_{}", c.dtype), blocks, Arguments::Scale(params))?;
        }
        Ok(())
    }
}

/// The emulator holds a single product to its triangle.
fn region_of_c(problem: &Gemm) -> Region {
    let part = match problem.structure.fill {
        _ if problem.batch() > 1 || problem.c.extent.has_pointers() => LinePart::Whole,
        Fill::One(Triangle::Lower) => LinePart::BeforeDiagonal,
        Fill::One(Triangle::Upper) => LinePart::AfterDiagonal,
        Fill::All | Fill::Mirrored => LinePart::Whole,
    };
    Region { part, ..Region::output(c"C", &problem.c) }
}

/// Most rungs take the products of a batch one after another, and every other kernel all together.
fn products_at_once(Choice { rung, k_splits, .. }: Choice, problem: &Gemm) -> Result<usize> {
    let (batch, most) = (problem.batch(), MOST_IN_TURN / k_splits.max(1) as usize);
    if rung.family.takes_batches() {
        return Ok(usize::MAX);
    } else if batch <= most {
        return Ok(1);
    }
    let reason = format!(
        "it is a batch of {batch}, but {} launches each product on its own and takes at most {most}",
        rung.name()
    );
    Err(Error::invalid("c", reason))
}
