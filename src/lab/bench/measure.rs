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
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::device::Kernel;
use crate::lab::results::{BASELINE, BASELINE_ATOMICS, Results, Row, Timing, baseline_name};
use crate::lab::table::median;
use crate::lab::{LabError, Result, output};
use crate::module::Module;
use crate::{Error, Precision};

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
    let load = |precision| Load::of(&case, precision);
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
    let mut all_checked = Vec::new();
    for ((job, engines), baselines) in jobs.iter().zip(engines).zip(&baselines) {
        let (problem, epilogue, mut checked) = (job.case.problem(), job.case.epilogue, Vec::new());
        let with_worst = job.case.is_blas()
            && job.kernels.iter().any(|kernel| kernel.precision() == Precision::Split);
        trial.set_epilogue(epilogue)?;
        for engine in engines {
            let kernel = engine.kernel;
            progress.set_message(format!("{problem}: checking {kernel}"));
            let outcome = trial.keep_workspace_for(&engine).and_then(|()| {
                let runner = Runner::Ladder(engine, epilogue);
                check_first_call(gpu, trial, kernel.name(), runner, with_worst)
            });
            checked.extend(timed.set_aside(&format!("{kernel} on {problem}"), outcome)?);
            progress.inc(1);
        }
        progress.set_message(format!("{problem}: finding cuBLAS's best"));
        for baseline in baselines {
            let schedule = |as_graphs| budget.for_ranking(load(baseline.precision), as_graphs);
            let best = best_of(baseline, gpu, trial, schedule, with_worst, random);
            checked.extend(timed.set_aside(&format!("cuBLAS on {problem}"), best)?);
            if baseline.is_symmetric() {
                let runner = Runner::Cublas(baseline, Method::Atomics);
                let kernel = check_first_call(gpu, trial, BASELINE_ATOMICS, runner, false);
                let what = format!("cuBLAS with atomics on {problem}");
                checked.extend(timed.set_aside(&what, kernel)?);
            }
        }
        progress.inc(1);
        all_checked.push(checked);
    }
    drop(progress);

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
    let schedule = budget.for_timing(load(lowered.unwrap_or_default()), as_graphs);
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
        Runner::Ladder(engine, _) if is_on_one => Some(trial.workspace_bytes(engine)? as u64),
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
            Runner::Ladder(engine, _) => trial.launch_observed(engine),
            Runner::Cublas(..) => runner.launch(trial),
        }?;
        gpu.stream().synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    })
}

/// The fastest of the baseline's methods. Its figure comes from fresh timings later, since the best of
/// several flatters itself. The first call is that of the first method, which for a plain product is
/// plain cuBLAS. `schedule` is told whether the calls are replayed from graphs.
fn best_of<'a>(
    baseline: &'a Baseline,
    gpu: &Gpu,
    trial: &mut Trial,
    schedule: impl Fn(bool) -> BurstSchedule,
    with_worst: bool,
    random: &mut SmallRng,
) -> Result<CheckedKernel<'a>> {
    let is_plain = |runner: &Runner| matches!(runner, Runner::Cublas(_, Method::Plain));
    let (mut runners, mut first_call_seconds) = (Vec::new(), None);
    for runner in baseline.methods()?.into_iter().map(|method| Runner::Cublas(baseline, method)) {
        // This loads the kernel, which no timing should include, and weeds out what cannot run.
        match first_call(gpu, trial, &runner) {
            Err(LabError::Run(_)) if !is_plain(&runner) => continue,
            outcome => first_call_seconds = first_call_seconds.or(Some(outcome?)),
        }
        runners.push(runner);
    }
    let reason = "none of cuBLASLt's algorithms has this epilogue".into();
    let mut failure = Error::Unsupported { kernel: BASELINE, reason }.into();
    let Some(first) = runners.first() else { return Err(failure) };
    let seconds = first.estimate(gpu, trial)?;

    let candidates: Vec<_> = runners.iter().map(|runner| (runner, seconds)).collect();
    let as_graphs = seconds < SHORT_SECONDS;
    let interleaving = Interleaving { gpu, schedule: schedule(as_graphs), as_graphs, random };
    let samples = interleaving.run(trial, &candidates, || ())?.into_iter();
    let mut ranked: Vec<_> = samples.map(|mut all| median(&mut all.seconds)).zip(runners).collect();
    ranked.sort_by(|x, y| x.0.total_cmp(&y.0));
    for (_, runner) in ranked {
        let is_plain = is_plain(&runner);
        match check_first_call(gpu, trial, baseline_name(baseline.precision), runner, with_worst) {
            // An algorithm that fails the check is no baseline, and the next fastest stands in.
            Err(wrong @ LabError::Run(_)) if !is_plain => failure = wrong,
            outcome => {
                let best = outcome?;
                return Ok(CheckedKernel { row: Row { first_call_seconds, ..best.row }, ..best });
            }
        }
    }
    Err(failure)
}
