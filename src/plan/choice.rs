//! Picks the kernel, the slices of k and the panels that the cost model expects to be fastest, among
//! those whose workspace is within a budget.

use super::level2::{self, MatVec};
use super::panels::{self, Panel};
use super::slices::MOST_TERMS;
use super::{Card, Estimate, MOST_IN_TURN, Plan, Problem, Work, image_of};
use crate::catalog::{self, Precision, Rung};
use crate::matrix::Dtype;
use crate::{Error, Result};

/// Up to this k, any order of a sum is about as accurate as GEMV's, and the tile kernels get through
/// a batch of such products faster.
const SHORT_SUM: usize = 32;

/// Up to this k, what tensor cores lose of a sum is a small part of its rounding to f16. For bf16 that
/// holds at any k.
const HIDDEN_BY_F16: usize = 4096;

/// A narrower panel than the widest that fits may leave fewer SMs idle in its last wave.
const WIDTHS_TRIED: usize = 4;

/// What the caller has settled.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// None leaves the choice to the planner.
    pub rung: Option<&'static Rung>,
    /// The lowest that the planner may choose.
    pub precision: Precision,
    /// The most bytes of workspace.
    pub budget: u64,
}

/// How a product is computed.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub rung: &'static Rung,
    /// Into which k is cut.
    pub slices: u32,
    /// None if it goes as a whole.
    pub panel: Option<Panel>,
}

impl Choice {
    pub fn new(settings: Settings, problem: &Problem, card: &Card) -> Result<Self> {
        let Settings { rung, precision, budget } = settings;
        let fitting = Fitting { problem, card, budget };
        // If no kernel can run, the plan of this portable one says why.
        let any = Self::uncut(rung.unwrap_or_else(|| catalog::smallest_tile(problem.a.dtype)));
        any.rung.insist_on_type(problem.a.dtype)?;
        let found = match rung {
            _ if problem.work() != Work::Multiply => Some(any),
            None => {
                fitting.fastest(&kernels(precision, problem, card, budget)).map(Estimate::choice)
            }
            Some(kernel) if kernel.launch.takes_batches() => {
                fitting.fastest(&[kernel]).map(Estimate::choice)
            }
            Some(rung) => fitting.with_all_of_k(rung)?,
        };
        found.ok_or_else(|| match Plan::new(any, problem, card, 0) {
            Err(refusal @ (Error::InvalidArgument { .. } | Error::Unsupported { .. })) => refusal,
            _ => over_budget(any.rung, budget),
        })
    }

    /// None for a rung that the planner never chooses.
    pub fn estimate(self, problem: &Problem, card: &Card) -> Option<Estimate> {
        match self.panel {
            Some(panel) => Estimate::in_panels(self.rung, problem, card, (self.slices, panel)),
            None => Estimate::sliced(self.rung, problem, card, self.slices),
        }
    }

    pub fn uncut(rung: &'static Rung) -> Self {
        Self { rung, slices: 1, panel: None }
    }
}

/// Of a kernel that was named.
pub fn over_budget(kernel: &Rung, budget: u64) -> Error {
    let reason = format!(
        "{} needs more than {budget} bytes for this product. Give it a larger workspace or budget, \
         or leave the choice of kernel to the library",
        kernel.name()
    );
    Error::invalid("workspace", reason)
}

/// Each kernel that the planner may choose, at its fastest within the budget.
#[cfg(any(test, feature = "cli"))]
pub fn estimates(
    precision: Precision,
    problem: &Problem,
    card: &Card,
    budget: u64,
) -> Vec<Estimate> {
    let (fitting, all) =
        (Fitting { problem, card, budget }, kernels(precision, problem, card, budget));
    all.into_iter().filter_map(|kernel| fitting.fastest(&[kernel])).collect()
}

/// Those that may run the problem at this precision. With one row or one column that is a GEMV. A
/// batch of them may go to the others only where that is as accurate.
fn kernels(
    precision: Precision,
    problem: &Problem,
    card: &Card,
    budget: u64,
) -> Vec<&'static Rung> {
    let (dtype, (_, _, k)) = (problem.a.dtype, problem.sizes());
    let is_batch = problem.batch() > 1;
    let as_gemv = level2::choose(None, MatVec::within(problem));
    let gemv = as_gemv.filter(|_| !is_batch || k > SHORT_SUM).map(|(gemv, way)| {
        let fits = Fitting { problem, card, budget }.fastest(&[gemv]).is_some();
        if fits { gemv } else { level2::plain(&way).unwrap_or(gemv) }
    });
    let rounding_hides_order = match problem.c.dtype {
        Dtype::Bf16 => true,
        Dtype::F16 => k <= HIDDEN_BY_F16,
        Dtype::F32 | Dtype::F64 | Dtype::C32 | Dtype::C64 => false,
    };
    if let Some(gemv) = gemv.filter(|_| !(is_batch && rounding_hides_order)) {
        return vec![gemv];
    }
    // A ladder's top rung, or where the card cannot run that its best portable one.
    let top = catalog::tops(dtype).find(|rung| card.usable_image(rung.module).is_some());
    let tiles = catalog::tile_kernels().filter(|kernel| {
        kernel.dtypes().contains(&dtype) && (k > MOST_TERMS || !kernel.has_totals())
    });
    gemv.into_iter()
        .chain(top)
        .chain(tiles)
        .chain(catalog::contender_at(precision, dtype))
        .collect()
}

