//! Measures one problem: prepares it, checks each kernel, then times those that were right.

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::budget::{Load, TimingBudget};
use super::checked::{CheckedKernel, Checking};
use super::cublas::{Baseline, Library, Method};
use super::gpu::Gpu;
use super::suite::Job;
use super::timed::Timed;
use super::timer::{Interleaving, Runner, SHORT_SECONDS, can_capture};
use crate::Precision;
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::results::{Results, Row, Timing, baseline_name};
use crate::lab::{Result, output};

/// A longer launch is timed once.
const LONG_SECONDS: f64 = 1.0;

/// A checked kernel, on offer to a second timer such as criterion.
pub struct Sampler<'a> {
    pub name: &'static str,
    /// Roughly, for one launch.
    pub seconds: f64,
    /// Makes this many launches, and returns the seconds that they took together.
    pub time: &'a mut dyn FnMut(u64) -> Result<f64>,
}

/// The jobs are of one product, and differ by their epilogues. They share its data and its reference,
/// and are timed in the same rounds, so that their times can be compared too.
pub fn run(
    gpu: &Gpu,
    library: Option<&Library>,
    jobs: &[&Job],
    budget: TimingBudget,
    timed: &mut Timed,
    sample: &mut dyn FnMut(&Job, Sampler) -> Result<()>,
) -> Result<()> {
    let with_inputs = jobs.iter().find(|job| job.case.epilogue.bias.is_some()).unwrap_or(&jobs[0]);
    let case = Case { seed: gpu.device.setup.seed, ..with_inputs.case };
    let problem = with_inputs.product().problem();
    let kernels = || jobs.iter().flat_map(|job| &job.kernels);
    let lowered = kernels().map(|kernel| kernel.precision()).find(|&at| at != Precision::Ieee);
    let mut engines = vec![Vec::new(); jobs.len()];
    for (job, engines) in jobs.iter().zip(&mut engines) {
        for &kernel in &job.kernels {
            engines.extend(timed.set_aside(kernel.name(), gpu.device.engine(kernel))?);
        }
    }
    if engines.iter().all(Vec::is_empty) && kernels().next().is_some() {
        return Ok(());
    }

    let progress = output::progress(engines.iter().map(|engines| engines.len() + 1).sum());
    progress.set_message(format!("{problem}: computing the f64 reference"));
    let copies =
        gpu.is_memory_bound(&case).then(|| gpu.copies_past_the_cache(&case)).transpose()?;
    let trial = Trial::new(&gpu.device, case)
        .and_then(|mut trial| trial.keep_copies(copies.unwrap_or(1)).map(|()| trial));
    let Some(trial) = &mut timed.set_aside(&problem, trial)? else { return Ok(()) };
    let random = &mut SmallRng::seed_from_u64(case.seed);

    let mut baselines = Vec::new();
    for job in jobs {
        trial.set_epilogue(job.case.epilogue)?;
        let mut of_job = Vec::new();
        for (library, at) in job.baselines().filter_map(|at| Some((library?, at))) {
            of_job.extend(timed.set_aside("cuBLAS", Baseline::new(library, gpu, trial, at))?);
        }
        baselines.push(of_job);
    }
    let mut checking = Checking { gpu, trial, budget, timed, random, progress };
    let mut all_checked = Vec::new();
    for ((job, engines), baselines) in jobs.iter().zip(engines).zip(&baselines) {
        all_checked.push(checking.job(job, engines, baselines)?);
    }
    drop(checking);

    let mut short = Vec::new();
    for (job, checked) in jobs.iter().zip(&mut all_checked) {
        for kernel in checked.iter_mut().filter(|kernel| kernel.row.seconds <= LONG_SECONDS) {
            let time = &mut |launches| kernel.runner.time(gpu, trial, launches);
            sample(job, Sampler { name: kernel.name, seconds: kernel.row.seconds, time })?;
            short.push(kernel);
        }
    }

    let as_graphs =
        can_capture(&case) && short.iter().any(|kernel| kernel.row.seconds < SHORT_SECONDS);
    let load = Load::of(&case, lowered.unwrap_or_default()).in_forms(jobs.len());
    let schedule = budget.for_timing(load, as_graphs);
    let progress =
        output::progress(schedule.rounds * short.len()).with_message(format!("{problem}: timing"));
    let runners: Vec<_> = short.iter().map(|kernel| (&kernel.runner, kernel.row.seconds)).collect();
    let samples = Interleaving { gpu, schedule, as_graphs, random }
        .run(trial, &runners, || progress.inc(1))?;
    for (CheckedKernel { row, .. }, samples) in short.iter_mut().zip(samples) {
        samples.record(row, if as_graphs { Timing::Graph } else { Timing::Interleaved });
    }
    all_checked.into_iter().for_each(|checked| record(&mut timed.results, checked, copies));
    Ok(())
}

/// cuBLAS comes last, so the rows that it is the baseline of are there.
fn record(results: &mut Results, checked: Vec<CheckedKernel>, copies: Option<usize>) {
    let mut rows: Vec<Row> = Vec::new();
    for CheckedKernel { name, runner, mut row, modules } in checked {
        results.add_kernels(modules);
        row.copies = copies;
        let seconds = Some(row.seconds);
        match runner {
            Runner::Ladder(..) => {
                rows.push(row);
                continue;
            }
            Runner::Cublas(_, Method::Atomics) => {
                rows.iter_mut().for_each(|row| row.atomics_seconds = seconds)
            }
            Runner::Cublas(_, method) => {
                row.heuristic = method.heuristic();
                let compared =
                    rows.iter_mut().filter(|row| baseline_name(row.baseline_precision()) == name);
                for row in compared.chain([&mut row]) {
                    (row.baseline, row.baseline_seconds) = (Some(method.name().into()), seconds);
                }
            }
        }
        results.baselines.push(row);
    }
    results.rows.extend(rows);
}
