//! Picks the kernel, the split of k and the panels that the cost model expects to be fastest, among
//! those whose workspace is within a budget.

use super::builder::{MOST_IN_TURN, Plan, image_of};
use super::choice::{Choice, Settings};
use super::cost::Estimate;
use super::gemm::{Gemm, Work};
use super::level2::{self, MatVec};
use super::panels::{self, Panel};
use super::split_k::{LONGEST_SPLIT_PRECISION_K, MOST_TERMS};
use crate::backend::Card;
use crate::catalog::{self, Convention, Precision, Rung};
use crate::matrix::Dtype;
use crate::module::compiled;
use crate::{Error, Result};

/// Up to this k, any order of a sum is about as accurate as GEMV's, and the tile kernels get through
/// a batch of such products faster.
const SHORT_SUM: usize = 32;

/// Up to this k, what tensor cores lose of a sum is a small part of its rounding to f16. For bf16 that
/// holds at any k.
const HIDDEN_BY_F16: usize = 4096;

/// A narrower panel than the widest that fits may leave fewer SMs idle in its last wave.
const WIDTHS_TRIED: usize = 4;

pub fn choose(settings: Settings, problem: &Gemm, card: &Card) -> Result<Choice> {
    let Settings { rung, precision, budget } = settings;
    let search = Search { problem, card, budget };
    // If no kernel can run, the plan of this portable one says why.
    let any = Choice::new(rung.unwrap_or_else(|| smallest_tile(problem)), 1);
    any.rung.check_factor(problem.a.dtype)?;
    let found = match rung {
        _ if problem.work() != Work::Multiply => Some(any),
        None => search.fastest(&kernels(precision, problem, card, budget)).map(Estimate::choice),
        Some(kernel)
            if kernel.family.is_tile_kernel()
                || (kernel.family.takes_parts() && terms(problem) <= LONGEST_SPLIT_PRECISION_K)
                || kernel.family.convention == Convention::Modular
                || kernel.family.mat_vec_kind().is_some() =>
        {
            search.fastest(&[kernel]).map(Estimate::choice)
        }
        Some(rung) => search.with_all_of_k(rung)?,
    };
    found.map(|choice| search.with_fewest_passes(choice)).ok_or_else(|| {
        match Plan::of_gemm(any, problem, card, 0) {
            Err(refusal @ (Error::InvalidArgument { .. } | Error::Unsupported { .. })) => refusal,
            _ => any.over_budget(budget),
        }
    })
}

/// It runs on every card, with no workspace.
fn smallest_tile(problem: &Gemm) -> &'static Rung {
    match problem.has_structure() {
        true => catalog::of_module(&compiled::LIBRARY_ANY_32X64),
        false => catalog::smallest_tile(problem.a.dtype),
    }
}

/// Each kernel that the planner may choose, at its fastest within the budget.
#[cfg(any(test, feature = "cli"))]
pub fn estimates(precision: Precision, problem: &Gemm, card: &Card, budget: u64) -> Vec<Estimate> {
    let (search, all) =
        (Search { problem, card, budget }, kernels(precision, problem, card, budget));
    all.into_iter().filter_map(|kernel| search.fastest(&[kernel])).collect()
}

/// Those that may run the problem at this precision. With one row or one column that is a GEMV. A
/// batch of them may go to the others only where that is as accurate.
fn kernels(precision: Precision, problem: &Gemm, card: &Card, budget: u64) -> Vec<&'static Rung> {
    let (dtype, k) = (problem.a.dtype.part(), terms(problem));
    let is_batch = problem.batch() > 1;
    let fits = |gemv| Search { problem, card, budget }.fastest(&[gemv]).is_some();
    let may_be_gemv = !is_batch || k > SHORT_SUM;
    let gemv = may_be_gemv.then(|| level2::kernel_within(MatVec::within(problem), fits)).flatten();
    // The passes for a structure need workspace even beside the plain kernel.
    let gemv = gemv.filter(|&gemv| !problem.has_structure() || fits(gemv));
    let rounding_hides_order = match problem.c.dtype {
        Dtype::Bf16 => true,
        Dtype::F16 => k <= HIDDEN_BY_F16,
        Dtype::F32 | Dtype::F64 | Dtype::C32 | Dtype::C64 => false,
    };
    if let Some(gemv) = gemv.filter(|_| !(is_batch && rounding_hides_order)) {
        return vec![gemv];
    }
    // Hopper's kernel for large products, or where the card cannot run that the best portable one.
    let top = catalog::tops(dtype).find(|rung| card.usable_image(rung.module).is_some());
    let contender = catalog::contender_at(precision, dtype);
    let tiles = catalog::tile_kernels().filter(|kernel| {
        kernel.dtypes().contains(&dtype)
            && [Precision::Ieee, precision].contains(&kernel.precision())
            && (problem.has_structure() || kernel.family.convention != Convention::AnyTiles)
            && (k > MOST_TERMS || !kernel.has_totals())
            && top.iter().chain(&contender).all(|other| !std::ptr::eq(*other, *kernel))
    });
    gemv.into_iter().chain(top).chain(tiles).chain(contender).collect()
}

/// Of each real sum.
fn terms(problem: &Gemm) -> usize {
    problem.sizes().2 * problem.a.dtype.parts()
}

/// The search for what fits.
struct Search<'a> {
    problem: &'a Gemm,
    card: &'a Card,
    budget: u64,
}

