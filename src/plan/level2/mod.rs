//! The launches of GEMV, SYMV and HEMV.

mod params;
mod problem;
#[cfg(test)]
mod tests;
mod tiling;

use std::ffi::CStr;

use params::Batch;
pub use params::{Deal, Part, Product};
pub use problem::{MatVec, Uses};
pub use tiling::Tiling;

use super::choice::over_budget;
use super::panels::runs;
use super::params::Divisor;
use super::{
    Arguments, Card, MOST_TILES, Operand, Plan, Planner, Problem, Region, Settings, Work,
    helper_image, image_of,
};
use crate::catalog::{self, LaunchStyle, Rung};
use crate::matrix::{Dtype, Strided};
use crate::module::{Image, compiled};
use crate::{Error, Result};

/// One block of `gemv_axpy_short.cu` takes so many, with no partial sums.
const FEW_LINES: usize = 128;

impl Uses {
    fn are_those_of(self, kernel: &Rung) -> bool {
        match self {
            Self::Dots => matches!(kernel.launch, LaunchStyle::Dots | LaunchStyle::GemvPlain),
            Self::Axpys => matches!(kernel.launch, LaunchStyle::Axpys | LaunchStyle::GemvPlain),
            Self::Both(_) => matches!(kernel.launch, LaunchStyle::Symv | LaunchStyle::SymvPlain),
        }
    }
}

/// Of several ways to take one product, that with the longest lines which the kernel can do, and the
/// kernel. With none named, it is the last in the catalog that can.
pub fn choose(
    named: Option<&'static Rung>,
    ways: impl Iterator<Item = MatVec>,
) -> Option<(&'static Rung, MatVec)> {
    let with_kernel = |way: MatVec| {
        let can = |kernel: &&Rung| way.uses.are_those_of(kernel);
        Some((
            named.map_or_else(|| catalog::level2().rfind(can), |own| Some(own).filter(can))?,
            way,
        ))
    };
    ways.filter_map(with_kernel).max_by_key(|(_, way)| way.a.extent.lines().1)
}

/// The kernel that does it with no workspace. None for one device's share.
pub fn plain(problem: &MatVec) -> Option<&'static Rung> {
    let can = |kernel: &&Rung| kernel.launch.is_plain_level2() && problem.uses.are_those_of(kernel);
    catalog::level2().find(can).filter(|_| problem.deal.devices == 1)
}

/// A batch of axpys has a build with smaller blocks, for few lines or where one such block takes a
/// whole matrix.
pub fn image_for(kernel: &Rung, problem: &MatVec, card: &Card) -> Result<&'static Image> {
    if kernel.launch == LaunchStyle::Axpys && problem.batch() > 1 {
        let short = helper_image(&compiled::LEVEL2_GEMV_AXPY_SHORT, card)?;
        let Tiling { bands, strips, .. } = Tiling::new(problem, short.geometry, card);
        if problem.a.extent.lines().0 <= FEW_LINES || (bands, strips) == (1, 1) {
            return Ok(short);
        }
    }
    image_of(kernel, card)
}

/// Of a kernel that was named for a product that it cannot do.
pub fn refusal(kernel: Option<&Rung>) -> Error {
    let (name, job) = kernel.map_or(("it", ""), |own| (own.name(), own.launch.job()));
    Error::invalid("a", format!("{name} computes only {job}"))
}

