//! One problem's course: prepare it, check each entrant, then time those that were right.

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::cublas::{Baseline, Library, Method};
use super::effort::{Effort, Load};
use super::gpu::Gpu;
use super::suite::Job;
use super::timer::{Pace, Runner, Samples, Turns, can_capture};
use super::{BASELINE_ATOMICS, baseline_name};
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::kernel::Kernel;
use crate::lab::results::{Row, Timing};
use crate::lab::route::Route;
use crate::lab::{Failure, Result, output};
use crate::{Error, Precision};

/// A longer launch is timed once.
const LONG_SECONDS: f64 = 1.0;

/// If any entrant's call is shorter, all are timed as graph replays.
const SHORT_SECONDS: f64 = 50e-6;

/// A checked entrant, on offer to a second timer such as criterion.
pub struct Sampler<'a> {
    pub name: &'static str,
    /// Roughly, for one launch.
    pub seconds: f64,
    /// Makes this many launches, and returns the seconds that they took together.
    pub time: &'a mut dyn FnMut(u64) -> Result<f64>,
}

#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<Row>,
    pub baselines: Vec<Row>,
    pub wrong: Vec<String>,
    pub skipped: Vec<String>,
}

struct Entrant<'a> {
    name: &'static str,
    runner: Runner<'a>,
    /// What it did compute at, which for the automatic choice may be more than was allowed.
    precision: Precision,
    route: Option<Route>,
    error: f64,
    worst_ratio: Option<f64>,
    /// Of a level-2 call on one device.
    workspace_bytes: Option<u64>,
    first_call_seconds: f64,
    /// Roughly, of a later call.
    seconds: f64,
}

pub fn run(
    gpu: &Gpu,
    library: Option<&Library>,
    job: &Job,
    seed: u64,
    effort: Effort,
    sample: &mut dyn FnMut(Sampler) -> Result<()>,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let case = job.case(seed);
    let problem = case.problem();
    let lowered = job.kernels.iter().map(|own| own.precision()).find(|&own| own != Precision::Ieee);
    let with_worst = job.kernels.iter().any(|own| own.precision() == Precision::Split);
    let mut engines = Vec::new();
    for &kernel in &job.kernels {
        engines.extend(
            outcome.sift(kernel.name(), gpu.device.engine(kernel))?.map(|engine| (kernel, engine)),
        );
    }
    if engines.is_empty() && !job.kernels.is_empty() {
        return Ok(outcome);
    }

    let progress = output::progress(engines.len() + 1);
    progress.set_message(format!("{problem}: computing the f64 reference"));
    let copies =
        gpu.is_memory_bound(&case).then(|| gpu.copies_past_the_cache(&case)).transpose()?;
    let load = |precision| Load::of(&case, precision);
    let trial = Trial::new(&gpu.device, case)
        .and_then(|mut trial| trial.keep_copies(copies.unwrap_or(1)).map(|()| trial));
    let Some(trial) = &mut outcome.sift(&problem, trial)? else { return Ok(outcome) };
    let random = &mut SmallRng::seed_from_u64(seed);

    let mut entrants = Vec::new();
    for (kernel, engine) in engines {
        progress.set_message(format!("{problem}: checking {kernel}"));
        let entrant = trial
            .keep_workspace_for(&engine)
            .and_then(|()| enter(gpu, trial, kernel.name(), Runner::Ladder(engine), with_worst));
        entrants.extend(outcome.sift(&format!("{kernel} on {problem}"), entrant)?);
        progress.inc(1);
    }
    progress.set_message(format!("{problem}: finding cuBLAS's best"));
    let mut baselines = Vec::new();
    for (library, precision) in
        library.iter().flat_map(|own| job.baselines().map(move |at| (own, at)))
    {
        baselines.extend(outcome.sift("cuBLAS", Baseline::new(library, gpu, trial, precision))?);
    }
    for baseline in &baselines {
        let pace = |as_graphs| effort.for_ranking(load(baseline.precision), as_graphs);
        let best = best_of(baseline, gpu, trial, pace, with_worst, random);
        entrants.extend(outcome.sift(&format!("cuBLAS on {problem}"), best)?);
        if baseline.is_symmetric() {
            let runner = Runner::Cublas(baseline, Method::Atomics);
            let entrant = enter(gpu, trial, BASELINE_ATOMICS, runner, false);
            entrants.extend(outcome.sift(&format!("cuBLAS with atomics on {problem}"), entrant)?);
        }
    }
    drop(progress);

    let quick: Vec<_> = entrants.iter().filter(|entrant| entrant.seconds <= LONG_SECONDS).collect();
    for &&Entrant { name, ref runner, seconds, .. } in &quick {
        sample(Sampler { name, seconds, time: &mut |launches| runner.time(gpu, trial, launches) })?;
    }

    let as_graphs =
        can_capture(&case) && quick.iter().any(|entrant| entrant.seconds < SHORT_SECONDS);
    let pace = effort.for_timing(load(lowered.unwrap_or_default()), as_graphs);
    let progress = output::progress(pace.rounds * quick.len())
        .with_message(format!("{problem}: timing in turns"));
    let runners: Vec<_> = quick.iter().map(|entrant| (&entrant.runner, entrant.seconds)).collect();
    let turns = Turns { gpu, pace, as_graphs, random };
    let samples = turns.take(trial, &runners, || progress.inc(1))?;
    outcome.record(
        &case,
        &entrants,
        samples,
        if as_graphs { Timing::Graph } else { Timing::Interleaved },
    );
    outcome.rows.iter_mut().chain(&mut outcome.baselines).for_each(|row| row.copies = copies);
    Ok(outcome)
}

