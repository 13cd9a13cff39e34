//! The launches of GEMV, SYMV and HEMV.

use std::ffi::CStr;

use super::kernels::{kernel_for, kernel_within, refusal, way_for};
use super::problem::{MatVec, Uses};
use super::tiling::Tiling;
use crate::backend::{Arguments, Card, Region};
use crate::catalog::Rung;
use crate::matrix::{Dtype, Operand, Strided};
use crate::module::{Image, compiled};
use crate::params::{
    BlockCyclic, Divisor, EpilogueInput, LinePart, MatVecBatch, MatVecParams, Matrices,
    StridedVector,
};
use crate::plan::builder::{MOST_TILES, Plan, Planner, helper_image};
use crate::plan::choice::{Choice, Settings};
use crate::plan::gemm::{Work, runs};
use crate::{Error, Result};

/// As `Problem::choose`.
pub fn choose(settings: Settings, problem: &MatVec, card: &Card) -> Result<Choice> {
    let Settings { rung: named, budget, .. } = settings;
    let fits = |kernel| {
        Ok(Plan::of_mat_vec(Choice::new(kernel, 1), problem, card, 0)?.workspace_bytes <= budget)
    };
    // One whose plan is refused is kept, so that the refusal is told.
    let within = || kernel_within(problem.ways(), |kernel| fits(kernel).unwrap_or(true));
    let choice = Choice::new(kernel_for(named.or_else(within), problem)?, 1);
    let fits: Result<bool> = fits(choice.rung);
    fits?.then_some(choice).ok_or_else(|| choice.over_budget(budget))
}

impl Plan {
    /// As `Problem::plan`.
    pub fn of_mat_vec(
        choice: Choice,
        problem: &MatVec,
        card: &Card,
        workspace: u64,
    ) -> Result<Self> {
        let kernel = choice.rung;
        let problem = &way_for(kernel, problem.ways()).ok_or_else(|| refusal(Some(kernel)))?;
        kernel.check_dtype(problem.a.dtype)?;
        choice.check_k_splits(1)?;
        let mut planner = Planner::new(card, workspace);
        planner.regions.push(Region::output(c"y", &problem.y.column));
        planner.regions.extend(problem.epilogue.regions());
        match problem.work() {
            Work::Nothing => {}
            Work::ScaleC => planner.finish(problem, params_of(problem))?,
            Work::Multiply => {
                // x comes first, since it may lie in the other triangle.
                planner
                    .regions
                    .extend([Region::input(c"x", &problem.x.column), region_of_a(problem)]);
                planner.level2(kernel, problem)?;
            }
        }
        Ok(planner.into_plan(kernel))
    }

    /// Copies x to `dense`, from its first element on, for the devices that will run `kernel`.
    pub fn gathering(
        kernel: &'static Rung,
        problem: &MatVec,
        dense: Operand,
        card: &Card,
    ) -> Result<Self> {
        let x = problem.x;
        let (mut planner, image) =
            (Planner::new(card, 0), helper_image(&compiled::LEVEL2_GATHER, card)?);
        planner
            .regions
            .extend([Region::input(c"x", &x.column), Region::output(c"its copy", &dense)]);
        let copying = MatVec { y: Strided::forwards(dense), ..*problem };
        planner.launch_for_outputs(image, &copying, params_of(&copying))?;
        Ok(planner.into_plan(kernel))
    }

    /// Ends a problem whose devices have each left a dense row of `sums`.
    pub fn summing(
        kernel: &'static Rung,
        problem: &MatVec,
        sums: Operand,
        card: &Card,
    ) -> Result<Self> {
        let mut planner = Planner::new(card, 0);
        planner.regions.extend([
            Region::input(c"the devices' sums", &sums),
            Region::output(c"y", &problem.y.column),
        ]);
        let (lines, length) = (sums.extent.rows as i32, sums.extent.cols as i32);
        let (axpys, part, distribution) = (sums.address(), LinePart::Whole, BlockCyclic::whole());
        let params = MatVecParams {
            axpys,
            lines,
            length,
            band_lines: 1,
            part,
            distribution,
            ..params_of(problem)
        };
        planner.finish(problem, params)?;
        Ok(planner.into_plan(kernel))
    }
}