impl Plan {
    /// The plan of a kernel that [`choose`] gave, and that kernel. If it is over the budget and was
    /// not named, the plain one takes its place.
    pub fn level2_within(
        Settings { rung: named, budget, .. }: Settings,
        (kernel, problem): (&'static Rung, &MatVec),
        card: &Card,
        workspace: u64,
    ) -> Result<(&'static Rung, Self)> {
        let plan = Self::level2(kernel, problem, card, workspace)?;
        if plan.workspace_bytes <= budget {
            return Ok((kernel, plan));
        }
        let plain = plain(problem).filter(|_| named.is_none());
        let plain = plain.ok_or_else(|| over_budget(kernel, budget))?;
        Ok((plain, Self::level2(plain, problem, card, workspace)?))
    }

    /// As [`Plan::new`].
    fn level2(
        kernel: &'static Rung,
        problem: &MatVec,
        card: &Card,
        workspace: u64,
    ) -> Result<Self> {
        kernel.insist_on_type(problem.a.dtype)?;
        let mut planner = Planner::new(card, workspace);
        planner.regions.push(Region::output(c"y", &problem.y.column));
        match problem.work() {
            Work::Nothing => {}
            Work::ScaleC => planner.finish(problem, product(problem))?,
            Work::Multiply => {
                // x comes first, since it may lie in the other triangle.
                planner
                    .regions
                    .extend([Region::input(c"x", &problem.x.column), region_of_a(problem)]);
                planner.level2(kernel, problem)?;
            }
        }
        Ok(planner.into_plan())
    }

    /// Copies x to `dense`, from its first element on.
    pub fn gathering(x: Strided<Operand>, dense: Operand, card: &Card) -> Result<Self> {
        let (mut planner, image) =
            (Planner::new(card, 0), helper_image(&compiled::LEVEL2_GATHER, card)?);
        planner
            .regions
            .extend([Region::input(c"x", &x.column), Region::output(c"its copy", &dense)]);
        let (y, outputs) = (Strided::forwards(dense), dense.extent.rows as u32);
        let params = Product { x: x.into(), y: y.into(), outputs, ..Product::default() };
        planner.launch_for_outputs(image, &dense, params)?;
        Ok(planner.into_plan())
    }

    /// Ends a problem whose devices have each left a dense row of `sums`.
    pub fn summing(problem: &MatVec, sums: Operand, card: &Card) -> Result<Self> {
        let mut planner = Planner::new(card, 0);
        planner.regions.extend([
            Region::input(c"the devices' sums", &sums),
            Region::output(c"y", &problem.y.column),
        ]);
        let (lines, length) = (sums.extent.rows as u32, sums.extent.cols as u32);
        let (axpys, part, deal) = (sums.address(), Part::Whole, Deal::default());
        let params =
            Product { axpys, lines, length, band_lines: 1, part, deal, ..product(problem) };
        planner.finish(problem, params)?;
        Ok(planner.into_plan())
    }
}

impl Planner<'_> {
    /// For a GEMM with one row or one column.
    pub(super) fn gemv(&mut self, kernel: &'static Rung, problem: &Problem) -> Result<()> {
        let way = choose(Some(kernel), MatVec::within(problem));
        self.level2(kernel, &way.ok_or_else(|| refusal(Some(kernel)))?.1)
    }

    fn level2(&mut self, kernel: &'static Rung, problem: &MatVec) -> Result<()> {
        let image = image_for(kernel, problem, self.card)?;
        if problem.a.extent.lines().0 == 0 {
            // A device that was dealt none has sums of zero.
            return self.finish(problem, product(problem));
        }
        let tiling = (!kernel.launch.is_plain_level2())
            .then(|| Tiling::new(problem, image.geometry, self.card));
        let tiles = tiling.map_or(0, |own| own.bands as u64 * own.strips as u64);
        if tiles > MOST_TILES {
            return Err(Error::invalid("a", format!("it has more than {MOST_TILES} tiles")));
        }
        // No launch has more blocks for a product than it has tiles or outputs.
        let at_once = (MOST_TILES / tiles.max(problem.outputs() as u64)).max(1);
        let start = self.next_free;
        for run in runs(problem.batch(), at_once as usize) {
            let members = problem.members(run);
            self.next_free = start;
            match tiling {
                Some(tiling) => self.tiled(image, &members, tiling)?,
                None => self.launch_for_outputs(image, &members.a, product(&members))?,
            }
        }
        Ok(())
    }

