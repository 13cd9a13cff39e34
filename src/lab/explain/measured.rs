//! What a GPU adds to an explanation.

use std::time::Instant;

use serde::Serialize;

use super::candidate::Candidate;
use crate::Precision;
use crate::lab::bench::suite::Job;
use crate::lab::bench::{Bench, Gpu, TimingBudget};
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::device::{Kernel, LabDevice};
use crate::lab::results::Row;
use crate::lab::{LabError, Result};
use crate::plan::Estimate;

/// The kernels that are timed, from the one that runs down.
const TIMED: usize = 4;

/// The host's time is the least of this many rounds, each of calls that the stream can queue.
const ROUNDS: usize = 5;
const MOST_CALLS: f64 = 100.0;
const ROUND_SECONDS: f64 = 0.01;

#[derive(Serialize)]
pub struct Measured {
    pub seconds: f64,
    /// None if there is no cuBLAS.
    pub baseline_seconds: Option<f64>,
    /// For a repeated call to return, with its launches, and with a workspace from the pool.
    pub host_seconds: f64,
}

/// Checks and times the first of `kernels`, as the benchmark does, and notes their times in them.
pub fn measure(
    device: LabDevice,
    case: Case,
    precision: Precision,
    estimates: &[Estimate],
    kernels: &mut [Candidate],
) -> Result<Measured> {
    let timed: Vec<_> =
        estimates.iter().take(TIMED).map(|estimate| Kernel::Rung(estimate.rung)).collect();
    let (gpu, job) = (Gpu::new(device.clone())?, Job::of(&case, &timed));
    let outcome = Bench::one_job(gpu, job, TimingBudget::Quick)?;
    outcome.note_skipped();
    let results = outcome.results;
    if !outcome.wrong.is_empty() {
        return Err(LabError::Run(outcome.wrong.join("\n")));
    } else if results.rows.len() < timed.len() {
        let why = "it could not be timed: `--device emulator` explains without that";
        return Err(LabError::Run(why.into()));
    }
    for (kernel, row) in kernels.iter_mut().zip(&results.rows) {
        kernel.measured_seconds = Some(row.seconds);
    }
    let Row { seconds, baseline_seconds, .. } = results.rows[0];
    let host_seconds = host_seconds(&device, case, precision, seconds)?;
    Ok(Measured { seconds, baseline_seconds, host_seconds })
}

fn host_seconds(device: &LabDevice, case: Case, precision: Precision, seconds: f64) -> Result<f64> {
    let (gpu, engine) = (Gpu::new(device.clone())?, device.engine(Kernel::Auto(precision))?);
    let (trial, calls) =
        (&mut Trial::new(device, case)?, (ROUND_SECONDS / seconds).ceil().min(MOST_CALLS));
    (0..ROUNDS).try_fold(f64::INFINITY, |least, _| {
        let start = Instant::now();
        (0..calls as usize).try_for_each(|_| trial.launch(&engine))?;
        let each = start.elapsed().as_secs_f64() / calls;
        gpu.stream().synchronize()?;
        Ok(least.min(each))
    })
}