impl Planner<'_> {
    pub fn level2(&mut self, kernel: &'static Rung, problem: &MatVec) -> Result<()> {
        let (image, tiling) = Tiling::with_image(kernel, problem, self.card)?;
        if problem.a.extent.lines().0 == 0 {
            // A device that has no lines has sums of zero.
            return self.finish(problem, params_of(problem));
        }
        let tiles = tiling.bands as u64 * tiling.strips as u64;
        if tiles > MOST_TILES {
            return Err(Error::invalid("a", format!("it has more than {MOST_TILES} tiles")));
        }
        // No launch has more blocks for a product than it has tiles or outputs.
        let at_once = (MOST_TILES / tiles.max(problem.outputs() as u64)).max(1);
        let start = self.next_free;
        for run in runs(problem.batch(), at_once as usize) {
            let run = problem.batch_range(run);
            self.next_free = start;
            match kernel.family.is_plain() {
                true => self.launch_for_outputs(image, &run, params_of(&run))?,
                false => self.tiled(image, &run, tiling)?,
            }
        }
        Ok(())
    }

    fn tiled(&mut self, image: &'static Image, problem: &MatVec, tiling: Tiling) -> Result<()> {
        let ((lines, length), dtype) = (problem.a.extent.lines(), problem.a.dtype);
        let ([dots, axpys], mut params) = (tiling.partial_rows(problem), params_of(problem));
        let size = dtype.accumulator().bytes();
        let mut reserve = |name: &'static CStr, rows: usize, cols: usize| match rows {
            0 => 0,
            _ => self.reserve::<u8>(name, (problem.batch() * rows) as u64, cols as u64 * size),
        };
        // A GEMV has only one of the two kinds.
        params.batch.partials = ((dots * lines + axpys * length) as u64 * size) as i64;
        params.dots = reserve(c"the bytes of the dots' partial sums", dots, lines);
        params.axpys = reserve(c"the bytes of the axpys' partial sums", axpys, length);
        [params.team, params.band_lines] = [tiling.team, tiling.band_lines].map(|x| x as i32);
        [params.strip_length, params.strips, params.shift] =
            [tiling.strip_length, tiling.strips, tiling.shift].map(|x| x as i32);
        params.wave = tiling.wave as u32;
        self.launch_for_each(image, &problem.a, (tiling.bands * tiling.strips) as u32, params)?;
        if dots + axpys > 0 { self.finish(problem, params) } else { Ok(()) }
    }

    fn finish(&mut self, problem: &MatVec, params: MatVecParams) -> Result<()> {
        self.launch_for_outputs(helper_image(&compiled::LEVEL2_FINISH, self.card)?, problem, params)
    }

    /// Of a kernel whose blocks each take `tile_m` elements of y.
    fn launch_for_outputs(
        &mut self,
        image: &'static Image,
        problem: &MatVec,
        params: MatVecParams,
    ) -> Result<()> {
        self.launch_for_each(image, &problem.a, problem.blocks_for_outputs(image.geometry), params)
    }

    /// With this many blocks for each product. `typed` has their type and their count.
    fn launch_for_each(
        &mut self,
        image: &'static Image,
        typed: &Operand,
        blocks: u32,
        mut params: MatVecParams,
    ) -> Result<()> {
        params.batch.blocks = Divisor::new(blocks);
        let all = blocks * typed.extent.batch as u32;
        self.launch(image, &format!("_{}", typed.dtype), all, Arguments::MatVec(params))
    }
}

fn region_of_a(&MatVec { a, uses, conjugates, distribution, .. }: &MatVec) -> Region {
    let (whole, is_complex) = (Region::input(c"A", &a), matches!(a.dtype, Dtype::C32 | Dtype::C64));
    match uses {
        // One device's lines have their diagonal elsewhere.
        Uses::Both(part) if distribution.devices == 1 => {
            Region { part, has_real_diagonal: is_complex && conjugates != [false; 2], ..whole }
        }
        _ => whole,
    }
}

/// With no tiles and no partial sums. The casts lose nothing: `Extent` has checked the sides.
fn params_of(problem: &MatVec) -> MatVecParams {
    let &MatVec { alpha, a, x, beta, y, epilogue, uses, conjugates, distribution, .. } = problem;
    let (lines, length) = a.extent.lines();
    let (of_x, of_y) = (StridedVector::from(x), StridedVector::from(y));
    let from = |vector: Strided<Operand>, data| Matrices { data, ..vector.column.into() };
    let column_of_y =
        EpilogueInput { matrices: from(y, of_y.first), down: of_y.increment, across: 0 };
    MatVecParams {
        batch: MatVecBatch {
            a: a.into(),
            x: from(x, of_x.first),
            y: from(y, of_y.first),
            ..MatVecBatch::default()
        },
        takes_dots: uses == Uses::Dots,
        epilogue: epilogue.params(alpha, beta, (column_of_y, y.column.dtype)),
        a: a.address(),
        ld: a.extent.ld as i64,
        x: of_x,
        y: of_y,
        lines: lines as i32,
        length: length as i32,
        outputs: problem.outputs() as i32,
        part: if let Uses::Both(part) = uses { part } else { LinePart::Whole },
        distribution,
        conjugates_dots: conjugates[0],
        conjugates_axpys: conjugates[1],
        y_is_accumulator: y.column.dtype == a.dtype.accumulator(),
        ..MatVecParams::default()
    }
}
