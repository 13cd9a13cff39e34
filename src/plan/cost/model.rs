//! The cost of a GEMM on a kernel with tiles.

use super::activation::activating;
use super::constants::*;
use super::estimate::Estimate;
use super::modular;
use crate::backend::Card;
use crate::catalog::{CostFamily, Precision, Rung};
use crate::matrix::{Dtype, Operand, Order};
use crate::module::Geometry;
use crate::plan::builder::{MOST_IN_TURN, MOST_TILES};
use crate::plan::choice::Choice;
use crate::plan::gemm::Gemm;
use crate::plan::panels::Panel;
use crate::plan::split_k::{self, LONGEST_SPLIT_PRECISION_K, partial_bytes};
use crate::plan::stream_k::{Schedule, UNIT};
use crate::plan::tensor_maps::TMA_ALIGNMENT;

impl Estimate {
    /// One for each number of splits that is worth trying, from the fewest that accuracy allows. Empty
    /// if the card cannot run the kernel, if the problem is past its limits, or if it is a rung that
    /// the library never chooses.
    pub fn all(rung: &'static Rung, problem: &Gemm, card: &Card) -> Vec<Self> {
        if rung.family.mat_vec_kind().is_some() {
            return Self::of_gemv(rung, problem, card).into_iter().collect();
        } else if problem.is_lowered_for(rung) {
            return Self::of_lowered(rung, problem, card, |real| Self::all(rung, real, card));
        }
        let Some(model) = TileModel::new(rung, problem, card) else { return Vec::new() };
        let counts = split_k::counts(rung, problem, model.geometry, card.sms);
        counts.into_iter().filter_map(|count| model.in_turn(model.with_splits(count))).collect()
    }

    /// With this many splits.
    pub fn split(rung: &'static Rung, problem: &Gemm, card: &Card, k_splits: u32) -> Option<Self> {
        if rung.family.mat_vec_kind().is_some() {
            return Self::of_gemv(rung, problem, card);
        } else if problem.is_lowered_for(rung) {
            let of_real = |real: &Gemm| Vec::from_iter(Self::split(rung, real, card, k_splits));
            return Self::of_lowered(rung, problem, card, of_real).pop();
        }
        let model = TileModel::new(rung, problem, card)?;
        model.in_turn(model.with_splits(k_splits.into()))
    }

    /// Of a choice: with panels, the sum over them all. None for a rung that the planner never chooses.
    pub fn of(
        Choice { rung, k_splits, panel, .. }: Choice,
        problem: &Gemm,
        card: &Card,
    ) -> Option<Self> {
        let Some(panel) = panel else { return Self::split(rung, problem, card, k_splits) };
        let of_kind = |(kind, count): (Panel, u64)| {
            Some(Self::split(rung, &kind.first(problem).ok()?, card, k_splits)?.times(count))
        };
        let mut kinds = panel.kinds(problem).map(of_kind);
        let first = kinds.next()??;
        let mut all = kinds.try_fold(first, |all, more| Some(all.plus(more?)))?;
        // A is split once, and B once for each row of panels.
        let ((m, n, k), count) = (problem.sizes(), panel.count(problem) as f64);
        let rows = problem.batch() as f64 * (m + n * m.div_ceil(panel.rows)) as f64;
        if !problem.has_structure() {
            all.prepare = match rung.family.costs {
                Some(CostFamily::Split) => splitting(count * PANEL_LAUNCHES, rows, k, card),
                Some(CostFamily::Modular) => modular::preparing(problem, rows, count, card),
                _ => all.prepare,
            };
        }
        Some(Self { panel: Some(panel), ..all })
    }
}

/// All that does not depend on the number of splits.
struct TileModel<'a> {
    rung: &'static Rung,
    geometry: Geometry,
    family: CostFamily,
    costs: &'static Costs,
    problem: &'a Gemm,
    card: &'a Card,
    /// Of one launch: a rung takes one product of a batch at a time.
    products: u64,
    tiles: u64,
    steps: u64,
    /// Cycles of one step.
    math: f64,
    copy: f64,
}