    fn tiled(&mut self, image: &'static Image, problem: &MatVec, tiling: Tiling) -> Result<()> {
        let ((lines, length), dtype) = (problem.a.extent.lines(), problem.a.dtype);
        let ([dots, axpys], mut params) = (tiling.partial_rows(problem), product(problem));
        let size = dtype.of_sums().bytes();
        let mut room = |name: &'static CStr, rows: usize, cols: usize| match rows {
            0 => 0,
            _ => self.reserve::<u8>(name, (problem.batch() * rows) as u64, cols as u64 * size),
        };
        // A GEMV has only one of the two kinds.
        params.batch.partials = (dots * lines + axpys * length) as u64 * size;
        params.dots = room(c"the bytes of the dots' partial sums", dots, lines);
        params.axpys = room(c"the bytes of the axpys' partial sums", axpys, length);
        [params.team, params.band_lines, params.wave] =
            [tiling.team, tiling.band_lines, tiling.wave].map(|x| x as u32);
        [params.strip_length, params.strips, params.shift] =
            [tiling.strip_length, tiling.strips, tiling.shift].map(|x| x as u32);
        self.launch_for_each(image, &problem.a, (tiling.bands * tiling.strips) as u32, params)?;
        if dots + axpys > 0 { self.finish(problem, params) } else { Ok(()) }
    }

    fn finish(&mut self, problem: &MatVec, params: Product) -> Result<()> {
        self.launch_for_outputs(
            helper_image(&compiled::LEVEL2_FINISH, self.card)?,
            &problem.a,
            params,
        )
    }

    /// Of a kernel whose blocks each take `tile_m` elements of y.
    fn launch_for_outputs(
        &mut self,
        image: &'static Image,
        typed: &Operand,
        params: Product,
    ) -> Result<()> {
        self.launch_for_each(image, typed, params.outputs.div_ceil(image.geometry.tile_m), params)
    }

    /// With this many blocks for each product. `typed` has their type and their count.
    fn launch_for_each(
        &mut self,
        image: &'static Image,
        typed: &Operand,
        blocks: u32,
        mut params: Product,
    ) -> Result<()> {
        params.batch.blocks = Divisor::new(blocks);
        let all = blocks * typed.extent.batch as u32;
        self.launch(image, &format!("_{}", typed.dtype), all, Arguments::Level2(params))
    }
}

fn region_of_a(&MatVec { a, uses, conjugates, deal, .. }: &MatVec) -> Region {
    let (whole, is_complex) = (Region::input(c"A", &a), matches!(a.dtype, Dtype::C32 | Dtype::C64));
    match uses {
        // One device's lines have their diagonal elsewhere.
        Uses::Both(part) if deal.devices == 1 => {
            whole.only(part, is_complex && conjugates != [false; 2])
        }
        _ => whole,
    }
}

/// With no tiles and no partial sums. The casts lose nothing: `Extent` has checked the sides.
fn product(problem: &MatVec) -> Product {
    let &MatVec { alpha, a, x, beta, y, uses, conjugates, deal } = problem;
    let (lines, length) = a.extent.lines();
    let [of_a, of_x, of_y] = problem.operands().map(|own| own.footprint().stride);
    Product {
        batch: Batch { a: of_a, x: of_x, y: of_y, ..Batch::default() },
        takes_dots: uses == Uses::Dots,
        alpha,
        beta,
        a: a.address(),
        ld: a.extent.ld as i64,
        x: x.into(),
        y: y.into(),
        lines: lines as u32,
        length: length as u32,
        outputs: problem.outputs() as u32,
        part: if let Uses::Both(part) = uses { part } else { Part::Whole },
        deal,
        conjugates_dots: conjugates[0],
        conjugates_axpys: conjugates[1],
        y_holds_sums: y.column.dtype == a.dtype.of_sums(),
        ..Product::default()
    }
}
