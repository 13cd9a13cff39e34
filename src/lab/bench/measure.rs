//! Measures one problem: prepares it, checks each kernel, then times those that were right.

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::budget::{Load, TimingBudget};
use super::cublas::{Baseline, Library, Method};
use super::gpu::Gpu;
use super::suite::Job;
use super::timed::Timed;
use super::timer::{BurstSchedule, Interleaving, Runner, can_capture};
use crate::Precision;
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::device::Kernel;
use crate::lab::results::{BASELINE_ATOMICS, Results, Row, Timing, baseline_name};
use crate::lab::table::median;
use crate::lab::{LabError, Result, output};
use crate::module::Module;

/// A longer launch is timed once.
const LONG_SECONDS: f64 = 1.0;

/// If any kernel's call is shorter, all are timed as graph replays.
const SHORT_SECONDS: f64 = 50e-6;

/// A checked kernel, on offer to a second timer such as criterion.
pub struct Sampler<'a> {
    pub name: &'static str,
    /// Roughly, for one launch.
    pub seconds: f64,
    /// Makes this many launches, and returns the seconds that they took together.
    pub time: &'a mut dyn FnMut(u64) -> Result<f64>,
}

/// A kernel, or one of cuBLAS's, that has passed its check.
struct CheckedKernel<'a> {
    name: &'static str,
    runner: Runner<'a>,
    /// Until it has been timed, with the rough time of one call.
    row: Row,
    /// All that its call launches.
    modules: Vec<&'static Module>,
}

pub fn run(
    gpu: &Gpu,
    library: Option<&Library>,
    job: &Job,
    budget: TimingBudget,
    timed: &mut Timed,
    sample: &mut dyn FnMut(Sampler) -> Result<()>,
) -> Result<()> {
    let case = Case { seed: gpu.device.setup.seed, ..job.case };
    let problem = case.problem();
    let lowered =
        job.kernels.iter().map(|kernel| kernel.precision()).find(|&at| at != Precision::Ieee);
    let with_worst = job.kernels.iter().any(|kernel| kernel.precision() == Precision::Split);
    let mut engines = Vec::new();
    for &kernel in &job.kernels {
        engines.extend(timed.set_aside(kernel.name(), gpu.device.engine(kernel))?);
    }
    if engines.is_empty() && !job.kernels.is_empty() {
        return Ok(());
    }

    let progress = output::progress(engines.len() + 1);
    progress.set_message(format!("{problem}: computing the f64 reference"));
    let copies =
        gpu.is_memory_bound(&case).then(|| gpu.copies_past_the_cache(&case)).transpose()?;
    let load = |precision| Load::of(&case, precision);
    let trial = Trial::new(&gpu.device, case)
        .and_then(|mut trial| trial.keep_copies(copies.unwrap_or(1)).map(|()| trial));
    let Some(trial) = &mut timed.set_aside(&problem, trial)? else { return Ok(()) };
    let random = &mut SmallRng::seed_from_u64(case.seed);

    let mut checked = Vec::new();
    for engine in engines {
        let kernel = engine.kernel;
        progress.set_message(format!("{problem}: checking {kernel}"));
        let outcome = trial.keep_workspace_for(&engine).and_then(|()| {
            check_first_call(gpu, trial, kernel.name(), Runner::Ladder(engine), with_worst)
        });
        checked.extend(timed.set_aside(&format!("{kernel} on {problem}"), outcome)?);
        progress.inc(1);
    }
    progress.set_message(format!("{problem}: finding cuBLAS's best"));
    let mut baselines = Vec::new();
    for (library, precision) in job.baselines().filter_map(|at| Some((library?, at))) {
        baselines.extend(timed.set_aside("cuBLAS", Baseline::new(library, gpu, trial, precision))?);
    }
    for baseline in &baselines {
        let schedule = |as_graphs| budget.for_ranking(load(baseline.precision), as_graphs);
        let best = best_of(baseline, gpu, trial, schedule, with_worst, random);
        checked.extend(timed.set_aside(&format!("cuBLAS on {problem}"), best)?);
        if baseline.is_symmetric() {
            let runner = Runner::Cublas(baseline, Method::Atomics);
            let kernel = check_first_call(gpu, trial, BASELINE_ATOMICS, runner, false);
            checked.extend(timed.set_aside(&format!("cuBLAS with atomics on {problem}"), kernel)?);
        }
    }
    drop(progress);

    let is_short = |kernel: &&mut CheckedKernel| kernel.row.seconds <= LONG_SECONDS;
    let mut short: Vec<_> = checked.iter_mut().filter(is_short).collect();
    for CheckedKernel { name, runner, row, .. } in &short {
        let time = &mut |launches| runner.time(gpu, trial, launches);
        sample(Sampler { name, seconds: row.seconds, time })?;
    }

    let as_graphs =
        can_capture(&case) && short.iter().any(|kernel| kernel.row.seconds < SHORT_SECONDS);
    let schedule = budget.for_timing(load(lowered.unwrap_or_default()), as_graphs);
    let progress =
        output::progress(schedule.rounds * short.len()).with_message(format!("{problem}: timing"));
    let runners: Vec<_> = short.iter().map(|kernel| (&kernel.runner, kernel.row.seconds)).collect();
    let samples = Interleaving { gpu, schedule, as_graphs, random }
        .run(trial, &runners, || progress.inc(1))?;
    for (CheckedKernel { row, .. }, samples) in short.iter_mut().zip(samples) {
        samples.record(row, if as_graphs { Timing::Graph } else { Timing::Interleaved });
    }
    record(&mut timed.results, checked, copies);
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
            Runner::Ladder(_) => {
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

/// Makes a kernel's first call and checks it, then times it roughly. `with_worst` has it find the
/// largest error of an element too.
fn check_first_call<'a>(
    gpu: &Gpu,
    trial: &mut Trial,
    name: &'static str,
    runner: Runner<'a>,
    with_worst: bool,
) -> Result<CheckedKernel<'a>> {
    trial.reset()?;
    drop(gpu.device.launch_log.take());
    let first_call_seconds = first_call(gpu, trial, &runner)?;
    let modules = gpu.device.launch_log.take().collect();
    let error = runner.watch(trial.case, || trial.verify())?;
    let (route, worst_ratio) =
        (trial.route(), with_worst.then(|| trial.worst_ratio()).transpose()?);
    let seconds = runner.watch(trial.case, || runner.estimate(gpu, trial))?;
    let is_on_one = trial.case.level2.is_some_and(|level2| level2.devices.is_none());
    let workspace_bytes = match &runner {
        Runner::Ladder(engine) if is_on_one => Some(trial.workspace_bytes(engine)? as u64),
        _ => None,
    };
    let row = Row {
        chosen: route.filter(|_| name == Kernel::AUTO.name()).map(|route| route.rung.name().into()),
        // For the automatic choice it may be more than was allowed.
        precision: route.map_or(trial.arithmetic, |route| route.rung.precision()).to_string(),
        path: route.and_then(|route| route.path_name()).map(String::from),
        patches: route.map(|route| route.patches.into()).filter(|&count| count > 0),
        first_call_seconds: Some(first_call_seconds),
        worst_ratio,
        workspace_bytes,
        ..Row::new(name, &trial.case, seconds, error)
    };
    Ok(CheckedKernel { name, runner, row, modules })
}