impl<'a> TileModel<'a> {
    fn new(rung: &'static Rung, problem: &'a Gemm, card: &'a Card) -> Option<Self> {
        use CostFamily::*;
        let geometry = card.usable_image(rung.module)?.geometry;
        let (Geometry { tile_m, tile_n, tile_k, .. }, (m, n, k)) = (geometry, problem.sizes());
        let family = rung.family.costs.filter(|&x| x != Split || k <= LONGEST_SPLIT_PRECISION_K)?;
        let costs = Costs::of(family);
        let fits = |side, tile: u32| side <= LONGEST_FOR_ANY_TILE || tile.is_power_of_two();
        if !fits(m, tile_m) || !fits(n, tile_n) || geometry.tiles(m, n) > MOST_TILES {
            return None;
        }
        // A rung with a main loop of its own has no scheduler for a triangle.
        let tiles = if rung.family.takes_batches() {
            problem.tiles(&geometry)
        } else {
            geometry.tiles(m, n)
        };

        let dtype = problem.a.dtype;
        let copy = |operand: Operand, side: u32| {
            let (along_k, alignment) =
                (operand.extent.order == Order::RowMajor, operand.alignment());
            let is_gathered = alignment < size_of::<f32>() as u64;
            let kind = match alignment {
                _ if alignment == dtype.bytes() || (along_k && family == Fma) => 2,
                TMA_ALIGNMENT => 0,
                _ => 1,
            };
            let skips_lines = along_k
                && !is_gathered
                && matches!(family, Fma | Dmma | Mma | SplitMma | SplitWgmma | Any);
            let rows =
                if skips_lines { operand.extent.rows.min(side as usize) } else { side as usize };
            costs.copy[kind] * (rows as u64 * u64::from(tile_k) * dtype.bytes()) as f64
        };
        let mut peak = card.multiply_adds_at(dtype, rung.precision());
        if family == SplitMma {
            peak *= (MOST_BY_MMA / card.multiply_adds(Dtype::F16)).min(1.0);
        } else if family == Any {
            let slowdown = if dtype.accumulates_in_f64() { card.f64_slowdown } else { 1 };
            peak =
                card.multiply_adds(Dtype::F32) / f64::from(slowdown) / dtype.parts().pow(2) as f64;
        }
        let products = if rung.family.takes_batches() { problem.batch() as u64 } else { 1 };
        Some(Self {
            rung,
            geometry,
            family,
            costs,
            problem,
            card,
            products,
            tiles: (tiles * products).max(1),
            steps: (k as u64).div_ceil(tile_k.into()).max(1),
            math: costs.math * f64::from(tile_m * tile_n * tile_k) / peak,
            copy: copy(problem.a, tile_m) + copy(problem.b.transposed(), tile_n),
        })
    }

    /// Of a kernel that takes parts, with at most so many pieces to a tile.
    fn with_pieces(&self, wanted: u64) -> Estimate {
        let &Self { rung, geometry, costs, problem, card, tiles, .. } = self;
        let k = problem.sizes().2;
        let schedule = Schedule::new(tiles, &geometry, card.sms, k, wanted);
        let [whole, pieces] = schedule.turns().map(|turns| turns as f64);
        let through =
            |k: usize| self.math * k.next_multiple_of(UNIT) as f64 / f64::from(geometry.tile_k);
        let area = f64::from(geometry.tile_m * geometry.tile_n);
        let store = costs.store[usize::from(problem.c.alignment() != TMA_ALIGNMENT)];
        let end = costs.work_tile + store * area * size_of::<f32>() as f64 + self.activating();
        let mut cycles = whole * (through(k) + end);
        if schedule.pieces > 1 {
            cycles += through(schedule.piece)
                + PIECES[0]
                + pieces * PIECES[1]
                + schedule.pieces as f64 * PIECES[2]
                + end;
        }
        // The fewer SMs are at work, the further the card is from its power limit.
        let least = self.tiles as f64 * through(k) / f64::from(card.sms);
        cycles -= (1.0 - COOL) * (cycles - least).max(0.0).min(whole * through(k));
        if k < DENSE_K {
            cycles *= NOT_DENSE;
        }
        let cluster = u64::from(geometry.cluster);
        Estimate {
            rung,
            geometry,
            k_splits: schedule.pieces as u32,
            panel: None,
            tiles,
            work_tiles: tiles + (schedule.pieces - 1) * schedule.cut_tiles * cluster,
            launch: costs.launch,
            work: cycles / card.clock_hz,
            memory: costs.memory * self.moving(problem.least_bytes()),
            prepare: self.prepare(1.0),
            reduce: 0.0,
        }
    }

