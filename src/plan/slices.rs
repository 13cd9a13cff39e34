//! Split-k: into how many slices k must be cut for accuracy, and the partial sums that they leave.
//!
//! The error of an f32 accumulator grows with its terms, and fastest where they are alike or the
//! tensor cores truncate. The slices' sums are added up in f64, so past one slice it grows no more.

use super::panels::runs;
use super::params::ReduceParams;
use super::{Arguments, Choice, Operand, Planner, Problem, TMA_ALIGNMENT, helper_image, image_of};
use crate::catalog::{Precision, Rung};
use crate::matrix::{Dtype, Extent};
use crate::module::{Geometry, compiled};
use crate::{Error, Result};

/// The most terms that an f32 accumulator takes in the planner's choices.
pub const MOST_TERMS: usize = 1 << 14;

/// Fused multiply-adds take so long that, once k is cut, slices of half that cost under 1% more.
const FMA_SLICE: usize = MOST_TERMS / 2;

/// `reduce.cu` counts chunks of 16 bytes in 32 bits, and the tile kernels their pieces in 31.
const MOST_PARTIAL_BYTES: u64 = 1 << 34;

/// The most that slices may add to the partial sums for the sake of speed alone.
const SPARE_PARTIAL_BYTES: f64 = (48 << 20) as f64;

/// The most lanes that share the slices of one chunk, and the threads to an SM that are worth it.
const MOST_TEAM_BITS: u32 = 4;
const REDUCING_THREADS: u64 = 512;

/// The numbers of slices that are worth trying, from the fewest that accuracy allows. None is empty.
pub fn counts(kernel: &Rung, problem: &Problem, geometry: Geometry, sms: u32) -> Vec<u64> {
    let (m, n, k) = problem.sizes();
    let steps_of = |terms: usize| (terms as u64).div_ceil(geometry.tile_k.into()).max(1);
    let steps = steps_of(k);
    let fewest = steps.div_ceil(steps_of(longest(kernel, problem.a.dtype, k)));
    let mut all = vec![fewest];
    if kernel.launch.takes_pieces() {
        let (batch, sms) = (problem.batch() as u64, u64::from(sms));
        let (tiles, needed) =
            ((geometry.tiles(m, n) * batch).max(1), if fewest > 1 { fewest } else { 0 });
        // Enough for one more piece on some of the SMs, on each, or for a few on each.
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
        let more = wanted.into_iter().filter(|&own| own > first).map(with_none_empty);
        let spare = |count| batch as f64 * partial_bytes(problem, count - needed);
        all.extend(more.filter(|&count| spare(count) <= SPARE_PARTIAL_BYTES));
        all.dedup();
    }
    all
}

/// The most of k that one slice may have.
fn longest(kernel: &Rung, dtype: Dtype, k: usize) -> usize {
    let bounds_itself = kernel.has_totals() || kernel.precision() == Precision::Split;
    match (dtype, kernel.precision()) {
        _ if k <= MOST_TERMS || bounds_itself => k,
        (Dtype::F32, Precision::Ieee) => FMA_SLICE,
        (Dtype::F32 | Dtype::F16 | Dtype::Bf16 | Dtype::C32, _) => MOST_TERMS,
        (Dtype::F64 | Dtype::C64, _) => k,
    }
}

/// Of one product's partial sums.
pub fn partial_bytes(problem: &Problem, slices: u64) -> f64 {
    slices as f64 * problem.sizes().0 as f64 * partial_pitch(problem) as f64
}

/// The bytes of a row of partial sums, which is whole chunks of 16.
fn partial_pitch(problem: &Problem) -> u64 {
    (problem.sizes().1 as u64 * problem.a.dtype.of_sums().bytes()).next_multiple_of(TMA_ALIGNMENT)
}

impl Planner<'_> {
    /// For a rung, which has a launch for each slice of the one product.
    pub(super) fn slices_in_turn(
        &mut self,
        rung: &'static Rung,
        problem: &Problem,
        slices: u32,
    ) -> Result<()> {
        let ((_, n, k), step) = (problem.sizes(), image_of(rung, self.card)?.geometry.tile_k);
        let length = k.div_ceil(slices as usize).next_multiple_of(step as usize);
        let (partials, after_partials) = (self.partials(problem, slices)?, self.next_free);
        for (slice, terms) in runs(k, length).enumerate() {
            let extent = partials.extent.members(slice..slice + 1).part(.., ..n)?;
            let terms = problem.terms(terms)?;
            let c = Operand { extent, ..partials };
            self.next_free = after_partials;
            self.product(Choice::uncut(rung), &Problem { alpha: 1.0, beta: 0.0, c, ..terms })?;
        }
        self.reduce(problem, &partials, slices, false)
    }

    /// A layer for each member and slice, as wide as C in whole chunks.
    pub(super) fn partials(&mut self, problem: &Problem, slices: u32) -> Result<Operand> {
        if problem.batch() as f64 * partial_bytes(problem, slices.into())
            > MOST_PARTIAL_BYTES as f64
        {
            return Err(Error::OutOfMemory {});
        }
        let (m, dtype, pitch) =
            (problem.sizes().0, problem.a.dtype.of_sums(), partial_pitch(problem));
        let (ld, layers) = ((pitch / dtype.bytes()) as usize, problem.batch() * slices as usize);
        let base = self.reserve::<u8>(c"the bytes of the partial sums", (layers * m) as u64, pitch);
        Ok(Operand { base, extent: Extent::new(m, ld, ld, 1)?.batched(layers, m * ld)?, dtype })
    }

    pub(super) fn reduce(
        &mut self,
        problem: &Problem,
        partials: &Operand,
        slices: u32,
        hurries: bool,
    ) -> Result<()> {
        let image = helper_image(&compiled::SHAPES_REDUCE, self.card)?;
        let (&Problem { alpha, beta, c, .. }, (m, n, _)) = (problem, problem.sizes());
        let chunks = partials.lines().length / TMA_ALIGNMENT;
        let all_chunks = (problem.batch() * m) as u64 * chunks;
        // A lane takes as many slices as it loads at once, unless there are threads enough.
        let is_enough = |bits: &u32| {
            slices >> bits <= image.geometry.tile_k
                || all_chunks << bits >= u64::from(self.card.sms) * REDUCING_THREADS
        };
        let team_bits = (0..MOST_TEAM_BITS).find(is_enough).unwrap_or(MOST_TEAM_BITS);
        let params = ReduceParams {
            partials: partials.address(),
            c: c.address(),
            ldc: c.extent.ld as i64,
            stride: c.extent.batch_stride as i64,
            alpha,
            beta,
            m: m as i32,
            n: n as i32,
            batch: problem.batch() as i32,
            chunks: chunks as i32,
            slices: slices as i32,
            team_bits,
            hurries,
        };
        let blocks = (all_chunks << team_bits).div_ceil(image.geometry.threads.into()) as u32;
        self.launch(image, &format!("_{}", c.dtype), blocks, Arguments::Reduce(params))
    }
}
