//! `cargo bench`: criterion on every rung and on cuBLAS, then a table for each suite from
//! interleaved timing. With no filter it takes a short tour: the FP32 ladder and the top split rung.
//!
//! A benchmark's id reads `fp32/4096x4096x4096-NN/cp-async` or `half/8192x8192x8192-NN-bf16/mma`,
//! so `cargo bench -- half`, `-- cp-async` and `-- 16384` all select what they say. The shape suites,
//! such as `cargo bench -- sweep`, have too many problems for criterion, and get only their table.

use std::collections::BTreeSet;
use std::process::{self, Command, ExitCode};
use std::time::Duration;
use std::{env, panic};

use criterion::{Criterion, SamplingMode};
use gemm_ladder::lab::bench::suite::Job;
use gemm_ladder::lab::bench::{Bench, Gpu, Sampler, tour, untimed};
use gemm_ladder::lab::case::DEFAULT_SEED;
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice};
use gemm_ladder::lab::results::{self, Results, Suite, baseline_name};
use gemm_ladder::lab::{LabError, Result, output};

/// The fewest that criterion allows. GPU timings are steady, and a launch may take a second.
const SAMPLES: usize = 10;
const WARM_UP: Duration = Duration::from_millis(100);
const SHORTEST_MEASUREMENT: Duration = Duration::from_millis(500);

/// Set for the copy of this program that finds out what criterion's filter selects.
const DRY_RUN: &str = "GEMM_LADDER_BENCH_DRY_RUN";

/// That copy prints this before each id.
const SELECTED: &str = "selected: ";

/// And this, if there is no filter. It stands for an id that not even `.` matches: a line break.
const UNFILTERED: &str = "everything";

/// On the tour, criterion's samples of a longer launch would take most of the time.
const LONGEST_ON_TOUR: f64 = 0.1;

fn main() -> ExitCode {
    output::exit_code(run())
}

fn run() -> Result<()> {
    let has =
        |flag| env::args_os().any(|word| word.to_string_lossy().split('=').next() == Some(flag));
    let mut criterion = configured();
    if env::var_os(DRY_RUN).is_some() {
        criterion
            .bench_function("\n", |bencher| bencher.iter(|| println!("{SELECTED}{UNFILTERED}")));
    }
    if has("--list") || env::var_os(DRY_RUN).is_some() {
        offer_every_id(&mut criterion);
        return Ok(());
    } else if !has("--bench") {
        return output::print("skipped: the benchmarks run under `cargo bench`");
    }

    let selected = selected_ids()?;
    let chosen = |suite: Suite| {
        let mut jobs = suite.jobs(DEFAULT_SEED);
        jobs.retain(|job| names(job).any(|name| selected.contains(&id(suite, job, name))));
        for job in &mut jobs {
            let is_selected = |kernel: &Kernel| selected.contains(&id(suite, job, kernel.name()));
            job.kernels = job.kernels.iter().copied().filter(is_selected).collect();
        }
        (!jobs.is_empty()).then_some((suite, jobs))
    };
    let is_tour = selected.contains(UNFILTERED);
    let suites =
        if is_tour { tour::suites() } else { Suite::benchmarked().filter_map(chosen).collect() };
    if suites.is_empty() {
        return Err(LabError::Input(
            "no benchmark matches the filter: `cargo bench -- --list` names them".into(),
        ));
    }
    let device = LabDevice::open(DeviceId::announce_default())?;
    if device.is_emulator() {
        let mut kernels = [Kernel::every_rung(), vec![Kernel::AUTO]].concat();
        let chosen = || suites.iter().flat_map(|(_, jobs)| jobs).flat_map(|job| &job.kernels);
        kernels.retain(|kernel| chosen().any(|other| other.name() == kernel.name()));
        if !is_tour {
            return untimed::run(&device, &kernels);
        }
        untimed::check(&device, &kernels)?;
        let runs = tour::recorded()?;
        output::print(format!("\n{}", results::recorded_label(&runs)))?;
        return output::print(tour::summary(&runs));
    }

    let sets_time = !has("--measurement-time");
    let mut done = Vec::new();
    for &(suite, ref jobs) in &suites {
        let destination = results::destination(None, &suite.name())?;
        let bench = Bench::for_suite(Gpu::new(device.clone())?, suite)?
            .reporting(destination.clone())
            .run(jobs, |job, sampler| {
                if suite.is_shape_suite() || is_tour && sampler.seconds > LONGEST_ON_TOUR {
                    return Ok(());
                }
                sample(&mut criterion, group(suite, job), sampler, sets_time)
            })?;
        done.push((bench, destination));
    }
    criterion.final_summary();
    // A card may lack what a whole suite of the tour needs.
    let is_lacking = |bench: &Bench| is_tour && bench.has_only_skipped();
    let (lacking, done): (Vec<_>, Vec<_>) =
        done.into_iter().partition(|(bench, _)| is_lacking(bench));
    let runs: Vec<_> = done.iter().map(|(bench, _)| bench.results().clone()).collect();
    // Every suite is saved and shown, whatever became of the one before.
    let outcomes: Vec<_> = done.into_iter().map(|(bench, to)| bench.finish(to, false)).collect();
    for (bench, _) in lacking {
        bench
            .finish(None, false)
            .or_else(|failure| if runs.is_empty() { Err(failure) } else { Ok(()) })?;
    }
    outcomes.into_iter().collect::<Result<()>>()?;
    if is_tour {
        #[cfg(feature = "plots")]
        save_plot(&runs)?;
        output::print(tour::summary(&runs))?;
    }
    Ok(())
}