impl Search<'_> {
    fn fastest(&self, kernels: &[&'static Rung]) -> Option<Estimate> {
        let &Self { problem, card, .. } = self;
        let wholes = kernels.iter().flat_map(|kernel| Estimate::all(kernel, problem, card));
        let wholes = by_speed(wholes.collect());
        let fitting = wholes.iter().position(|estimate| self.fits(estimate.choice(), problem));
        let mut best = fitting.map(|index| wholes[index]);

        // Panels only add to a kernel's time, so none but those that would be faster whole can win.
        for (index, whole) in wholes.iter().enumerate() {
            let beats_best =
                |estimate: &Estimate| best.is_none_or(|best| estimate.seconds() < best.seconds());
            if !beats_best(whole) {
                break;
            }
            let is_tried =
                wholes[..index].iter().any(|earlier| std::ptr::eq(earlier.rung, whole.rung));
            if !is_tried {
                let all = self.in_panels(whole.rung).into_iter().take_while(beats_best);
                best = { all }.find(|estimate| self.fits(estimate.choice(), problem)).or(best);
            }
        }
        best
    }

    /// The largest panel may leave room to spare.
    fn with_fewest_passes(&self, choice: Choice) -> Choice {
        if choice.panel.is_none()
            || !choice.rung.family.takes_parts()
            || self.problem.has_structure()
        {
            return choice;
        }
        let mut fewer = (1..choice.tf32_passes).map(|tf32_passes| Choice { tf32_passes, ..choice });
        fewer.find(|&choice| self.fits(choice, self.problem)).unwrap_or(choice)
    }

    /// From the fastest on. Some may not fit.
    fn in_panels(&self, rung: &'static Rung) -> Vec<Estimate> {
        let &Self { problem, card, .. } = self;
        let splits_for = |problem: &Gemm| Estimate::all(rung, problem, card).into_iter();
        let Some(fewest) = splits_for(problem).next() else { return Vec::new() };
        let mut all = Vec::new();
        for panel in self.panels(fewest.choice()) {
            let choices = panel.first(problem).into_iter().flat_map(|first| splits_for(&first));
            let choices =
                choices.map(|estimate| Choice { panel: Some(panel), ..estimate.choice() });
            let fitting = choices.filter(|&choice| self.first_panel_fits(choice));
            all.extend(fitting.filter_map(|choice| Estimate::of(choice, problem, card)));
        }
        by_speed(all)
    }

    /// For a rung that was named, whose sums run through all of k as its lesson has it.
    fn with_all_of_k(&self, rung: &'static Rung) -> Result<Option<Choice>> {
        let (&Self { problem, card, budget }, whole) = (self, Choice::new(rung, 1));
        match Plan::of_gemm(whole, problem, card, 0) {
            Ok(plan) if plan.workspace_bytes <= budget => return Ok(Some(whole)),
            Ok(_) | Err(Error::OutOfMemory { .. }) => {}
            Err(refusal) => return Err(refusal),
        }
        let cost = |panel: Panel| {
            let choice = Choice { panel: Some(panel), ..whole };
            let estimate = Estimate::of(choice, problem, card);
            (estimate.map_or(panel.count(problem) as f64, |estimate| estimate.seconds()), choice)
        };
        let mut all: Vec<_> = self.panels(whole).into_iter().map(cost).collect();
        all.sort_by(|x, y| x.0.total_cmp(&y.0));
        Ok(all.into_iter().map(|(_, choice)| choice).find(|&choice| self.fits(choice, problem)))
    }

    /// The largest of each proportion whose first fits: runs of whole products, or else blocks of one.
    fn panels(&self, choice: Choice) -> Vec<Panel> {
        let (whole, family) = (Panel::whole(self.problem), choice.rung.family);
        let Ok(image) = image_of(choice.rung, self.card) else { return Vec::new() };
        let largest = |side: usize, unit: u32, panel_of: &dyn Fn(usize) -> Panel| {
            let all: Vec<_> =
                panels::sizes(side, unit as usize).into_iter().map(panel_of).collect();
            let fits = |panel| self.first_panel_fits(Choice { panel: Some(panel), ..choice });
            let too_large = all.partition_point(|&panel| !fits(panel));
            all.into_iter().skip(too_large).take(WIDTHS_TRIED).collect::<Vec<_>>()
        };
        let mut found = Vec::new();
        if family.takes_batches() || self.problem.has_structure() {
            found = largest(whole.batch, 1, &|batch| Panel { batch, ..whole });
        }
        let geometry = image.geometry;
        if found.is_empty() && self.problem.structure.is_triangular() {
            let unit = geometry.tile_m * geometry.cluster;
            found = largest(whole.rows, unit, &|side| Panel { batch: 1, rows: side, cols: side });
        } else if found.is_empty() && family.mat_vec_kind().is_none() {
            for rows in panels::sizes(whole.rows, (geometry.tile_m * geometry.cluster) as usize) {
                found.extend(largest(whole.cols, geometry.tile_n, &|cols| Panel {
                    batch: 1,
                    rows,
                    cols,
                }));
            }
        }
        let each = if family.takes_batches() { 1 } else { u64::from(choice.k_splits) };
        found.retain(|panel| panel.count(self.problem) <= MOST_IN_TURN as u64 / each);
        found
    }

    /// A quick test that most often settles it. A later panel may be aligned worse, or cut more tiles.
    fn first_panel_fits(&self, choice: Choice) -> bool {
        let first = choice.panel.map_or(Ok(*self.problem), |panel| panel.first(self.problem));
        first.is_ok_and(|first| self.fits(choice, &first))
    }

    fn fits(&self, choice: Choice, problem: &Gemm) -> bool {
        Plan::of_gemm(choice, problem, self.card, 0)
            .is_ok_and(|plan| plan.workspace_bytes <= self.budget)
    }
}

fn by_speed(mut all: Vec<Estimate>) -> Vec<Estimate> {
    // The bits of a positive float are in its order.
    all.sort_by_cached_key(|estimate| estimate.seconds().to_bits());
    all
}
