//! `cargo bench`: criterion on every rung and on cuBLAS, then a table for each suite from
//! interleaved timing.
//!
//! A benchmark's id reads `fp32/4096x4096x4096-NN/cp-async` or `half/8192x8192x8192-NN-bf16/mma`,
//! so `cargo bench -- half`, `-- cp-async` and `-- 16384` all select what they say.

mod filter;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use filter::Filter;
use gemm_ladder::lab::bench::suite::{Job, Suite};
use gemm_ladder::lab::bench::{BASELINE, Bench, Gpu, Sampler, untimed};
use gemm_ladder::lab::device::{Choice, Device};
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

    let mut jobs: Vec<_> = Suite::ALL.into_iter().flat_map(Suite::jobs).collect();
    for job in &mut jobs {
        let group = group(job);
        job.kernels.retain(|kernel| filter.matches(&format!("{group}/{kernel}")));
    }
    jobs.retain(|job| {
        !job.kernels.is_empty() || filter.matches(&format!("{}/{BASELINE}", group(job)))
    });

    if filter.has("--list") {
        let names = |job: &Job| {
            job.kernels.iter().map(|kernel| kernel.name()).chain([BASELINE]).collect::<Vec<_>>()
        };
        let ids = jobs
            .iter()
            .flat_map(|job| names(job).into_iter().map(|name| format!("{}/{name}", group(job))));
        return ids
            .filter(|id| filter.matches(id))
            .try_for_each(|id| output::print(format!("{id}: benchmark")));
    }
    if !filter.has("--bench") {
        return output::print("skipped: the benchmarks run under `cargo bench`");
    }
    if jobs.is_empty() {
        return Err(Failure::Input(
            "no benchmark matches the filter: `cargo bench -- --list` names them".into(),
        ));
    }
    let device = Device::open(Choice::announce_default())?;
    if device.is_emulator() {
        let mut kernels = Kernel::every_rung();
        let chosen = || jobs.iter().flat_map(|job| &job.kernels);
        kernels.retain(|kernel| chosen().any(|other| other.name() == kernel.name()));
        return untimed::run(&device, &kernels);
    }

    let own_time = !filter.has("--measurement-time");
    let mut done = Vec::new();
    for jobs in jobs.chunk_by(|x, y| Suite::of(x.types.input) == Suite::of(y.types.input)) {
        let dtype = jobs[0].types.input;
        let destination = results::destination(None, Suite::of(dtype).name())?;
        let bench = Bench::new(Gpu::new(device.clone())?, dtype)?
            .run(jobs, |job, sampler| sample(&mut criterion, job, sampler, own_time))?;
        done.push((bench, destination));
    }
    criterion.final_summary();
    // Every suite is saved and shown, whatever became of the one before.
    let outcomes: Vec<_> = done.into_iter().map(|(bench, to)| bench.finish(to, false)).collect();
    outcomes.into_iter().collect()
}

fn group(job: &Job) -> String {
    format!("{}/{}", Suite::of(job.types.input).name(), job.case(0).problem().replace(' ', "-"))
}

/// Every sample is real launches between two CUDA events.
fn sample(criterion: &mut Criterion, job: &Job, sampler: Sampler, own_time: bool) -> Result<()> {
    let mut group = criterion.benchmark_group(group(job));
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
