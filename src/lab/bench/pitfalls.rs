//! The suite `pitfalls`: what a figure gains when a rule of the method is broken.

use std::time::Duration;
use std::{iter, thread};

use super::cublas::{Baseline, Library, Method};
use super::gpu::Gpu;
use super::suite::HEADLINE_SHAPES;
use super::timer::{Runner, Samples, calls_per_burst, elapsed, graph_of};
use crate::Precision::{Ieee, Tf32};
use crate::lab::case::{Case, Data, Layout, Shape, TypePair};
use crate::lab::check::Trial;
use crate::lab::device::Kernel;
use crate::lab::results::{BASELINE, Row, Timing};
use crate::lab::{Result, output};

const SAMPLES: usize = 3;

/// Long enough for the card's power and clocks to settle, at rest or at work.
const SETTLE: Duration = Duration::from_secs(1);
const SHORT_BURST_CALLS: u64 = 3;

/// A product that does nothing but read B, which is small enough for a large L2 cache.
const MEMORY_BOUND: Shape = Shape::new(1, 2048, 2048);

pub fn run(gpu: &Gpu, library: &Library) -> Result<Vec<Row>> {
    let (mut rows, progress) = (Vec::new(), output::progress(6).with_message("timing"));
    for data in [Data::Uniform, Data::Zeros] {
        let plain =
            Case::plain(HEADLINE_SHAPES[1], Layout::NN, TypePair::F32, gpu.device.setup.seed);
        let trial = &mut Trial::new(&gpu.device, Case { data, ..plain })?;
        let [ieee, tf32] =
            [Ieee, Tf32].map(|precision| Baseline::new(library, gpu, trial, precision));
        let (ieee, tf32) = (ieee?, tf32?);
        for (kernel, precision, runner) in [
            ("auto", Ieee, &Runner::Ladder(gpu.device.engine(Kernel::AUTO)?, plain.epilogue)),
            (BASELINE, Ieee, &Runner::Cublas(&ieee, Method::Plain)),
            (BASELINE, Tf32, &Runner::Cublas(&tf32, Method::Plain)),
        ] {
            let row = Row { precision: precision.to_string(), ..checked(kernel, runner, trial)? };
            if data == Data::Uniform {
                rows.push(timed(gpu, row.clone(), "short burst after a rest", || {
                    thread::sleep(SETTLE);
                    runner.launch(trial)?;
                    Ok(runner.time(gpu, trial, SHORT_BURST_CALLS)? / SHORT_BURST_CALLS as f64)
                })?);
            }
            let condition = if data == Data::Zeros { "sustained, on zeros" } else { "sustained" };
            rows.push(sustained(gpu, row, condition, |calls| runner.time(gpu, trial, calls))?);
            progress.inc(1);
        }
    }
    rows.sort_by(|x, y| (&x.kernel, &x.precision).cmp(&(&y.kernel, &y.precision)));
    rows.extend(cached_or_not(gpu, library)?);
    Ok(rows)
}

/// A row with no time yet.
fn checked(kernel: &str, runner: &Runner, trial: &mut Trial) -> Result<Row> {
    trial.reset()?;
    runner.launch(trial)?;
    let error = trial.verify()?;
    Ok(Row::new(kernel, &trial.case, 0.0, error))
}

/// `sample` gives the seconds of one call.
fn timed(gpu: &Gpu, mut row: Row, how: &str, sample: impl FnMut() -> Result<f64>) -> Result<Row> {
    let seconds = iter::repeat_with(sample).take(SAMPLES).collect::<Result<_>>()?;
    Samples { seconds, clock_mhz: gpu.clock_mhz() }.record(&mut row, Timing::Alone);
    Ok(Row { condition: Some(how.into()), ..row })
}

/// `time` makes that many calls, and returns the seconds that they took together.
fn sustained(
    gpu: &Gpu,
    row: Row,
    condition: &str,
    mut time: impl FnMut(u64) -> Result<f64>,
) -> Result<Row> {
    let calls = calls_per_burst(time(SHORT_BURST_CALLS)? / SHORT_BURST_CALLS as f64);
    let mut busy = Duration::ZERO;
    while busy < 2 * SETTLE {
        busy += Duration::from_secs_f64(time(calls)?);
    }
    let row = timed(gpu, row, condition, || Ok(time(calls)? / calls as f64))?;
    Ok(Row { watts: gpu.watts(), ..row })
}

/// cuBLAS on one set of operands, and on so many in turn that each has left the L2 by its next.
fn cached_or_not(gpu: &Gpu, library: &Library) -> Result<Vec<Row>> {
    let case = Case::plain(MEMORY_BOUND, Layout::NT, TypePair::F32, gpu.device.setup.seed);
    let copies = gpu.copies_past_the_cache(&case)? + 1;
    let mut trials =
        (0..copies).map(|_| Trial::new(&gpu.device, case)).collect::<Result<Vec<_>>>()?;
    let baseline = Baseline::new(library, gpu, &trials[0], Ieee)?;
    let runner = Runner::Cublas(&baseline, Method::Plain);
    let rows = trials.iter_mut().map(|trial| checked(BASELINE, &runner, trial));
    let row = rows.collect::<Result<Vec<_>>>()?.swap_remove(0);

    let (stream, calls) = (gpu.stream(), 8 * copies);
    let measure = |(condition, in_use): (&str, usize)| {
        let launch = |call| runner.launch(&mut trials[call % in_use]);
        let graph = graph_of(stream, || (0..calls).try_for_each(launch))?;
        let replay =
            |replays| elapsed(stream, || (0..replays).try_for_each(|_| Ok(graph.launch()?)));
        let row = sustained(gpu, row.clone(), condition, replay)?;
        Ok(Row { seconds: row.seconds / calls as f64, ..row })
    };
    let conditions = [("on the same operands", 1), ("on operands in rotation", copies)];
    conditions.into_iter().map(measure).collect()
}
