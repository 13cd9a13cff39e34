//! One case made ready on the GPU, to be run by one kernel after another.

use cudarc::driver::CudaSlice;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::expected::Expected;
use super::reference;
use super::stored::Stored;
use crate::lab::case::{Case, Shape};
use crate::lab::gpu::Gpu;
use crate::lab::{Failure, Result, filled};
use crate::matrix::Extent;
use crate::{Ladder, MatMut, MatRef};

/// Up to this many operations, the CPU computes the reference sooner than a launch would.
const CPU_REFERENCE_FLOPS: f64 = 1e6;

pub struct Trial {
    pub(crate) case: Case,
    /// Of A, B and C.
    pub(crate) extents: [Extent; 3],
    pub(crate) buffers: [CudaSlice<f32>; 3],
    expected: Expected,
    downloaded: Vec<f32>,
}

impl Trial {
    pub fn new(gpu: &Gpu, case: Case) -> Result<Self> {
        // The card's memory comes first, so that a case too large is refused at once.
        let extents = extents(&case)?;
        let [a, b, c] = extents.each_ref().map(|extent| gpu.allocate(Stored::len(extent)));
        let mut buffers = [a?, b?, c?];

        let random = &mut SmallRng::seed_from_u64(case.seed);
        let [a, b, c] = generate(&case, random)?;
        gpu.stream().memcpy_htod(&a.memory, &mut buffers[0])?;
        gpu.stream().memcpy_htod(&b.memory, &mut buffers[1])?;
        let product = if case.shape.flops() <= CPU_REFERENCE_FLOPS || case.alpha == 0.0 {
            reference::on_cpu(&a, &b)
        } else {
            reference::on_gpu(gpu, [(&a, &buffers[0]), (&b, &buffers[1])], random)?
        };
        let expected = Expected::new(case, &a, &b, c, product);
        drop((a, b));
        let downloaded = filled(expected.c.memory.len(), 0.0)?;
        Ok(Self { case, extents, buffers, expected, downloaded })
    }

    /// Runs the case on `ladder` from a fresh output, and returns the error of a right result.
    pub fn check(&mut self, ladder: &Ladder) -> Result<f64> {
        self.reset()?;
        self.launch(ladder)?;
        self.judge()
    }

    /// Puts C back as it was before any call, and waits until it is.
    pub fn reset(&mut self) -> Result<()> {
        let stream = self.buffers[2].stream().clone();
        stream.memcpy_htod(&self.expected.c.memory, &mut self.buffers[2])?;
        Ok(stream.synchronize()?)
    }

    pub fn launch(&mut self, ladder: &Ladder) -> Result<()> {
        let [a, b, c] = &mut self.buffers;
        let [a_extent, b_extent, c_extent] = self.extents;
        let (a, b) = (MatRef::within(a, a_extent)?, MatRef::within(b, b_extent)?);
        Ok(ladder.gemm(self.case.alpha, a, b, self.case.beta, MatMut::within(c, c_extent)?)?)
    }

    /// Waits for C and compares every element. Returns ‖C − C64‖ / ‖C64‖.
    pub fn judge(&mut self) -> Result<f64> {
        let stream = self.buffers[2].stream();
        stream.memcpy_dtoh(&self.buffers[2], &mut self.downloaded)?;
        stream.synchronize()?;
        let wrong = |words| Failure::Run(format!("wrong on {}: {words}", self.case));
        self.expected.judge(&self.downloaded).map_err(wrong)
    }

    /// All of C's memory, as last judged.
    pub fn output(&self) -> &[f32] {
        &self.downloaded
    }
}

fn extents(case: &Case) -> Result<[Extent; 3]> {
    let (Shape { m, n, k }, [a, b, c]) = (case.shape, case.placements);
    Ok([
        Stored::extent(m, k, case.layout.a_transposed, a)?,
        Stored::extent(k, n, case.layout.b_transposed, b)?,
        Stored::extent(m, n, case.c_col_major, c)?,
    ])
}

/// A, B and C. What the call must not read is NaN.
pub(super) fn generate(case: &Case, random: &mut impl Rng) -> Result<[Stored; 3]> {
    let [a, b, c] = extents(case)?;
    let mut matrix =
        |extent, scale| Stored::new(extent, (scale != 0.0).then_some(case.data), random);
    Ok([matrix(a, case.alpha)?, matrix(b, case.alpha)?, matrix(c, case.beta)?])
}
