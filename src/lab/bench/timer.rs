//! Times sustained work with CUDA events, interleaving the kernels.

use std::sync::Arc;

use cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};
use rand::Rng;
use rand::seq::SliceRandom;

use super::cublas::{Baseline, Method};
use super::gpu::Gpu;
use crate::lab::case::{Case, EpilogueSpec};
use crate::lab::check::Trial;
use crate::lab::device::KernelEngine;
use crate::lab::results::{Row, Timing};
use crate::lab::table::median;
use crate::lab::{LabError, Result};

/// Long enough for the card's power and clocks to follow the work.
const BURST_SECONDS: f64 = 0.1;

/// How long the kernels run, in seconds, and how often.
#[derive(Clone, Copy)]
pub struct BurstSchedule {
    pub lead_in: f64,
    pub burst: f64,
    pub rounds: usize,
}

impl BurstSchedule {
    pub const USUAL: Self = Self { lead_in: BURST_SECONDS, burst: BURST_SECONDS, rounds: 5 };

    /// Tensor cores hold an H100 at its power limit, where its clock swings by some percent about
    /// once a second. A burst takes in one whole swing.
    pub const AT_THE_POWER_LIMIT: Self = Self { lead_in: 0.25, burst: 1.0, rounds: 3 };

    /// For a suite of many problems.
    pub const QUICK: Self = Self { lead_in: 0.02, burst: BURST_SECONDS, rounds: 3 };
}

/// A burst is made this much longer than its estimate asks, so as not to fall short.
const BURST_MARGIN: f64 = 1.02;

/// Of a shorter call, the host's time to launch it may be much.
const HOST_MAY_COUNT_SECONDS: f64 = 5e-3;

/// The graph that measures such a call takes about this long.
const PROBE_SECONDS: f64 = 1e-3;

/// If any kernel's call is shorter, all are timed as graph replays.
pub const SHORT_SECONDS: f64 = 50e-6;

/// Short calls are replayed from a graph of about this many, so that the host's pace does not
/// count.
const CALLS_PER_GRAPH: u64 = 50;

/// Something that computes a trial's product, with an epilogue of its own.
#[derive(Clone)]
pub enum Runner<'a> {
    Ladder(KernelEngine, EpilogueSpec),
    Cublas(&'a Baseline<'a>, Method),
}

impl Runner<'_> {
    pub fn launch(&self, trial: &mut Trial) -> Result<()> {
        match self {
            Self::Ladder(engine, epilogue) => {
                trial.set_epilogue(*epilogue)?;
                trial.launch(engine)
            }
            Self::Cublas(baseline, method) => baseline.launch(*method, trial),
        }
    }

    /// As [`Kernel::watch`](crate::lab::device::Kernel::watch).
    pub fn watch<T>(&self, case: Case, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self {
            Self::Ladder(engine, _) => engine.kernel.watch(case, work),
            Self::Cublas(..) => work(),
        }
    }

    /// The seconds that this many launches take together.
    pub fn time(&self, gpu: &Gpu, trial: &mut Trial, launches: u64) -> Result<f64> {
        elapsed(gpu.stream(), || self.repeat(trial, launches))
    }

    /// Each launch takes the next of the trial's copies.
    fn repeat(&self, trial: &mut Trial, launches: u64) -> Result<()> {
        (0..launches).try_for_each(|_| {
            trial.rotate();
            self.launch(trial)
        })
    }

    /// Roughly the seconds that one call takes on the card, without the host's time to launch it.
    /// It must have been called before.
    pub fn estimate(&self, gpu: &Gpu, trial: &mut Trial) -> Result<f64> {
        let launched = self.time(gpu, trial, 1)?;
        if launched > HOST_MAY_COUNT_SECONDS || !can_capture(&trial.case) {
            return Ok(launched);
        }
        let (graph, calls) = self.capture(gpu, trial, (PROBE_SECONDS / launched).ceil() as u64)?;
        // The first replay uploads the graph, and keeps the card busy while the second is launched.
        graph.launch()?;
        Ok(elapsed(gpu.stream(), || Ok(graph.launch()?))? / calls as f64)
    }

    /// A graph of about this many calls, and how many it holds: whole cycles through the copies.
    fn capture(&self, gpu: &Gpu, trial: &mut Trial, calls: u64) -> Result<(CudaGraph, u64)> {
        let calls = calls.clamp(1, CALLS_PER_GRAPH).next_multiple_of(trial.copies() as u64);
        Ok((graph_of(gpu.stream(), || self.repeat(trial, calls))?, calls))
    }
}

