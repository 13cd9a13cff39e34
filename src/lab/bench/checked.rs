//! What comes before any timing: each kernel's first call is checked, and cuBLAS's best is found.

use std::time::Instant;

use indicatif::ProgressBar;
use rand::rngs::SmallRng;

use super::budget::{Load, TimingBudget};
use super::cublas::{Baseline, Method};
use super::gpu::Gpu;
use super::suite::Job;
use super::timed::Timed;
use super::timer::{BurstSchedule, Interleaving, Runner, SHORT_SECONDS};
use crate::lab::check::Trial;
use crate::lab::device::{Kernel, KernelEngine};
use crate::lab::results::{BASELINE, BASELINE_ATOMICS, Row, baseline_name};
use crate::lab::table::median;
use crate::lab::{LabError, Result};
use crate::module::Module;
use crate::{Error, Precision};

/// A kernel, or one of cuBLAS's, that has passed its check.
pub struct CheckedKernel<'a> {
    pub name: &'static str,
    pub runner: Runner<'a>,
    /// Until it has been timed, with the rough time of one call.
    pub row: Row,
    /// All that its call launches.
    pub modules: Vec<&'static Module>,
}

/// Checks the jobs of one product, on a trial of it.
pub struct Checking<'r> {
    pub gpu: &'r Gpu,
    pub trial: &'r mut Trial,
    pub budget: TimingBudget,
    pub timed: &'r mut Timed,
    pub random: &'r mut SmallRng,
    /// It takes a step for each kernel, and one for each job's baselines.
    pub progress: ProgressBar,
}

impl Checking<'_> {
    /// The job's kernels that are right, and then the best of each baseline. The others are set aside.
    pub fn job<'a>(
        &mut self,
        job: &Job,
        engines: Vec<KernelEngine>,
        baselines: &'a [Baseline],
    ) -> Result<Vec<CheckedKernel<'a>>> {
        let Self { gpu, trial, budget, timed, random, progress } = self;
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
            let load = Load::of(&job.case, baseline.precision);
            let schedule = |as_graphs| budget.for_ranking(load, as_graphs);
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
        Ok(checked)
    }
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
