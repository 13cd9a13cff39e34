//! Picks a rung when the caller names none.

use super::fp32::needs_packing;
use super::split::LONGEST_K;
use super::{Card, Problem};
use crate::catalog::{self, LaunchStyle, Precision, Rung};

/// Packing or splitting an element moves 8 bytes, in which time an SM of a Hopper card does about
/// this many multiply-adds.
const MULTIPLY_ADDS_PER_PACKED_ELEMENT: f64 = 0.6;

/// And this many in the time of a launch that has little or nothing to do.
const MULTIPLY_ADDS_PER_LAUNCH: f64 = 7e5;

/// A strip that is split takes as long as one of this much of k, however short it is.
const LEAST_SPLIT_DEPTH: usize = 1024;

/// How many times faster the tensor cores get through a tile, at the power limit.
const TF32_SPEED: f64 = 6.0;
const SPLIT_SPEED: f64 = 3.6;

/// A lower precision is taken only where the card has it and it pays.
pub fn best(precision: Precision, problem: &Problem, card: &Card) -> &'static Rung {
    let ieee = best_ieee(problem, card);
    let pays = |other: &&Rung| match (cost(other, problem, card), cost(ieee, problem, card)) {
        (Some(other_cost), Some(ieee_cost)) => other_cost < ieee_cost,
        _ => false,
    };
    catalog::contender_at(precision, problem.a.dtype).filter(pays).unwrap_or(ieee)
}

/// On Hopper, the top rung unless it costs more: for f32 by packing, and else by the tiles that
/// fill up its clusters.
fn best_ieee(problem: &Problem, card: &Card) -> &'static Rung {
    let [everywhere, rival, top] = catalog::contenders(problem.a.dtype);
    match (cost(rival, problem, card), cost(top, problem, card)) {
        (Some(rival_cost), Some(top_cost)) if rival_cost < top_cost => rival,
        (_, Some(_)) => top,
        // In f32, producer warps cost more than they gain without Hopper's movable registers.
        _ => everywhere,
    }
}

/// The time that a rung takes, as the multiply-adds that the card could do in it at `ieee`.
fn cost(rung: &Rung, problem: &Problem, card: &Card) -> Option<f64> {
    let geometry = card.image(rung.module).ok()?.geometry;
    let (m, n, k) = problem.sizes();
    let resident = f64::from(card.sms * geometry.blocks_per_sm);
    let waves = geometry.tiles(m, n) as f64 / f64::from(geometry.resident_blocks(card.sms));
    let waves = if rung.launch == LaunchStyle::StreamK { waves.max(1.0) } else { waves.ceil() };
    let depth = k.next_multiple_of(geometry.tile_k as usize) as f64;
    let multiply = waves * resident * f64::from(geometry.tile_m * geometry.tile_n) * depth;

    let sms = f64::from(card.sms);
    let pass =
        |side: usize, k: usize| side as f64 * k as f64 * sms * MULTIPLY_ADDS_PER_PACKED_ELEMENT;
    let launch = sms * MULTIPLY_ADDS_PER_LAUNCH;
    let packing = |operands: [_; 2], more: f64| -> f64 {
        let packed = operands.iter().zip([m, n]).filter(|(own, _)| needs_packing(own));
        packed.map(|(_, side)| pass(side, k) + more).sum()
    };
    let Problem { a, b, .. } = *problem;
    match rung.launch {
        LaunchStyle::StreamK => Some(multiply + packing([a.transposed(), b], 0.0)),
        LaunchStyle::Tf32 => Some(multiply / TF32_SPEED + packing([a, b.transposed()], launch)),
        LaunchStyle::SplitFp16 => (k <= LONGEST_K).then(|| {
            // The guard is cleared, and four more kernels run.
            multiply / SPLIT_SPEED + pass(m + n, k.max(LEAST_SPLIT_DEPTH)) + 5.0 * launch
        }),
        _ => Some(multiply),
    }
}
