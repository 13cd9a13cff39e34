//! The launches of GEMV, SYMV and HEMV.

mod params;
mod problem;
#[cfg(test)]
mod tests;
mod tiling;

use std::ffi::CStr;

pub use params::{Deal, Part, Product};
pub use problem::{MatVec, Uses};
pub use tiling::Tiling;

use super::{
    Arguments, Card, MOST_TILES, Operand, Plan, Planner, Problem, Region, Work, helper_image,
    image_of,
};
use crate::catalog::{self, LaunchStyle, Rung};
use crate::matrix::{Dtype, Strided};
use crate::module::{Image, compiled};
use crate::{Error, Result};

impl Uses {
    fn are_those_of(self, kernel: &Rung) -> bool {
        match self {
            Self::Dots => kernel.launch == LaunchStyle::Dots,
            Self::Axpys => kernel.launch == LaunchStyle::Axpys,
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

/// Of a kernel that was named for a product that it cannot do.
pub fn refusal(kernel: Option<&Rung>) -> Error {
    let (name, job) = kernel.map_or(("it", ""), |own| (own.name(), own.launch.job()));
    Error::invalid("a", format!("{name} computes only {job}"))
}

impl Plan {
    /// As [`Plan::new`], for a kernel that [`choose`] gave.
    pub fn level2(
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
        let (image, mut params) = (image_of(kernel, self.card)?, product(problem));
        let ((lines, length), dtype) = (problem.a.extent.lines(), problem.a.dtype);
        if kernel.launch == LaunchStyle::SymvPlain {
            return self.launch_for_outputs(image, &problem.a, params);
        } else if lines == 0 {
            // A device that was dealt none has sums of zero.
            return self.finish(problem, params);
        }

        let tiling = Tiling::new(problem, image.geometry, self.card);
        let blocks = tiling.bands as u64 * tiling.strips as u64;
        if blocks > MOST_TILES {
            return Err(Error::invalid("a", format!("it has more than {MOST_TILES} tiles")));
        }
        let [dots, axpys] = tiling.partial_rows(problem);
        let mut room = |name: &'static CStr, rows: usize, cols: usize| match rows {
            0 => 0,
            _ => self.reserve::<u8>(name, rows as u64, cols as u64 * dtype.of_sums().bytes()),
        };
        params.dots = room(c"the bytes of the dots' partial sums", dots, lines);
        params.axpys = room(c"the bytes of the axpys' partial sums", axpys, length);
        [params.team, params.band_lines, params.wave] =
            [tiling.team, tiling.band_lines, tiling.wave].map(|x| x as u32);
        [params.strip_length, params.strips, params.shift] =
            [tiling.strip_length, tiling.strips, tiling.shift].map(|x| x as u32);
        self.launch(image, &format!("_{dtype}"), blocks as u32, Arguments::Level2(params))?;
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
        let blocks = params.outputs.div_ceil(image.geometry.tile_m);
        self.launch(image, &format!("_{}", typed.dtype), blocks, Arguments::Level2(params))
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
    Product {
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