    fn with_splits(&self, k_splits: u64) -> Estimate {
        match self.family {
            CostFamily::Split => return self.with_pieces(k_splits),
            CostFamily::Modular => {
                return Estimate::of_modular(
                    self.rung,
                    self.geometry,
                    self.problem,
                    self.card,
                    k_splits,
                );
            }
            _ => {}
        }
        let &Self { rung, geometry, family, costs, problem, card, .. } = self;
        let ((m, n, k), work_tiles) = (problem.sizes(), self.tiles * k_splits);
        let steps = self.steps.div_ceil(k_splits) as f64;
        // A rung has a launch for each split.
        let launches = if rung.family.takes_work_tiles() { 1.0 } else { k_splits as f64 };
        let on_busiest = launches
            * match family {
                CostFamily::StreamK => (self.tiles as f64 / f64::from(card.sms)).max(1.0),
                _ if rung.family.takes_work_tiles() => {
                    on_busiest_sm(work_tiles, geometry, card.sms) as f64
                }
                _ => self.tiles.div_ceil(card.sms.into()) as f64,
            };
        let sharing = on_busiest.min(geometry.blocks_per_sm.into());

        // The loop for f32 can end within a step.
        let needed = k.next_multiple_of(16) as f64 / f64::from(geometry.tile_k);
        let math = self.math * if family == CostFamily::Fma { steps.min(needed) } else { steps };
        let copy = self.copy * steps;
        let looping = math.max(copy) + costs.exposed * math.min(copy) + costs.step * steps;
        let blocks = f64::from(geometry.blocks_per_sm);
        let alone = if blocks > 1.0 && on_busiest % blocks == 1.0 { ALONE * looping } else { 0.0 };
        // A rung has no fused epilogue, and leaves even a single split's sums to the reduction.
        let reduces = k_splits > 1 || !(problem.is_plain() || rung.family.takes_work_tiles());
        let (stored, is_aligned) = match reduces {
            false => (problem.c.dtype, problem.c.alignment() == TMA_ALIGNMENT),
            true => (problem.a.dtype.accumulator(), true),
        };
        let area = m.min(geometry.tile_m as usize) * n.min(geometry.tile_n as usize);
        let store = costs.store[usize::from(!is_aligned)] * (area as u64 * stored.bytes()) as f64;
        let share = self.products as f64 / problem.batch().max(1) as f64;
        let mut cycles = on_busiest * (looping + costs.work_tile / sharing + store) + alone;
        if rung.has_totals() {
            cycles *= WITH_TOTALS;
        }
        let needed = problem.savings.share_of_sums();
        if family == CostFamily::Dmma {
            let at_peak =
                card.seconds_for(needed * problem.multiply_adds(), Dtype::F64, Precision::Ieee);
            cycles += DMMA_HEAT * at_peak * card.clock_hz;
        } else if matches!(family, CostFamily::Wgmma | CostFamily::WgmmaCluster) {
            // Padding is zeros, which take little.
            let filled = needed * (self.products * k_splits) as f64 * m as f64 * n as f64
                / f64::from(geometry.tile_m * geometry.tile_n);
            let reads = WGMMA_ROWS / f64::from(geometry.tile_n);
            let heat = ((HEAT[0] + HEAT[1] * reads) * math + HEAT[2] * copy) * filled
                / f64::from(card.sms);
            cycles = cycles.max(heat - WGMMA.launch * card.clock_hz);
        }
        if !reduces {
            cycles += on_busiest * self.activating();
        }
        Estimate {
            rung,
            geometry,
            k_splits: k_splits as u32,
            panel: None,
            tiles: self.tiles,
            work_tiles,
            launch: launches * costs.launch,
            work: cycles / card.clock_hz,
            memory: costs.memory * self.moving(share * problem.least_bytes()),
            prepare: self.prepare(share),
            reduce: match reduces {
                false => 0.0,
                true => {
                    let bytes = self.products as f64 * partial_bytes(problem, k_splits);
                    HELPER_LAUNCH + self.moving(PARTIAL_PASSES * bytes)
                }
            },
        }
    }