/// Makes an entrant's first call and checks it, then times it roughly. `with_worst` has it find the
/// largest error of an element too.
fn enter<'a>(
    gpu: &Gpu,
    trial: &mut Trial,
    name: &'static str,
    runner: Runner<'a>,
    with_worst: bool,
) -> Result<Entrant<'a>> {
    trial.reset()?;
    let first_call_seconds = first_call(gpu, trial, &runner)?;
    let error = runner.watch(trial.case, || trial.judge())?;
    let (route, worst_ratio) =
        (trial.route(), with_worst.then(|| trial.worst_ratio()).transpose()?);
    let precision = route.map_or(trial.arithmetic, |route| route.rung.precision());
    let seconds = runner.watch(trial.case, || runner.estimate(gpu, trial))?;
    let workspace_bytes = match &runner {
        Runner::Ladder(engine) if trial.case.level2.is_some_and(|own| own.devices.is_none()) => {
            Some(trial.workspace_bytes(engine)? as u64)
        }
        _ => None,
    };
    Ok(Entrant {
        name,
        runner,
        precision,
        route,
        error,
        worst_ratio,
        workspace_bytes,
        first_call_seconds,
        seconds,
    })
}

/// The seconds that a call takes by the host's clock.
fn first_call(gpu: &Gpu, trial: &mut Trial, runner: &Runner) -> Result<f64> {
    runner.watch(trial.case, || {
        let start = Instant::now();
        runner.launch_observed(trial)?;
        gpu.stream().synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    })
}

/// The fastest of plain cuBLAS and cuBLASLt's heuristics. Its figure comes from fresh timings
/// later, since the best of several flatters itself. The first call is plain cuBLAS's. `pace`
/// is told whether the calls are replayed from graphs.
fn best_of<'a>(
    baseline: &'a Baseline,
    gpu: &Gpu,
    trial: &mut Trial,
    pace: impl Fn(bool) -> Pace,
    with_worst: bool,
    random: &mut SmallRng,
) -> Result<Entrant<'a>> {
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
    let turns = Turns { gpu, pace: pace(as_graphs), as_graphs, random };
    let samples = turns.take(trial, &candidates, || ())?;
    let mut ranked: Vec<_> = samples.iter().map(Samples::median).zip(runners).collect();
    ranked.sort_by(|x, y| x.0.total_cmp(&y.0));
    for (_, runner) in ranked {
        if matches!(runner, Runner::Cublas(_, Method::Plain)) {
            break;
        }
        match enter(gpu, trial, baseline.name(), runner, with_worst) {
            // An algorithm that fails the check is no baseline, and the next fastest stands in.
            Err(Failure::Run(_)) => {}
            winner => {
                return Ok(Entrant { first_call_seconds, ..winner? });
            }
        }
    }
    Ok(Entrant { first_call_seconds, ..enter(gpu, trial, baseline.name(), plain, with_worst)? })
}

