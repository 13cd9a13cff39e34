//! Finds a kernel's neighbours on the ladder, by rough timings on this card.

use super::gpu::Gpu;
use super::suite::Job;
use super::timer::Runner;
use crate::Error;
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::kernel::Kernel;
use crate::lab::{Failure, Result};

/// Coming down the ladder, the last rung that is faster than the best of the job's kernels, and
/// the first that is not.
pub fn rungs(gpu: &Gpu, job: &Job) -> Result<Vec<Kernel>> {
    let case = Case::plain(job.shape, job.layout, gpu.device.setup.seed);
    let trial = &mut Trial::new(&gpu.device, case)?;
    let mut seconds = |kernel| {
        let runner = Runner::Ladder(gpu.device.engine(kernel)?);
        // The first call loads the kernel.
        runner.watch(case, || runner.time(gpu, trial, 1))?;
        runner.watch(case, || runner.time(gpu, trial, 1))
    };
    let mut best = f64::INFINITY;
    for &kernel in &job.kernels {
        best = best.min(seconds(kernel)?);
    }
    let mut above = None;
    for rung in Kernel::every_rung().into_iter().rev() {
        match seconds(rung) {
            Err(Failure::Library(Error::Unsupported { .. })) => {}
            Ok(own) if own < best => above = Some(rung),
            slower => return slower.map(|_| [rung].into_iter().chain(above).collect()),
        }
    }
    Ok(above.into_iter().collect())
}
