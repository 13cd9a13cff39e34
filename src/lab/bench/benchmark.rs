//! A run of the benchmark, from its header to its saved results.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::budget::TimingBudget;
use super::gpu::Gpu;
use super::measure::{self, Sampler};
use super::suite::Job;
use super::timed::Timed;
use super::{cublas, pitfalls};
use crate::lab::case::Dtype;
use crate::lab::destination::Destination;
use crate::lab::results::{Binary, FORMAT, Results, Suite};
use crate::lab::{LabError, Result, output, table};

/// cudarc times events with a call that older drivers lack, and would panic.
const OLDEST_DRIVER: (u32, u32) = (12, 8);

/// A suite of many short problems is not saved after each.
const BETWEEN_SAVES: Duration = Duration::from_secs(1);

pub struct Bench {
    gpu: Gpu,
    cublas: Option<cublas::Library>,
    budget: TimingBudget,
    timed: Timed,
    /// Whether it tells of each row once that is finished, and where it then saves the rows so far.
    reports: bool,
    destination: Option<Destination>,
}

impl Bench {
    /// For products of this type, or of another on its ladder.
    fn new(gpu: Gpu, dtype: Dtype, budget: TimingBudget) -> Result<Self> {
        let driver @ (major, minor) = gpu.device.card.driver;
        if driver < OLDEST_DRIVER {
            return Err(LabError::Run(format!(
                "timing needs driver 570 or later, and this one is for CUDA {major}.{minor}"
            )));
        }
        let mut skipped = Vec::new();
        let cublas = cublas::Library::find_or_fetch(driver.0)
            .map_err(|why| skipped.push(format!("cuBLAS: {why}")))
            .ok();
        let results = Results {
            format: FORMAT,
            gpu: gpu.device.name.clone(),
            driver: gpu.driver_version(),
            cublas: cublas.as_ref().map(cublas::Library::version),
            nvcc: env!("GEMM_LADDER_NVCC").into(),
            kernels_hash: env!("GEMM_LADDER_KERNELS_HASH").into(),
            binary: Some(Binary::current()?),
            peak_tflops: gpu.peak_tflops(dtype),
            peak_gbps: Some(gpu.peak_gbps()),
            ptx: gpu.device.card.ptx_only,
            seed: Some(gpu.device.setup.seed),
            kernel_digests: Some(BTreeMap::new()),
            ..Results::default()
        };
        let timed = Timed { results, wrong: Vec::new(), skipped };
        Ok(Self { gpu, cublas, budget, timed, reports: false, destination: None })
    }

    pub fn one_job(gpu: Gpu, job: Job, budget: TimingBudget) -> Result<Timed> {
        Ok(Self::new(gpu, job.case.types.input, budget)?.run(&[job], |_, _| Ok(()))?.timed)
    }

    pub fn for_suite(gpu: Gpu, suite: Suite) -> Result<Self> {
        let mut bench = Self::new(gpu, suite.usual_dtype(), TimingBudget::Full)?;
        if suite == Suite::Accuracy {
            bench.budget = TimingBudget::ShortBursts;
        } else if suite.is_shape_suite() {
            bench.budget = TimingBudget::Quick;
            // Its types have different peaks.
            bench.timed.results.peak_tflops = None;
            bench.timed.results.suite = Some(suite.name());
        }
        Ok(bench)
    }

    /// Has it tell of its rows and save them as it goes, so that a run which is cut short keeps them.
    pub fn reporting(self, destination: Option<Destination>) -> Self {
        Self { reports: true, destination, ..self }
    }

    /// Checks and times each job. `sample` is offered each kernel that is right and takes under a
    /// second. What is wrong or cannot run is noted for [`finish`](Self::finish); only a fault,
    /// after which the card can do nothing more, is a failure here.
    pub fn run(
        mut self,
        jobs: &[Job],
        mut sample: impl FnMut(&Job, Sampler) -> Result<()>,
    ) -> Result<Self> {
        let Self { gpu, cublas, budget, timed, reports, destination } = &mut self;
        let mut last_save: Option<Instant> = None;
        for jobs in table::grouped(jobs, |job| job.product()) {
            let (rows, wrong) = (timed.results.rows.len(), timed.wrong.len());
            let budget = jobs[0].budget.unwrap_or(*budget);
            measure::run(gpu, cublas.as_ref(), &jobs, budget, timed, &mut sample)?;

            let finished = &timed.results.rows[rows..];
            if *reports {
                finished.iter().map(table::in_a_line).for_each(output::note);
                timed.wrong[wrong..].iter().for_each(output::note);
            }
            let is_due = last_save.is_none_or(|then| then.elapsed() > BETWEEN_SAVES);
            if let Some(destination) =
                destination.as_ref().filter(|_| is_due && !finished.is_empty())
            {
                // The run goes on after a failure, which the last save reports.
                let _ = timed.results.save(destination);
                last_save = Some(Instant::now());
            }
        }
        Ok(self)
    }

    /// Times the same products in the ways that flatter them.
    pub fn pitfalls(mut self) -> Result<Self> {
        let missing = || LabError::Run(self.timed.skipped.join("\n"));
        self.timed.results.rows =
            pitfalls::run(&self.gpu, self.cublas.as_ref().ok_or_else(missing)?)?;
        self.timed.results.add_kernels(self.gpu.device.launch_log.take());
        Ok(self)
    }

    /// Whether nothing has been timed, and nothing was wrong either.
    pub fn has_only_skipped(&self) -> bool {
        self.timed.wrong.is_empty() && self.timed.results.all().next().is_none()
    }

    pub fn results(&self) -> &Results {
        &self.timed.results
    }

    /// Saves the results, and prints them as the last thing on the screen.
    pub fn finish(self, destination: Option<Destination>, json: bool) -> Result<()> {
        self.timed.note_skipped();
        let Timed { results, wrong, .. } = self.timed;
        let mut saved = Ok(());
        if let Some(destination) = destination.filter(|_| !results.rows.is_empty()) {
            saved = results
                .save(&destination)
                .map(|()| output::note(format!("wrote {}\n", destination.path().display())));
        }
        let timed = results.all().next().is_some();
        if timed {
            output::print(if json { output::json(&results)? } else { table::full(&results) })?;
        }
        match (wrong.is_empty(), timed) {
            (false, _) => Err(LabError::Run(wrong.join("\n"))),
            (true, false) => Err(LabError::Run("nothing could be timed".into())),
            (true, true) => saved,
        }
    }
}
