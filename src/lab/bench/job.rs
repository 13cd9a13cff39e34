//! One problem's course: prepare it, check each entrant, then time those that were right.

use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::cublas::{Baseline, Library, Method};
use super::gpu::Gpu;
use super::suite::Job;
use super::timer::{Pace, Runner, Samples, Turns};
use crate::Error;
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::results::{Row, Timing};
use crate::lab::{Failure, Result, output};

/// cuBLAS's name among the entrants.
pub const BASELINE: &str = "cublas";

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
    pub baseline: Option<Row>,
    pub wrong: Vec<String>,
    pub skipped: Vec<String>,
}

struct Entrant<'a> {
    name: &'static str,
    runner: Runner<'a>,
    error: f64,
    first_call_seconds: f64,
    /// Of the second call.
    seconds: f64,
}

pub fn run(
    gpu: &Gpu,
    library: Option<&Library>,
    job: &Job,
    seed: u64,
    is_hasty: bool,
    sample: &mut dyn FnMut(Sampler) -> Result<()>,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let case = job.case(seed);
    let problem = case.problem();
    let is_at_the_limit = case.types.input.is_half() && !is_hasty;
    let long_pace = if is_at_the_limit { Pace::AT_THE_POWER_LIMIT } else { Pace::USUAL };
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
    let trial = Trial::new(&gpu.device, case);
    let Some(trial) = &mut outcome.sift(&problem, trial)? else { return Ok(outcome) };
    let random = &mut SmallRng::seed_from_u64(seed);

    let mut entrants = Vec::new();
    for (kernel, engine) in engines {
        progress.set_message(format!("{problem}: checking {kernel}"));
        let entrant = enter(gpu, trial, kernel.name(), Runner::Ladder(engine));
        entrants.extend(outcome.sift(&format!("{kernel} on {problem}"), entrant)?);
        progress.inc(1);
    }
    progress.set_message(format!("{problem}: finding cuBLAS's best"));
    let baseline = library.map(|library| Baseline::new(library, gpu, trial)).transpose();
    let baseline = outcome.sift("cuBLAS", baseline)?.flatten();
    if let Some(baseline) = &baseline {
        entrants.extend(outcome.sift(
            &format!("cuBLAS on {problem}"),
            best_of(baseline, gpu, trial, long_pace, random),
        )?);
    }
    drop(progress);

    let quick: Vec<_> = entrants.iter().filter(|entrant| entrant.seconds <= LONG_SECONDS).collect();
    for &&Entrant { name, ref runner, seconds, .. } in &quick {
        sample(Sampler { name, seconds, time: &mut |launches| runner.time(gpu, trial, launches) })?;
    }

    let as_graphs = quick.iter().any(|entrant| entrant.seconds < SHORT_SECONDS);
    let pace = if as_graphs { Pace::USUAL } else { long_pace };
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
    Ok(outcome)
}

/// Makes an entrant's first call and checks it, then times a second.
fn enter<'a>(
    gpu: &Gpu,
    trial: &mut Trial,
    name: &'static str,
    runner: Runner<'a>,
) -> Result<Entrant<'a>> {
    trial.reset()?;
    let first_call_seconds = runner.watch(trial.case, || {
        let start = Instant::now();
        runner.launch(trial)?;
        gpu.stream().synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    })?;
    let error = runner.watch(trial.case, || trial.judge())?;
    let seconds = runner.watch(trial.case, || runner.time(gpu, trial, 1))?;
    Ok(Entrant { name, runner, error, first_call_seconds, seconds })
}

/// The fastest of plain cuBLAS and cuBLASLt's heuristics. Its figure comes from fresh timings
/// later, since the best of several flatters itself. The first call is plain cuBLAS's.
fn best_of<'a>(
    baseline: &'a Baseline,
    gpu: &Gpu,
    trial: &mut Trial,
    long_pace: Pace,
    random: &mut SmallRng,
) -> Result<Entrant<'a>> {
    let plain = enter(gpu, trial, BASELINE, Runner::Cublas(baseline, Method::Plain))?;
    let mut runners = vec![plain.runner.clone()];
    for method in baseline.heuristics()? {
        // This loads the kernel, which no timing should include, and weeds out what cannot run.
        let runner = Runner::Cublas(baseline, method);
        if runner.launch(trial).is_ok() {
            runners.push(runner);
        }
    }

    let candidates: Vec<_> = runners.iter().map(|runner| (runner, plain.seconds)).collect();
    let as_graphs = plain.seconds < SHORT_SECONDS;
    let burst = if as_graphs { Pace::USUAL } else { long_pace }.burst;
    let pace = Pace { burst, rounds: 1, ..Pace::USUAL };
    let turns = Turns { gpu, pace, as_graphs, random };
    let samples = turns.take(trial, &candidates, || ())?;
    let mut ranked: Vec<_> = samples.iter().map(Samples::median).zip(runners).collect();
    ranked.sort_by(|x, y| x.0.total_cmp(&y.0));
    for (_, runner) in ranked {
        if matches!(runner, Runner::Cublas(_, Method::Plain)) {
            break;
        }
        match enter(gpu, trial, BASELINE, runner) {
            // An algorithm that fails the check is no baseline, and the next fastest stands in.
            Err(Failure::Run(_)) => {}
            winner => {
                return Ok(Entrant { first_call_seconds: plain.first_call_seconds, ..winner? });
            }
        }
    }
    Ok(plain)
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
        let mut baseline = None;
        for entrant in entrants {
            let own = (entrant.seconds <= LONG_SECONDS).then(|| samples.next()).flatten();
            let seconds = own.as_ref().map_or(entrant.seconds, Samples::median);
            let row = Row {
                spread: own.as_ref().map_or(0.0, Samples::spread),
                first_call_seconds: Some(entrant.first_call_seconds),
                timing: if own.is_some() { timing } else { Timing::Once },
                clock_mhz: own.and_then(|own| own.clock_mhz),
                ..Row::new(entrant.name, case, seconds, entrant.error)
            };
            if let Runner::Cublas(_, method) = entrant.runner {
                baseline = Some((method.name().to_owned(), row.seconds));
                self.baseline = Some(Row { heuristic: method.heuristic(), ..row });
            } else {
                self.rows.push(row);
            }
        }
        for row in self.rows.iter_mut().chain(&mut self.baseline) {
            (row.baseline, row.baseline_seconds) = baseline.clone().unzip();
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