/// Beside the results, as the README has it.
#[cfg(feature = "plots")]
fn save_plot(runs: &[Results]) -> Result<()> {
    use gemm_ladder::lab::destination::Destination;
    use gemm_ladder::lab::plot::{self, PlotData};

    let data = PlotData::new(&Vec::from_iter(runs));
    let Some((data, folder)) = data.zip(results::folder(None)?) else { return Ok(()) };
    let (path, svg) = (folder.join("ladder.svg"), plot::ladder(&data)?);
    Destination::new(&path)?.write(|file| file.write_all(svg.as_bytes()))?;
    output::note(format!("\nwrote {}", path.display()));
    Ok(())
}

fn group(suite: Suite, job: &Job) -> String {
    format!("{}/{}", suite.name(), job.case.problem().replace(' ', "-"))
}

fn id(suite: Suite, job: &Job, name: &str) -> String {
    format!("{}/{name}", group(suite, job))
}

/// Of the job's kernels, and then of cuBLAS.
fn names(job: &Job) -> impl Iterator<Item = &'static str> {
    job.kernels.iter().map(|kernel| kernel.name()).chain(job.baselines().map(baseline_name))
}

/// Criterion panics at a bad filter or option, which becomes an error like any other.
fn configured() -> Criterion {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let why = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref().copied());
        output::note(format!("error: {}", why.unwrap_or("criterion refuses these options")));
        process::exit(2)
    }));
    let criterion =
        Criterion::default().sample_size(SAMPLES).warm_up_time(WARM_UP).configure_from_args();
    panic::set_hook(usual_hook);
    criterion
}

/// Criterion lists the ids that pass its filter, or in a dry run has each print itself.
fn offer_every_id(criterion: &mut Criterion) {
    for suite in Suite::benchmarked() {
        let mut group = criterion.benchmark_group(suite.name());
        for job in suite.jobs(DEFAULT_SEED) {
            // `auto` at two precisions has one id.
            let mut ids: Vec<_> = names(&job).map(|name| id(suite, &job, name)).collect();
            ids.dedup();
            for id in ids {
                let within_suite = &id[suite.name().len() + 1..];
                group.bench_function(within_suite, |bencher| {
                    bencher.iter(|| println!("{SELECTED}{id}"))
                });
            }
        }
    }
}

/// Criterion does not say what its filter selects, and the checks and the closing tables happen
/// outside it. Without `--bench` it calls each selected benchmark once, and records nothing.
fn selected_ids() -> Result<BTreeSet<String>> {
    let arguments = env::args_os().skip(1).filter(|word| word != "--bench");
    let run = |program| Command::new(program).args(arguments).env(DRY_RUN, "1").output();
    let failed = |why: String| LabError::Run(format!("cannot apply the filter: {why}"));
    let done = env::current_exe().and_then(run).map_err(|error| failed(error.to_string()))?;
    let [stdout, stderr] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !done.status.success() {
        return Err(failed(stderr.into()));
    }
    Ok(stdout.lines().filter_map(|line| Some(line.split_once(SELECTED)?.1.into())).collect())
}

/// Every sample is real launches between two CUDA events.
fn sample(
    criterion: &mut Criterion,
    group: String,
    sampler: Sampler,
    sets_time: bool,
) -> Result<()> {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    if sets_time {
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
                process::exit(1)
            }
        });
    });
    group.finish();
    Ok(())
}
