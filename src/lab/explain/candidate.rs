//! A kernel that the planner weighed, and why it lost.

use serde::Serialize;

use super::roofline::largest;
use crate::Precision;
use crate::backend::Card;
use crate::catalog::Convention;
use crate::lab::case::Case;
use crate::plan::Estimate;

#[derive(Serialize)]
pub struct Candidate {
    pub name: &'static str,
    pub precision: String,
    pub tile: [u32; 3],
    #[serde(rename = "slices")]
    pub k_splits: u32,
    /// Work tiles for each block that the card holds at once.
    pub waves: f64,
    /// The part of its multiply-adds that fall outside the product.
    pub waste: f64,
    pub estimated_seconds: f64,
    /// None for the one that runs.
    pub lost_because: Option<&'static str>,
    pub measured_seconds: Option<f64>,
}

impl Candidate {
    pub fn new(estimate: &Estimate, case: &Case, card: &Card) -> Self {
        let &Estimate { rung, geometry, k_splits, work_tiles, .. } = estimate;
        let tile = [geometry.tile_m, geometry.tile_n, geometry.tile_k];
        // The real multiply-adds of each place in a tile. Only some kernels have complex elements there.
        let (step, parts) = (geometry.tile_k as usize, case.types.input.parts());
        let depth = match rung.family.convention {
            Convention::AnyTiles | Convention::Modular | Convention::MatVec(_) => {
                case.shape.k.next_multiple_of(step) * parts * parts
            }
            _ => case.terms().next_multiple_of(step),
        } as f64;
        let done = estimate.tiles as f64 * f64::from(tile[0] * tile[1]) * depth;
        Self {
            name: rung.name(),
            precision: rung.precision().to_string(),
            tile,
            k_splits,
            waves: work_tiles as f64 / f64::from(geometry.resident_blocks(card.sms)),
            waste: 1.0 - case.flops() / 2.0 / done,
            estimated_seconds: estimate.seconds(),
            lost_because: None,
            measured_seconds: None,
        }
    }

    /// The part of its waves in which the card is full.
    fn fullness(&self) -> f64 {
        self.waves / self.waves.ceil()
    }
}

/// By the part of the estimate in which it falls furthest behind. Each pair has the loser first.
pub fn why_it_lost([lost, won]: [&Estimate; 2], [loser, winner]: [&Candidate; 2]) -> &'static str {
    if lost.seconds() < 1.02 * won.seconds() {
        return "a near tie";
    }
    let (padding, idling) =
        ((1.0 - winner.waste) / (1.0 - loser.waste), winner.fullness() / loser.fullness());
    let idle =
        if loser.waves < 1.0 { "too few tiles for the card" } else { "a half-empty last wave" };
    let area = |kernel: &Candidate| kernel.tile[0] * kernel.tile[1];
    let is_plain = |estimate: &Estimate| estimate.rung.precision() == Precision::Ieee;
    let slow = match area(loser) < area(winner) {
        _ if is_plain(lost) && !is_plain(won) => "its arithmetic has a lower peak",
        true => "more loads for each multiply-add",
        false => "a slower loop on these operands",
    };
    let of_work = largest([
        (lost.main() / Estimate { memory: won.memory, ..*lost }.main(), "slower reads of memory"),
        (padding, "more of its tiles is padding"),
        (idling, idle),
        (lost.work / won.work / padding / idling, slow),
    ]);
    largest([
        (lost.main() - won.main(), of_work),
        (lost.prepare - won.prepare, "it packs or splits the operands first"),
        (
            lost.reduce - won.reduce,
            if lost.k_splits > 1 {
                "it has partial sums to add up"
            } else {
                "its sums take a last pass"
            },
        ),
        (lost.launch - won.launch, "its launches cost more"),
    ])
}
