//! Picks a rung when the caller names none.

use super::fp32::needs_packing;
use super::{Card, Problem};
use crate::catalog::{self, LaunchStyle, Rung};

/// Packing an element moves 8 bytes, in which time a Hopper card does about this many
/// multiply-adds.
const MULTIPLY_ADDS_PER_PACKED_ELEMENT: f64 = 80.0;

/// On Hopper, the top rung unless it costs more: for f32 by packing, and else by the tiles that
/// fill up its clusters.
pub fn best(problem: &Problem, card: &Card) -> &'static Rung {
    let [everywhere, rival, top] = catalog::contenders(problem.a.dtype);
    match (cost(rival, problem, card), cost(top, problem, card)) {
        (Some(rival_cost), Some(top_cost)) if rival_cost < top_cost => rival,
        (_, Some(_)) => top,
        // In f32, producer warps cost more than they gain without Hopper's movable registers.
        _ => everywhere,
    }
}

/// The time that a rung takes, as the multiply-adds that the card could do in it.
fn cost(rung: &Rung, problem: &Problem, card: &Card) -> Option<f64> {
    let geometry = card.image(rung.module).ok()?.geometry;
    let (m, n, k) = problem.sizes();
    let resident = f64::from(card.sms * geometry.blocks_per_sm);
    let waves = geometry.tiles(m, n) as f64 / f64::from(geometry.resident_blocks(card.sms));
    let waves = if rung.launch == LaunchStyle::StreamK { waves.max(1.0) } else { waves.ceil() };
    let depth = k.next_multiple_of(geometry.tile_k as usize) as f64;
    let multiply = waves * resident * f64::from(geometry.tile_m * geometry.tile_n) * depth;

    let operands = [(problem.a.transposed(), m), (problem.b, n)];
    let packed = operands
        .iter()
        .filter(|(operand, _)| rung.launch == LaunchStyle::StreamK && needs_packing(operand));
    let packed: f64 = packed.map(|&(_, side)| side as f64 * k as f64).sum();
    Some(multiply + packed * MULTIPLY_ADDS_PER_PACKED_ELEMENT)
}
