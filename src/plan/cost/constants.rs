//! The cost model's constants, and the costs of moving data.

use crate::backend::Card;
use crate::catalog::CostFamily;
use crate::matrix::Dtype;
use crate::plan::stream_k::UNIT;

/// A family of kernels' costs, in cycles of an SM where nothing else is said.
pub struct Costs {
    /// Seconds, for a launch with next to nothing to do.
    pub launch: f64,
    /// Times what the multiply-adds take at the peak.
    pub math: f64,
    /// For a byte that is copied into a stage: 16 at a time, fewer, or an element at a time.
    pub copy: [f64; 3],
    /// The part of the shorter of those two that the longer does not hide.
    pub exposed: f64,
    pub step: f64,
    pub work_tile: f64,
    /// For a byte that is stored, in rows that are aligned and in others.
    pub store: [f64; 2],
    /// Times what the least traffic with the memory takes.
    pub memory: f64,
}

#[rustfmt::skip]
mod families {
    use super::Costs;
    pub const FMA: Costs   = Costs { launch: 1.45e-6, math: 1.02, copy: [0.025, 0.029, 0.040], exposed: 0.80, step:  60.0, work_tile: 350.0, store: [0.041, 0.061], memory: 1.0 };
    pub const DMMA: Costs  = Costs { launch: 1.30e-6, math: 1.03, copy: [0.005, 0.020, 0.020], exposed: 0.00, step: 200.0, work_tile:   0.0, store: [0.054, 0.092], memory: 1.0 };
    pub const MMA: Costs   = Costs { launch: 1.35e-6, math: 2.20, copy: [0.028, 0.034, 0.055], exposed: 0.45, step: 160.0, work_tile: 200.0, store: [0.050, 0.113], memory: 1.0 };
    pub const WGMMA: Costs = Costs { launch: 1.50e-6, math: 1.10, copy: [0.014, 0.014, 0.014], exposed: 0.00, step:  15.0, work_tile: 680.0, store: [0.026, 0.085], memory: 1.0 };
}
pub use families::*;

/// The rungs cannot overlap the launch before them, and are at their best in a long loop.
pub const RUNG: Costs = Costs { launch: 3e-6, copy: [0.0; 3], step: 0.0, ..FMA };
/// The FP32 ones store from their registers, which into rows that are not aligned is scattered.
pub const STREAM_K: Costs =
    Costs { math: 1.10, work_tile: 4000.0, store: [FMA.store[0], 0.28], ..RUNG };
pub const CP_ASYNC: Costs = Costs { math: 1.25, ..STREAM_K };
pub const MMA_PIPELINED: Costs = Costs { math: 1.35, store: MMA.store, ..RUNG };
/// The kernels with clusters read the memory in shorter runs.
pub const WGMMA_CLUSTER: Costs = Costs {
    launch: RUNG.launch,
    math: 0.98 * WGMMA.math,
    store: [WGMMA.store[0], 0.15],
    memory: 1.1,
    ..WGMMA
};

/// Three products at the power limit, with the additions between them.
pub const SPLIT: Costs = Costs { math: 1.55, work_tile: 1500.0, store: [0.04, 0.085], ..RUNG };
/// Three products of TF32, which each take twice as long, beside the cuts and the additions.
pub const SPLIT_WGMMA: Costs = Costs {
    math: 2.7,
    copy: [0.005, 0.08, 0.1],
    exposed: 0.0,
    step: 500.0,
    work_tile: 600.0,
    store: [0.03, 0.08],
    ..FMA
};
pub const SPLIT_MMA: Costs = Costs { math: 3.6, copy: [0.005, 0.02, 0.03], exposed: 0.5, ..FMA };

/// Products of INT8 at the power limit. A work tile ends with the reduction of its sums.
pub const MODULAR: Costs = Costs { math: 1.42, work_tile: 2500.0, ..RUNG };
/// Few multiply-adds for each shared load, and an epilogue for each element.
pub const ANY: Costs = Costs { math: 1.8, work_tile: 6000.0, ..FMA };