    /// `share` is the part of the batch that one launch takes.
    fn prepare(&self, share: f64) -> f64 {
        let (&Gemm { a, b, .. }, (m, n, k)) = (self.problem, self.problem.sizes());
        // The copy's lines are padded, which makes it several times larger where they are short.
        let pass = |operand: &Operand| {
            let length = operand.lines().length.max(1);
            let growth = length.next_multiple_of(TMA_ALIGNMENT) as f64 / length as f64;
            self.moving((1.0 + growth) * share * operand.bytes())
        };
        let each_packed = |operands: [Operand; 2]| -> f64 {
            operands
                .iter()
                .filter(|operand| operand.needs_packing())
                .map(|operand| RUNG.launch + pass(operand))
                .sum()
        };
        let n = if self.problem.savings.has_one_factor { 0 } else { n };
        match self.family {
            CostFamily::StreamK => RUNG.launch + each_packed([a.transposed(), b]),
            _ if self.rung.precision() == Precision::Tf32 => each_packed([a, b.transposed()]),
            CostFamily::Split => {
                let rows = a.distinct() as f64 * m as f64 + b.distinct() as f64 * n as f64;
                splitting(SPLIT_LAUNCHES, rows, k, self.card)
            }
            CostFamily::MmaPipelined | CostFamily::Wgmma | CostFamily::WgmmaCluster => {
                let passes: f64 =
                    [a, b].iter().filter(|operand| !operand.is_aligned()).map(pass).sum();
                if passes > 0.0 { HELPER_LAUNCH + passes } else { 0.0 }
            }
            CostFamily::Fma
            | CostFamily::Dmma
            | CostFamily::Mma
            | CostFamily::SplitMma
            | CostFamily::SplitWgmma
            | CostFamily::Any
            | CostFamily::Modular
            | CostFamily::CpAsync => 0.0,
        }
    }

    fn activating(&self) -> f64 {
        activating(self.geometry, self.problem.epilogue.activation, self.problem.a.dtype, self.card)
    }

    fn moving(&self, bytes: f64) -> f64 {
        moving(bytes, self.card)
    }

    /// A rung does `one` for each product of the batch.
    fn in_turn(&self, one: Estimate) -> Option<Estimate> {
        if self.rung.family.takes_batches() {
            return Some(one);
        }
        let batch = self.problem.batch() as u64;
        (batch * u64::from(one.k_splits) <= MOST_IN_TURN as u64).then(|| one.times(batch))
    }
}

/// Work tiles, where each block takes every so-manyth. A lone wave is spread evenly. A later one falls to
/// the first blocks, wherever they are, and those cover only about half the SMs before they share one.
fn on_busiest_sm(work_tiles: u64, geometry: Geometry, sms: u32) -> u64 {
    let [wave, blocks, sms] =
        [geometry.resident_blocks(sms), geometry.blocks_per_sm, sms].map(u64::from);
    match (work_tiles / wave, work_tiles % wave) {
        (0, all) => all.div_ceil(sms),
        (waves, rest) => waves * blocks + (2 * rest).div_ceil(sms).min(blocks),
    }
}
