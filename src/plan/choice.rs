//! Picks a rung when the caller names none.

use super::{Card, Problem, needs_packing};
use crate::catalog::{self, LaunchStyle, Rung};

/// Packing an element moves 8 bytes, in which time a Hopper card does about this many multiply-adds.
const MULTIPLY_ADDS_PER_PACKED_ELEMENT: f64 = 80.0;

/// On Hopper, the top rung unless packing would cost more than sharing out the last wave gains.
pub fn best(problem: &Problem, card: &Card) -> &'static Rung {
    let [everywhere, unpacked, top] = catalog::contenders();
    match (cost(unpacked, problem, card), cost(top, problem, card)) {
        (Some(unpacked_cost), Some(top_cost)) if unpacked_cost < top_cost => unpacked,
        (_, Some(_)) => top,
        // Without Hopper's movable registers, producer warps cost more than they gain.
        _ => everywhere,
    }
}

/// The time that a rung takes, as the multiply-adds that the card could do in it.
fn cost(rung: &Rung, problem: &Problem, card: &Card) -> Option<f64> {
    let geometry = card.image(rung.module).ok()?.geometry;
    let (m, n, k) = problem.sizes();
    let resident = f64::from(card.sms * geometry.blocks_per_sm);
    let waves = geometry.tiles(m, n) as f64 / resident;
    let waves = if rung.launch == LaunchStyle::StreamK { waves.max(1.0) } else { waves.ceil() };
    let depth = k.next_multiple_of(geometry.tile_k as usize) as f64;
    let multiply = waves * resident * f64::from(geometry.tile_m * geometry.tile_n) * depth;

    let operands = [(problem.a.transposed(), m), (problem.b, n)];
    let packed = operands
        .iter()
        .filter(|(operand, _)| rung.launch != LaunchStyle::Direct && needs_packing(operand));
    let packed: f64 = packed.map(|&(_, side)| side as f64 * k as f64).sum();
    Some(multiply + packed * MULTIPLY_ADDS_PER_PACKED_ELEMENT)
}