/// A driver need not capture a copy from one card to another.
pub fn can_capture(case: &Case) -> bool {
    case.devices().is_none_or(|list| list.iter().all(|&index| index == list[0]))
}

pub fn graph_of(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let launched = work();
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    launched?;
    graph?.ok_or_else(|| LabError::Run("the capture gave no graph".into()))
}

pub fn calls_per_burst(seconds: f64) -> u64 {
    (BURST_SECONDS / seconds).ceil() as u64
}

pub fn elapsed(stream: &CudaStream, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    // Without this flag, cudarc makes an event that cannot time.
    let timing = Some(CUevent_flags::CU_EVENT_DEFAULT);
    let (start, end) = (stream.context().new_event(timing)?, stream.context().new_event(timing)?);
    start.record(stream)?;
    work()?;
    end.record(stream)?;
    Ok(f64::from(start.elapsed_ms(&end)?) / 1e3)
}

/// One kernel's bursts.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// For one call.
    pub seconds: Vec<f64>,
    /// At the end of the last burst.
    pub clock_mhz: Option<u32>,
}

impl Samples {
    /// Gives the row their median, and as its spread their range over that.
    pub fn record(mut self, row: &mut Row, timing: Timing) {
        (row.seconds, row.clock_mhz) = (median(&mut self.seconds), self.clock_mhz);
        row.spread = (self.seconds[self.seconds.len() - 1] - self.seconds[0]) / row.seconds;
        row.timing = timing;
    }
}

/// Times kernels in alternating bursts, so that a drift of the card's clocks affects them alike.
pub struct Interleaving<'a, R: Rng> {
    pub gpu: &'a Gpu,
    pub schedule: BurstSchedule,
    pub as_graphs: bool,
    pub random: &'a mut R,
}

impl<R: Rng> Interleaving<'_, R> {
    /// In each round every kernel, in shuffled order, runs an untimed burst and then a timed one.
    /// Each comes with a rough time for one call.
    pub fn run(
        self,
        trial: &mut Trial,
        runners: &[(&Runner, f64)],
        on_burst: impl Fn(),
    ) -> Result<Vec<Samples>> {
        let (gpu, case) = (self.gpu, trial.case);
        let mut order = Vec::new();
        for (index, &(runner, estimate)) in runners.iter().enumerate() {
            let calls = (self.schedule.lead_in / estimate).ceil() as u64;
            let graph = self.as_graphs.then(|| runner.capture(gpu, trial, calls)).transpose()?;
            order.push((index, runner, graph, estimate));
        }

        let mut samples = vec![Samples::default(); runners.len()];
        for _ in 0..self.schedule.rounds {
            order.shuffle(self.random);
            for (index, runner, graph, estimate) in &mut order {
                let mut burst = |seconds: f64, estimate: f64| -> Result<f64> {
                    let calls = (BURST_MARGIN * seconds / estimate).ceil() as u64;
                    let &Some((ref graph, per_graph)) = &*graph else {
                        return Ok(runner.time(gpu, trial, calls)? / calls as f64);
                    };
                    let replays = calls.div_ceil(per_graph);
                    let replay = || (0..replays).try_for_each(|_| Ok(graph.launch()?));
                    Ok(elapsed(gpu.stream(), replay)? / (replays * per_graph) as f64)
                };
                *estimate = runner.watch(case, || burst(self.schedule.lead_in, *estimate))?;
                let seconds = runner.watch(case, || burst(self.schedule.burst, *estimate))?;
                samples[*index].seconds.push(seconds);
                samples[*index].clock_mhz = gpu.clock_mhz();
                on_burst();
            }
        }
        Ok(samples)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_and_spread_do_not_depend_on_the_order() {
        let recorded = |seconds: &[f64]| {
            let mut row = Row::default();
            Samples { seconds: seconds.into(), clock_mhz: None }.record(&mut row, Timing::Graph);
            (row.seconds, row.spread)
        };
        assert_eq!(recorded(&[5.0]), (5.0, 0.0));
        assert_eq!(recorded(&[5.0, 3.0]), (4.0, 0.5));
        assert_eq!(recorded(&[5.0, 3.0, 4.0, 11.0, 1.0]), (4.0, 2.5));
    }
}
