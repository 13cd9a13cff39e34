//! The partial sums of a split-k product, and the launch that adds them up.

use crate::backend::Arguments;
use crate::catalog::{Precision, Rung};
use crate::matrix::{Extent, Operand};
use crate::module::compiled;
use crate::params::ReduceParams;
use crate::plan::builder::{Planner, helper_image};
use crate::plan::gemm::Gemm;
use crate::plan::split_k::{partial_bytes, partial_pitch};
use crate::plan::tensor_maps::TMA_ALIGNMENT;
use crate::{Error, Result};

/// `reduce.cu` counts chunks of 16 bytes in 32 bits, and the tile kernels their work tiles in 31.
const MOST_PARTIAL_BYTES: u64 = 1 << 34;

/// The most lanes that share the splits of one chunk, and the threads to an SM that are worth it.
const MOST_TEAM_BITS: u32 = 4;
const REDUCING_THREADS: u64 = 512;

impl Planner<'_> {
    /// A layer for each product and split, as wide as C in whole chunks.
    pub(super) fn partials(&mut self, problem: &Gemm, k_splits: u32) -> Result<Operand> {
        if problem.batch() as f64 * partial_bytes(problem, k_splits.into())
            > MOST_PARTIAL_BYTES as f64
        {
            return Err(Error::OutOfMemory {});
        }
        let (m, dtype, pitch) =
            (problem.sizes().0, problem.a.dtype.accumulator(), partial_pitch(problem));
        let (ld, layers) = ((pitch / dtype.bytes()) as usize, problem.batch() * k_splits as usize);
        let base = self.reserve::<u8>(c"the bytes of the partial sums", (layers * m) as u64, pitch);
        Ok(Operand { base, extent: Extent::new(m, ld, ld, 1)?.batched(layers, m * ld)?, dtype })
    }

    pub(super) fn reduce(
        &mut self,
        (kernel, problem): (&Rung, &Gemm),
        partials: &Operand,
        k_splits: u32,
        pdl_trigger: bool,
    ) -> Result<()> {
        let image = helper_image(&compiled::LIBRARY_REDUCE, self.card)?;
        let (c, (m, n, _)) = (problem.c, problem.sizes());
        let chunks = partials.lines().length / TMA_ALIGNMENT;
        let all_chunks = (problem.batch() * m) as u64 * chunks;
        // A lane takes as many splits as it loads at once, unless there are threads enough.
        let is_enough = |bits: &u32| {
            k_splits >> bits <= image.geometry.tile_k
                || all_chunks << bits >= u64::from(self.card.sms) * REDUCING_THREADS
        };
        let team_bits = (0..MOST_TEAM_BITS).find(is_enough).unwrap_or(MOST_TEAM_BITS);
        let params = ReduceParams {
            partials: partials.address(),
            c: c.into(),
            ldc: c.extent.ld as i64,
            epilogue: problem.epilogue_params(),
            m: m as i32,
            n: n as i32,
            batch: problem.batch() as i32,
            chunks: chunks as i32,
            k_splits: k_splits as i32,
            team_bits: team_bits as i32,
            pdl_trigger,
            adds_in_f64: kernel.precision() == Precision::Split,
            is_done: 0,
        };
        let blocks = (all_chunks << team_bits).div_ceil(image.geometry.threads.into()) as u32;
        self.launch(image, &format!("_{}", c.dtype), blocks, Arguments::Reduce(params))
    }
}