impl Outcome {
    /// Sets aside what this machine cannot run or hold, and what failed its check. Only a fault of
    /// the card is passed on.
    fn sift<T>(&mut self, what: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(
                Failure::NoRoom(why) | Failure::Library(Error::Unsupported { reason: why, .. }),
            ) => {
                self.skipped.push(format!("{what}: {why}"));
            }
            Err(Failure::Library(error @ Error::OutOfMemory { .. })) => {
                self.skipped.push(format!("{what}: {error}"));
            }
            Err(Failure::Run(why)) => self.wrong.push(format!("{what}: {why}")),
            Err(fault) => return Err(Failure::Run(format!("{what}: {fault}"))),
        }
        Ok(None)
    }

    /// `samples` are those of the entrants that took turns, in their order.
    fn record(&mut self, case: &Case, entrants: &[Entrant], samples: Vec<Samples>, timing: Timing) {
        let mut samples = samples.into_iter();
        for entrant in entrants {
            let own = (entrant.seconds <= LONG_SECONDS).then(|| samples.next()).flatten();
            let seconds = own.as_ref().map_or(entrant.seconds, Samples::median);
            let row = Row {
                spread: own.as_ref().map_or(0.0, Samples::spread),
                first_call_seconds: Some(entrant.first_call_seconds),
                timing: if own.is_some() { timing } else { Timing::Once },
                clock_mhz: own.and_then(|own| own.clock_mhz),
                precision: entrant.precision.to_string(),
                path: entrant.route.and_then(|route| route.path_name()).map(String::from),
                patches: entrant.route.map(|route| route.patches.into()).filter(|&count| count > 0),
                worst_ratio: entrant.worst_ratio,
                workspace_bytes: entrant.workspace_bytes,
                chosen: (entrant.route.filter(|_| entrant.name == Kernel::AUTO.name()))
                    .map(|route| route.rung.name().into()),
                ..Row::new(entrant.name, case, seconds, entrant.error)
            };
            if entrant.name == BASELINE_ATOMICS {
                self.rows.iter_mut().for_each(|own| own.atomics_seconds = Some(seconds));
                self.baselines.push(row);
            } else if let Runner::Cublas(_, method) = entrant.runner {
                // cuBLAS comes last, so the rows that it is the baseline of are there.
                let (baseline, baseline_seconds) = (Some(method.name().to_owned()), Some(seconds));
                let precisions = entrants.iter().map(|own| own.precision);
                for (own, precision) in self.rows.iter_mut().zip(precisions) {
                    if baseline_name(precision) == entrant.name {
                        (own.baseline, own.baseline_seconds) = (baseline.clone(), baseline_seconds);
                    }
                }
                let heuristic = method.heuristic();
                self.baselines.push(Row { heuristic, baseline, baseline_seconds, ..row });
            } else {
                self.rows.push(row);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_machine_lacks_is_skipped() {
        let mut outcome = Outcome::default();
        let mut sift = |failure| outcome.sift::<()>("x", Err(failure));
        assert!(matches!(sift(Failure::NoRoom("full".into())), Ok(None)));
        assert!(matches!(sift(Failure::Run("a wrong reference".into())), Ok(None)));
        assert!(sift(Error::Driver { code: 700, description: String::new() }.into()).is_err());
        assert_eq!(outcome.skipped, ["x: full"]);
        assert_eq!(outcome.wrong, ["x: a wrong reference"]);
    }
}
