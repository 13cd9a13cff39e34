//! `cargo bench`: criterion on every rung and on cuBLAS, then a table for each suite from
//! interleaved timing.
//!
//! A benchmark's id reads `fp32/4096x4096x4096-NN/cp-async` or `half/8192x8192x8192-NN-bf16/mma`,
//! so `cargo bench -- half`, `-- cp-async` and `-- 16384` all select what they say. The surveys, such
//! as `cargo bench -- sweep`, have too many problems for criterion, and get only their table.

mod filter;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use filter::Filter;
use gemm_ladder::lab::bench::suite::{Job, Suite};
use gemm_ladder::lab::bench::{Bench, Gpu, Sampler, baseline_name, untimed};
use gemm_ladder::lab::device::{Choice, DEFAULT_SEED, Device};
use gemm_ladder::lab::kernel::Kernel;
use gemm_ladder::lab::{Failure, Result, output, results};

/// The fewest that criterion allows. GPU timings are steady, and a launch may take a second.
const SAMPLES: usize = 10;
const WARM_UP: Duration = Duration::from_millis(100);
const SHORTEST_MEASUREMENT: Duration = Duration::from_millis(500);

fn main() -> ExitCode {
    output::exit_code(run())
}

fn run() -> Result<()> {
    let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let filter =
        Filter::new(words).map_err(|error| Failure::Input(format!("bad filter: {error}")))?;
    let mut criterion =
        Criterion::default().sample_size(SAMPLES).warm_up_time(WARM_UP).configure_from_args();

    let chosen = |suite: Suite| {
        let mut jobs = suite.jobs(DEFAULT_SEED);
        for job in &mut jobs {
            let group = group(suite, job);
            job.kernels.retain(|kernel| filter.matches(&format!("{group}/{kernel}")));
        }
        jobs.retain(|job| ids(suite, job).any(|id| filter.matches(&id)));
        (!jobs.is_empty()).then_some((suite, jobs))
    };
    let suites: Vec<_> = Suite::ALL.into_iter().filter_map(chosen).collect();
    let jobs = || suites.iter().flat_map(|(suite, jobs)| jobs.iter().map(|job| (*suite, job)));

    if filter.has("--list") {
        return (jobs().flat_map(|(suite, job)| ids(suite, job)))
            .filter(|id| filter.matches(id))
            .try_for_each(|id| output::print(format!("{id}: benchmark")));
    }
    if !filter.has("--bench") {
        return output::print("skipped: the benchmarks run under `cargo bench`");
    }
    if suites.is_empty() {
        return Err(Failure::Input(
            "no benchmark matches the filter: `cargo bench -- --list` names them".into(),
        ));
    }
    let device = Device::open(Choice::announce_default())?;
    if device.is_emulator() {
        let mut kernels = [Kernel::every_rung(), vec![Kernel::AUTO]].concat();
        let chosen = || jobs().flat_map(|(_, job)| &job.kernels);
        kernels.retain(|kernel| chosen().any(|other| other.name() == kernel.name()));
        return untimed::run(&device, &kernels);
    }

    let own_time = !filter.has("--measurement-time");
    let mut done = Vec::new();
    for &(suite, ref jobs) in &suites {
        let destination = results::destination(None, suite.name())?;
        let bench =
            Bench::for_suite(Gpu::new(device.clone())?, suite)?.run(jobs, |job, sampler| {
                if suite.is_survey() {
                    return Ok(());
                }
                sample(&mut criterion, group(suite, job), sampler, own_time)
            })?;
        done.push((bench, destination));
    }
    criterion.final_summary();
    // Every suite is saved and shown, whatever became of the one before.
    let outcomes: Vec<_> = done.into_iter().map(|(bench, to)| bench.finish(to, false)).collect();
    outcomes.into_iter().collect()
}

fn group(suite: Suite, job: &Job) -> String {
    format!("{}/{}", suite.name(), job.case(0).problem().replace(' ', "-"))
}

/// Of the job's kernels, and then of cuBLAS.
fn ids(suite: Suite, job: &Job) -> impl Iterator<Item = String> {
    let names =
        job.kernels.iter().map(|kernel| kernel.name()).chain(job.baselines().map(baseline_name));
    names.map(move |name| format!("{}/{name}", group(suite, job)))
}

/// Every sample is real launches between two CUDA events.
fn sample(
    criterion: &mut Criterion,
    group: String,
    sampler: Sampler,
    own_time: bool,
) -> Result<()> {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    if own_time {
        // Criterion warns unless a sample has room for more than one launch.
        let room = Duration::from_secs_f64(1.5 * sampler.seconds * SAMPLES as f64);
        group.measurement_time(room.max(SHORTEST_MEASUREMENT));
    }
    group.bench_function(sampler.name, |bencher| {
        bencher.iter_custom(|launches| match (sampler.time)(launches) {
            Ok(seconds) => Duration::from_secs_f64(seconds),
            // Criterion has no way to be told of a failure, and must not save a made-up time.
            Err(failure) => {
                output::note(format!("error: {}: {failure}", sampler.name));
                std::process::exit(1)
            }
        });
    });
    group.finish();
    Ok(())
}