/// The seconds that a call takes by the host's clock.
fn first_call(gpu: &Gpu, trial: &mut Trial, runner: &Runner) -> Result<f64> {
    runner.watch(trial.case, || {
        let start = Instant::now();
        match runner {
            Runner::Ladder(engine) => trial.launch_observed(engine),
            Runner::Cublas(..) => runner.launch(trial),
        }?;
        gpu.stream().synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    })
}

/// The fastest of plain cuBLAS and cuBLASLt's heuristics. Its figure comes from fresh timings
/// later, since the best of several flatters itself. The first call is plain cuBLAS's. `schedule`
/// is told whether the calls are replayed from graphs.
fn best_of<'a>(
    baseline: &'a Baseline,
    gpu: &Gpu,
    trial: &mut Trial,
    schedule: impl Fn(bool) -> BurstSchedule,
    with_worst: bool,
    random: &mut SmallRng,
) -> Result<CheckedKernel<'a>> {
    let plain = Runner::Cublas(baseline, Method::Plain);
    let (first_call_seconds, seconds) =
        (first_call(gpu, trial, &plain)?, plain.estimate(gpu, trial)?);
    let mut runners = vec![plain.clone()];
    for method in baseline.heuristics()? {
        // This loads the kernel, which no timing should include, and weeds out what cannot run.
        let runner = Runner::Cublas(baseline, method);
        if runner.launch(trial).is_ok() {
            runners.push(runner);
        }
    }

    let candidates: Vec<_> = runners.iter().map(|runner| (runner, seconds)).collect();
    let as_graphs = seconds < SHORT_SECONDS;
    let interleaving = Interleaving { gpu, schedule: schedule(as_graphs), as_graphs, random };
    let samples = interleaving.run(trial, &candidates, || ())?.into_iter();
    let mut ranked: Vec<_> = samples.map(|mut all| median(&mut all.seconds)).zip(runners).collect();
    ranked.sort_by(|x, y| x.0.total_cmp(&y.0));
    let mut ranked = ranked.into_iter().map(|(_, runner)| runner);
    let mut best = loop {
        let runner = ranked.next().unwrap_or_else(|| plain.clone());
        let is_plain = matches!(runner, Runner::Cublas(_, Method::Plain));
        match check_first_call(gpu, trial, baseline_name(baseline.precision), runner, with_worst) {
            // An algorithm that fails the check is no baseline, and the next fastest stands in.
            Err(LabError::Run(_)) if !is_plain => {}
            outcome => break outcome?,
        }
    };
    best.row.first_call_seconds = Some(first_call_seconds);
    Ok(best)
}
