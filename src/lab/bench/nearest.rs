//! Finds a kernel's neighbours on the ladder, by rough timings on this card.

use super::gpu::Gpu;
use super::suite::Job;
use super::timer::Runner;
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::device::Kernel;
use crate::lab::{LabError, Result};
use crate::{Error, Precision};

/// Only a small product reorders the ladder by much, so below a rung that takes this long, and
/// twice as long as the reader's kernel, there is no need to wait for the others.
const LONG_SECONDS: f64 = 0.02;

/// The rungs on either side, in speed, of the best of the job's kernels.
pub fn rungs(gpu: &Gpu, job: &Job) -> Result<Vec<Kernel>> {
    let case = Case { seed: gpu.device.setup.seed, ..job.case };
    let trial = &mut Trial::new(&gpu.device, case)?;
    let mut seconds = |kernel| {
        let runner = Runner::Ladder(gpu.device.engine(kernel)?, case.epilogue);
        // The first call loads the kernel.
        runner.watch(case, || runner.time(gpu, trial, 1))?;
        runner.watch(case, || runner.time(gpu, trial, 1))
    };
    let mut best = f64::INFINITY;
    for &kernel in &job.kernels {
        best = best.min(seconds(kernel)?);
    }
    let mut timed = Vec::new();
    // A kernel is not ranked against rungs that give up more precision than it does.
    let is_comparable = |rung: &Kernel| {
        let precision = rung.precision();
        precision == Precision::Ieee
            || job.kernels.iter().any(|kernel| kernel.precision() == precision)
    };
    for rung in Kernel::ladder(case.types.input).into_iter().rev().filter(is_comparable) {
        let time = match seconds(rung) {
            Err(LabError::Library(Error::Unsupported { .. })) => continue,
            time => time?,
        };
        timed.push((rung, time));
        if time > LONG_SECONDS.max(2.0 * best) {
            break;
        }
    }
    Ok(neighbours(timed, best))
}

/// The next slower and the next faster, of those that there are.
fn neighbours<T: Copy>(mut timed: Vec<(T, f64)>, seconds: f64) -> Vec<T> {
    timed.sort_by(|x, y| y.1.total_cmp(&x.1));
    let (slower, faster) = timed.split_at(timed.partition_point(|pair| pair.1 >= seconds));
    slower.last().into_iter().chain(faster.first()).map(|pair| pair.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_go_by_speed_whatever_the_ladder_s_order() {
        let among = |seconds| neighbours(vec![("top", 8.0), ("mid", 3.0), ("low", 5.0)], seconds);
        assert_eq!(among(4.0), ["low", "mid"]);
        assert_eq!(among(6.0), ["top", "low"]);
        assert_eq!([among(1.0), among(9.0)], [["mid"], ["top"]]);
    }
}