/// Of f16, that an SM can do in a cycle through `mma` in TF32's place. Hopper's is no faster than an A100's.
pub const MOST_BY_MMA: f64 = 1024.0;

impl Costs {
    pub fn of(family: CostFamily) -> &'static Self {
        match family {
            CostFamily::Fma => &FMA,
            CostFamily::Dmma => &DMMA,
            CostFamily::Mma => &MMA,
            CostFamily::Wgmma => &WGMMA,
            CostFamily::WgmmaCluster => &WGMMA_CLUSTER,
            CostFamily::CpAsync => &CP_ASYNC,
            CostFamily::StreamK => &STREAM_K,
            CostFamily::MmaPipelined => &MMA_PIPELINED,
            CostFamily::Split => &SPLIT,
            CostFamily::SplitMma => &SPLIT_MMA,
            CostFamily::SplitWgmma => &SPLIT_WGMMA,
            CostFamily::Modular => &MODULAR,
            CostFamily::Any => &ANY,
        }
    }
}

/// A block that is built to share its SM takes this much longer without another.
pub const ALONE: f64 = 0.1;

/// A kernel with totals has given them the registers of some producers, or of another block.
pub const WITH_TOTALS: f64 = 1.3;

/// `wgmma` holds the card at its power limit, and then the time is that of the energy, shared evenly
/// among the SMs. These parts of the cycles count: of the multiply-adds, of those again times the
/// rows of A that a warpgroup reads for each column of B, and of the copies.
pub const HEAT: [f64; 3] = [1.02, 0.73, 0.3];
pub const WGMMA_ROWS: f64 = 64.0;

/// What kernels reach of the memory's peak.
pub const OF_PEAK_BANDWIDTH: f64 = 0.88;

/// Partial sums are written and read, mostly within the L2 cache: so many times their bytes count.
pub const PARTIAL_PASSES: f64 = 1.4;

/// Seconds, for a launch that packs or reduces, before it moves a byte.
pub const HELPER_LAUNCH: f64 = 1.3e-6;

/// Seconds, for a launch of a split product, before it moves a byte.
pub const SPLIT_LAUNCH: f64 = 2.2e-6;

/// Beside the one that multiplies: in a whole split product, and in each panel of one.
pub const SPLIT_LAUNCHES: f64 = 3.0;
pub const PANEL_LAUNCHES: f64 = 14.0;

/// Of its time at the power limit, what a split product's step takes while other SMs are idle.
pub const COOL: f64 = 0.7;

/// Under this k, one tiny element in each operand sends a product to wide parts, and a large product
/// nearly always has those. So short a tile is mostly its epilogue, and takes so many times as long.
pub const DENSE_K: usize = 72;
pub const NOT_DENSE: f64 = 2.3;

/// Cycles of stream-k: for the card to leave its pieces' sums, for each piece of a block, and for each
/// that is read again.
pub const PIECES: [f64; 3] = [24000.0, 6000.0, 5400.0];

/// The splitting holds a strip of this much of k in registers, and the rest in shared memory or
/// the L2 cache. Its bytes count so many times: those that are held, and the others.
const HELD_K: usize = 4096;
const SPLITTING_PASSES: [f64; 2] = [2.15, 2.7];

/// The kernels' ints hold up to the longest side only for a tile that divides 2^31.
pub const LONGEST_FOR_ANY_TILE: usize = 1 << 30;

/// The FP64 tensor cores hold the card at its power limit too. This share of their time at the peak is added.
pub const DMMA_HEAT: f64 = 0.15;

/// Of this many rows of A and columns of B.
pub fn splitting(launches: f64, rows: f64, k: usize, card: &Card) -> f64 {
    let (held, all) = (k.next_multiple_of(UNIT).min(HELD_K), k.next_multiple_of(UNIT));
    let passes = SPLITTING_PASSES[0] * held as f64 + SPLITTING_PASSES[1] * (all - held) as f64;
    launches * SPLIT_LAUNCH + moving(rows * passes * Dtype::F32.bytes() as f64, card)
}

pub fn moving(bytes: f64, card: &Card) -> f64 {
    bytes / (OF_PEAK_BANDWIDTH * card.bytes_per_second)
}