/// The search for what fits.
struct Fitting<'a> {
    problem: &'a Problem,
    card: &'a Card,
    budget: u64,
}

impl Fitting<'_> {
    fn fastest(&self, kernels: &[&'static Rung]) -> Option<Estimate> {
        let &Self { problem, card, .. } = self;
        let wholes = kernels.iter().flat_map(|kernel| Estimate::all(kernel, problem, card));
        let wholes = by_speed(wholes.collect());
        let fitting = wholes.iter().position(|own| self.fits(own.choice(), problem));
        let mut best = fitting.map(|index| wholes[index]);

        // Panels only add to a kernel's time, so none but those that would be faster whole can win.
        for (index, whole) in wholes.iter().enumerate() {
            let beats_best =
                |own: &Estimate| best.is_none_or(|best| own.seconds() < best.seconds());
            if !beats_best(whole) {
                break;
            } else if !wholes[..index].iter().any(|own| std::ptr::eq(own.rung, whole.rung)) {
                let all = self.in_panels(whole.rung).into_iter().take_while(beats_best);
                best = { all }.find(|own| self.fits(own.choice(), problem)).or(best);
            }
        }
        best
    }

    /// From the fastest on. Some may not fit.
    fn in_panels(&self, rung: &'static Rung) -> Vec<Estimate> {
        let &Self { problem, card, .. } = self;
        let slices_for = |problem: &Problem| Estimate::all(rung, problem, card).into_iter();
        let Some(fewest) = slices_for(problem).next() else { return Vec::new() };
        let mut all = Vec::new();
        for panel in self.panels(fewest.choice()) {
            let choices = panel.first(problem).into_iter().flat_map(|first| slices_for(&first));
            let choices = choices.map(|own| Choice { panel: Some(panel), ..own.choice() });
            let fitting = choices.filter(|&own| self.first_panel_fits(own));
            all.extend(fitting.filter_map(|own| own.estimate(problem, card)));
        }
        by_speed(all)
    }

    /// For a rung that was named, whose sums run through all of k as its lesson has it.
    fn with_all_of_k(&self, rung: &'static Rung) -> Result<Option<Choice>> {
        let (&Self { problem, card, budget }, whole) = (self, Choice::uncut(rung));
        match Plan::new(whole, problem, card, 0) {
            Ok(plan) if plan.workspace_bytes <= budget => return Ok(Some(whole)),
            Ok(_) | Err(Error::OutOfMemory { .. }) => {}
            Err(refusal) => return Err(refusal),
        }
        let cost = |panel: Panel| {
            let choice = Choice { panel: Some(panel), ..whole };
            let estimate = choice.estimate(problem, card);
            (estimate.map_or(panel.count(problem) as f64, |own| own.seconds()), choice)
        };
        let mut all: Vec<_> = self.panels(whole).into_iter().map(cost).collect();
        all.sort_by(|x, y| x.0.total_cmp(&y.0));
        Ok(all.into_iter().map(|own| own.1).find(|&own| self.fits(own, problem)))
    }

    /// The largest of each proportion whose first fits: runs of whole products, or else blocks of one.
    fn panels(&self, choice: Choice) -> Vec<Panel> {
        let (whole, launch) = (Panel::whole(self.problem), choice.rung.launch);
        let Ok(image) = image_of(choice.rung, self.card) else { return Vec::new() };
        let largest = |side: usize, unit: u32, panel_of: &dyn Fn(usize) -> Panel| {
            let all: Vec<_> =
                panels::sizes(side, unit as usize).into_iter().map(panel_of).collect();
            let fits = |panel| self.first_panel_fits(Choice { panel: Some(panel), ..choice });
            let too_large = all.partition_point(|&panel| !fits(panel));
            all.into_iter().skip(too_large).take(WIDTHS_TRIED).collect::<Vec<_>>()
        };
        let mut found = Vec::new();
        if launch.takes_batches() {
            found = largest(whole.members, 1, &|members| Panel { members, ..whole });
        }
        if found.is_empty() && !launch.is_level2() {
            let geometry = image.geometry;
            for rows in panels::sizes(whole.rows, (geometry.tile_m * geometry.cluster) as usize) {
                found.extend(largest(whole.cols, geometry.tile_n, &|cols| Panel {
                    members: 1,
                    rows,
                    cols,
                }));
            }
        }
        let each = if launch.takes_batches() { 1 } else { u64::from(choice.slices) };
        found.retain(|panel| panel.count(self.problem) <= MOST_IN_TURN as u64 / each);
        found
    }

    /// A quick test that most often settles it. A later panel may be aligned worse, or cut more tiles.
    fn first_panel_fits(&self, choice: Choice) -> bool {
        let first = choice.panel.map_or(Ok(*self.problem), |panel| panel.first(self.problem));
        first.is_ok_and(|first| self.fits(choice, &first))
    }

    fn fits(&self, choice: Choice, problem: &Problem) -> bool {
        Plan::new(choice, problem, self.card, 0)
            .is_ok_and(|plan| plan.workspace_bytes <= self.budget)
    }
}

fn by_speed(mut all: Vec<Estimate>) -> Vec<Estimate> {
    // The bits of a positive float are in its order.
    all.sort_by_cached_key(|own| own.seconds().to_bits());
    all
}
