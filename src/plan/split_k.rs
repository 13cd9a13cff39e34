//! Split-k: into how many parts k must be split for accuracy, and may be for speed.
//!
//! The error of an f32 accumulator grows with its terms, and fastest where they are alike or the
//! tensor cores truncate. The partial sums are added up in f64, so past one split it grows no more.

use super::gemm::Gemm;
use super::moduli::Residues;
use super::stream_k::Schedule;
use super::tensor_maps::TMA_ALIGNMENT;
use crate::catalog::{Convention, Precision, Rung};
use crate::matrix::Dtype;
use crate::module::Geometry;

/// The error argument of precision `split`, and its guard's counts, hold up to here. A longer sum
/// takes the plain path.
pub const LONGEST_SPLIT_PRECISION_K: usize = 1 << 24;

/// The most terms that an f32 accumulator takes in the planner's choices.
pub const MOST_TERMS: usize = 1 << 14;

/// Fused multiply-adds take so long that, once k is cut, splits of half that cost under 1% more.
const FMA_TERMS: usize = MOST_TERMS / 2;

/// The error argument of the tile kernels at precision `split` holds for a split of up to this much.
const COMPENSATED_TERMS: usize = 1 << 20;

/// The most that splits may add to the partial sums for the sake of speed alone.
const SPARE_PARTIAL_BYTES: f64 = (48 << 20) as f64;

/// The numbers of splits that are worth trying, from the fewest that accuracy allows. None is empty.
pub fn counts(kernel: &Rung, problem: &Gemm, geometry: Geometry, sms: u32) -> Vec<u64> {
    let (k, tiles) = (problem.sizes().2, problem.tiles(&geometry) * problem.batch() as u64);
    match kernel.family.convention {
        Convention::SplitParts(_) => return Schedule::counts(tiles, &geometry, sms, k),
        Convention::Modular => return vec![Residues::of(problem).fewest_splits() as u64],
        // It has totals.
        Convention::AnyTiles => return vec![1],
        _ => {}
    }
    let steps_of = |terms: usize| (terms as u64).div_ceil(geometry.tile_k.into()).max(1);
    let steps = steps_of(k);
    let fewest = steps.div_ceil(steps_of(longest(kernel, problem.a.dtype, k)));
    let mut all = vec![fewest];
    if kernel.family.takes_work_tiles() {
        let (batch, sms) = (problem.batch() as u64, u64::from(sms));
        let (tiles, needed) = (tiles.max(1), if fewest > 1 { fewest } else { 0 });
        // Enough for one more work tile on some of the SMs, on each, or for a few on each.
        let waves = needed * tiles / sms;
        let wanted = [1, 2, 4, 8, 12, 16].map(|quarters| sms * (4 * waves + quarters) / 4 / tiles);
        let with_none_empty = |wanted| steps.div_ceil(steps.div_ceil(wanted));
        // A few more fill the last wave. That pays even where the memory is the limit, which the cost
        // model does not see.
        let filling = (needed * tiles).next_multiple_of(sms) / tiles;
        if needed > 0 && filling <= needed + needed / 4 {
            all[0] = with_none_empty(filling);
        }
        let first = all[0];
        let more = wanted.into_iter().filter(|&count| count > first).map(with_none_empty);
        let spare = |count| batch as f64 * partial_bytes(problem, count - needed);
        all.extend(more.filter(|&count| spare(count) <= SPARE_PARTIAL_BYTES));
        all.dedup();
    }
    all
}

/// The most of k that one split may have.
fn longest(kernel: &Rung, dtype: Dtype, k: usize) -> usize {
    match (dtype, kernel.precision()) {
        _ if k <= MOST_TERMS || kernel.has_totals() => k,
        (_, Precision::Split) => COMPENSATED_TERMS,
        (Dtype::F32, Precision::Ieee) => FMA_TERMS,
        (Dtype::F32 | Dtype::F16 | Dtype::Bf16 | Dtype::C32, _) => MOST_TERMS,
        (Dtype::F64 | Dtype::C64, _) => k,
    }
}

/// Of one product's partial sums.
pub fn partial_bytes(problem: &Gemm, k_splits: u64) -> f64 {
    k_splits as f64 * problem.sizes().0 as f64 * partial_pitch(problem) as f64
}

/// The bytes of a row of partial sums, which is whole chunks of 16.
pub fn partial_pitch(problem: &Gemm) -> u64 {
    (problem.sizes().1 as u64 * problem.a.dtype.accumulator().bytes())
        .next_multiple_of(TMA_ALIGNMENT)
}
