//! A plan that serves a product wherever its matrices lie, so that a call which recurs is planned once.
//!
//! It is made for addresses that no memory has. Their high bits say which operand they are of, and
//! their low bits are aligned as that is. A call then only adds the distance to its own addresses, as
//! a linker relocates a program.

use super::builder::{CACHE_LINE, Plan};
use super::choice::Choice;
use super::gemm::Gemm;
use super::problem::Problem;
use crate::Result;
use crate::backend::{Arguments, Card, Launch, Region, Step, TensorMap, TensorMaps};
use crate::matrix::Operand;

/// A longer plan is not worth its memory, since its product takes far longer than planning it.
const MOST_STEPS: usize = 16;

/// No operand spans so many bits. Those above them number it, from 1 on, so a null stays null.
const SPAN_BITS: u32 = 59;
const WORKSPACE: usize = 8;

pub struct Template {
    pub choice: Choice,
    pub workspace_bytes: u64,
    /// With the product that it is of. Any other is planned anew.
    kept: Option<(Gemm, Plan)>,
}

impl Template {
    pub fn new(choice: Choice, problem: &Problem, card: &Card) -> Result<Self> {
        let Problem::Gemm(gemm) = problem else {
            let workspace_bytes = problem.plan(choice, card, 0)?.workspace_bytes;
            return Ok(Self { choice, workspace_bytes, kept: None });
        };
        let (gemm, _) = Distances::of(gemm, 0);
        let plan = Plan::of_gemm(choice, &gemm, card, start_of(WORKSPACE))?;
        // Those do not tell their pointers from their numbers.
        let has_scalars = |step: &Step| {
            matches!(step, Step::Launch(Launch { arguments: Arguments::Scalars(_), .. }))
        };
        let is_kept = plan.steps.len() <= MOST_STEPS && !plan.steps.iter().any(has_scalars);
        Ok(Self {
            choice,
            workspace_bytes: plan.workspace_bytes,
            kept: is_kept.then_some((gemm, plan)),
        })
    }

    /// What [`Problem::plan`] gives for its choice, on the card that it was made for.
    pub fn plan(&self, problem: &Problem, card: &Card, workspace: u64) -> Result<Plan> {
        if let (Problem::Gemm(gemm), Some((kept, plan))) = (problem, &self.kept) {
            let (gemm, distances) = Distances::of(gemm, workspace);
            // Zeros of either sign are equal, but may give results that differ.
            let scalars = |of: &Gemm| [of.alpha, of.beta].map(|x| [x.re, x.im].map(f64::to_bits));
            if gemm == *kept && scalars(&gemm) == scalars(kept) {
                let mut plan = plan.clone();
                plan.steps.relocate(&distances);
                plan.regions.relocate(&distances);
                plan.guard.relocate(&distances);
                return Ok(plan);
            }
        }
        problem.plan(self.choice, card, workspace)
    }
}

fn start_of(number: usize) -> u64 {
    (number as u64) << SPAN_BITS
}

/// From a template's addresses to a call's, by their high bits.
struct Distances([u64; 1 << (u64::BITS - SPAN_BITS)]);

impl Distances {
    /// Also gives the product at a template's addresses.
    fn of(gemm: &Gemm, workspace: u64) -> (Gemm, Self) {
        let (mut gemm, mut distances) = (*gemm, [0; _]);
        let Gemm { a, b, c, epilogue: x, .. } = &mut gemm;
        let operands: [Option<&mut Operand>; WORKSPACE - 1] = [
            Some(a),
            Some(b),
            Some(c),
            x.bias.as_mut(),
            x.c.as_mut(),
            x.device_alpha.as_mut(),
            x.device_beta.as_mut(),
        ];
        for (number, operand) in (1..).zip(operands) {
            let Some(Operand { base, .. }) = operand else { continue };
            let moved = start_of(number) + *base % CACHE_LINE;
            (distances[number], *base) = (base.wrapping_sub(moved), moved);
        }
        distances[WORKSPACE] =
            workspace.next_multiple_of(CACHE_LINE).wrapping_sub(start_of(WORKSPACE));
        (gemm, Self(distances))
    }
}

/// Moves every address that it holds.
trait Relocate {
    fn relocate(&mut self, _: &Distances) {}
}

// For each of the kernels' parameter structs.
include!(concat!(env!("OUT_DIR"), "/relocations.rs"));

impl Relocate for u64 {
    fn relocate(&mut self, by: &Distances) {
        *self = self.wrapping_add(by.0[(*self >> SPAN_BITS) as usize]);
    }
}

impl<T: Relocate> Relocate for [T] {
    fn relocate(&mut self, by: &Distances) {
        self.iter_mut().for_each(|each| each.relocate(by));
    }
}

impl<T: Relocate> Relocate for Option<T> {
    fn relocate(&mut self, by: &Distances) {
        self.as_mut_slice().relocate(by);
    }
}

macro_rules! relocate {
    ($by:ident: $($each:expr),*) => {{ $($each.relocate($by);)* }};
}

impl Relocate for TensorMap {
    fn relocate(&mut self, by: &Distances) {
        self.address.relocate(by);
    }
}

impl Relocate for TensorMaps {
    fn relocate(&mut self, by: &Distances) {
        relocate!(by: self.a, self.b, self.c);
    }
}

impl Relocate for Region {
    fn relocate(&mut self, by: &Distances) {
        relocate!(by: self.footprint.lines.start, self.pointers);
    }
}

impl Relocate for Step {
    fn relocate(&mut self, by: &Distances) {
        use Arguments::*;
        let arguments = match self {
            Self::Zero { address, .. } => return address.relocate(by),
            Self::Launch(launch) => &mut launch.arguments,
        };
        match arguments {
            // No template has them.
            Scalars(_) => {}
            Sgemm(params) => relocate!(by: params),
            SgemmTma(params, maps) => relocate!(by: params, maps),
            Hgemm(params) => relocate!(by: params),
            HgemmTma(params, maps) => relocate!(by: params, maps),
            CpAsyncTiles(params, map) => relocate!(by: params, map),
            TmaTiles(params, maps) => relocate!(by: params, maps),
            MixedTiles(params, maps) => relocate!(by: params, maps),
            SplitParts(params, maps, split, more) => relocate!(by: params, maps, split, more),
            Split(split) => relocate!(by: split),
            SplitPlain(params, split) => relocate!(by: params, split),
            Modular(params) => relocate!(by: params),
            ModularTiles(params, maps, modular) => relocate!(by: params, maps, modular),
            ModularRebuild(params, modular) => relocate!(by: params, modular),
            PackComplex(params) => relocate!(by: params),
            Place(params) => relocate!(by: params),
            Pack(params) => relocate!(by: params),
            PackHalf(params) => relocate!(by: params),
            Scale(params) => relocate!(by: params),
            Reduce(params) => relocate!(by: params),
            MatVec(params) => relocate!(by: params),
        }
    }
}
