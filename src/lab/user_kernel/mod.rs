//! `ladder try`: compiles a reader's own kernel, checks it, and ranks it among the rungs.

pub(super) mod build;
pub(super) mod declared;
pub mod define;
pub mod edited;
mod files;
pub mod report;
pub mod source;
mod supervisor;
pub mod worker;

use std::time::Duration;

use build::{Build, Compiler};
use declared::Rejection;
use rayon::prelude::*;
use report::{Outcome, TryReport, VariantReport};
use source::Variant;
use supervisor::Crash;
use worker::{Message, Task, WorkerJob};

use super::bench::TimingBudget;
use super::bench::suite::HEADLINE_SHAPES;
use super::case::{Case, Dtype, Layout, Routine, Shape, TypePair, require_dtype};
use super::device::{Kernel, LabDevice, Setup};
use super::results::Suite;
use super::{LabError, Result, output};

/// What to do with the variants.
pub struct Attempt {
    pub setup: Setup,
    /// To check in place of the suite. Nothing is timed then.
    pub cases: Vec<Case>,
    /// To time on. With None, the nearest to 4096³ and NN that the variants take.
    pub shape: Option<Shape>,
    pub layout: Option<Layout>,
    /// In place of GEMM.
    pub routine: Option<Routine>,
    /// With None, f32 or bf16: whichever the variants take, or else the rungs.
    pub dtype: Option<Dtype>,
    pub out_dtype: Option<Dtype>,
    /// To time beside them. With None, the nearest in speed.
    pub rungs: Option<Vec<Kernel>>,
    pub budget: TimingBudget,
    /// How long one call may take.
    pub patience: Duration,
}

impl Attempt {
    pub fn new(setup: Setup, [dtype, out_dtype]: [Option<Dtype>; 2], patience: Duration) -> Self {
        let ((cases, shape, layout, routine, rungs), budget) =
            (Default::default(), TimingBudget::Full);
        Self { setup, cases, shape, layout, routine, dtype, out_dtype, rungs, budget, patience }
    }

    pub fn run(&self, variants: &[Variant]) -> Result<TryReport> {
        // A card may allow only one context, so this one is gone before a worker starts.
        let LabDevice { name, card, stream, .. } = LabDevice::open(self.setup)?;
        let emulated = { stream }.is_none();
        let mut reports = TryReport { device: name, variants: vec![], results: None, emulated };
        let compiler = (!variants.is_empty()).then(|| Compiler::new(card, emulated)).transpose()?;
        reports.variants.extend(compiler.iter().flat_map(|compiler| compile(compiler, variants)));

        let problem = self.problem(&reports)?;
        let timed = (!emulated && self.cases.is_empty()).then_some(problem);
        let count = reports.variants.len();
        for (index, report) in reports.variants.iter_mut().enumerate() {
            let Some(build) = report.passing_build().cloned() else { continue };
            let objection = |case| Some((case, build.declared.limits.objection(case)?));
            if let Some((case, why)) = self.cases.iter().chain(&timed).find_map(objection) {
                report.rule_out(Outcome::Skipped, format!("it cannot be given {case}: {why}"));
            } else {
                output::note(format!("checking {} ({} of {count})", build.label, index + 1));
                self.check(build, report)?;
            }
        }
        if let Some(case) = timed {
            self.time(case, &mut reports)?;
        }
        Ok(reports)
    }

    /// The product to time on.
    fn problem(&self, reports: &TryReport) -> Result<Case> {
        let builds = || reports.variants.iter().filter_map(VariantReport::passing_build);
        let (plain, mut common) = (HEADLINE_SHAPES[0], [1; 3]);
        for build in builds() {
            for (common, multiple) in common.iter_mut().zip(build.declared.limits.multiples) {
                let mut multiples = (*common..=plain.m).step_by(*common);
                *common =
                    multiples.find(|both: &usize| both.is_multiple_of(multiple)).unwrap_or(*common);
            }
        }
        let layout = self.layout.or_else(|| Some(builds().next()?.declared.limits.layouts[0]));
        let shape = self.shape.unwrap_or(plain.rounded_up(common));

        let rungs = self.rungs.as_deref().unwrap_or_default();
        let of_build = builds().next().map(|build| build.declared.limits.dtypes[0]);
        let dtype = self.dtype.unwrap_or_else(|| Suite::implied(of_build, rungs).usual_dtype());
        builds()
            .try_for_each(|one| require_dtype(&one.label, &one.declared.limits.dtypes, dtype))?;
        let types = TypePair::new(dtype, self.out_dtype).map_err(LabError::Input)?;
        let plain = Case::plain(shape, layout.unwrap_or(Layout::NN), types, self.setup.seed);
        let case = plain.or_of(self.routine).map_err(LabError::Input)?;
        rungs.iter().try_for_each(|kernel| kernel.require_case(&case))?;
        Ok(case)
    }

    fn check(&self, build: Build, report: &mut VariantReport) -> Result<()> {
        let work = WorkerJob::Check(self.cases.clone());
        let task = Task { setup: self.setup, builds: vec![build], work };
        match supervisor::run(&task, self.patience) {
            Ok(Ok(Message::Checked { passed, failures })) => {
                (report.passed, report.failed) = (passed, failures.len());
                if let Some(first) = failures.into_iter().next() {
                    report.rule_out(Outcome::Failed, first);
                }
            }
            Ok(Ok(_)) => return Err(unexpected()),
            Ok(Err(crash)) => record_crash(report, crash),
            Err(LabError::Input(why)) => report.rule_out(Outcome::Skipped, why),
            Err(failure) => report.rule_out(Outcome::Failed, failure.to_string()),
        }
        Ok(())
    }

    /// Times all that have passed in one process, so that they take turns. If one brings it down,
    /// the rest start again.
    fn time(&self, case: Case, reports: &mut TryReport) -> Result<()> {
        let names = |rungs: &Vec<Kernel>| rungs.iter().map(Kernel::to_string).collect();
        let rungs = self.rungs.as_ref().map(names);
        let work = WorkerJob::Time { case: case.into(), rungs, budget: self.budget };
        let variants = &mut reports.variants;
        loop {
            let builds: Vec<_> =
                variants.iter().filter_map(VariantReport::passing_build).cloned().collect();
            if builds.is_empty() && !variants.is_empty() {
                return Ok(());
            }
            output::note(format!("timing {}", case.problem()));
            let task = Task { setup: self.setup, builds, work: work.clone() };
            let timed = match supervisor::run(&task, self.patience)? {
                Ok(Message::Timed(timed)) => timed,
                Ok(_) => return Err(unexpected()),
                Err(crash) => {
                    let report = variants.iter_mut().find(|report| report.kernel == crash.kernel);
                    record_crash(report.ok_or_else(unexpected)?, crash);
                    continue;
                }
            };
            timed.note_skipped();
            for message in timed.wrong {
                let is_its = |kernel: &str| message.starts_with(&format!("{kernel} on "));
                match variants.iter_mut().find(|report| is_its(&report.kernel)) {
                    Some(report) => report.rule_out(Outcome::Failed, message),
                    None => return Err(LabError::Run(message)),
                }
            }
            if timed.results.all().next().is_none() {
                return Err(LabError::Run("nothing could be timed".into()));
            }
            reports.results = Some(timed.results);
            return Ok(());
        }
    }
}

fn compile(compiler: &Compiler, variants: &[Variant]) -> Vec<VariantReport> {
    let progress = output::progress(variants.len()).with_message("compiling");
    progress.enable_steady_tick(output::TICK);
    let report = |variant: &Variant| {
        let built = compiler.build(variant);
        progress.inc(1);
        let mut report = VariantReport::new(&variant.label, built.as_ref().ok().cloned());
        match built {
            Ok(_) => {}
            Err(Rejection::Refused(rule, _)) if variants.len() > 1 => {
                report.rule_out(Outcome::Skipped, rule);
            }
            Err(Rejection::Refused(_, message) | Rejection::Broken(message)) => {
                report.rule_out(Outcome::CompileError, message);
            }
        }
        report
    };
    let reports: Vec<_> = variants.par_iter().map(report).collect();
    drop(progress);
    let mut builds = reports.iter().filter_map(VariantReport::passing_build);
    if let Some(build) = builds.find(|build| !build.warnings.is_empty()) {
        output::note(build.warnings.trim_end());
    }
    reports
}

fn record_crash(report: &mut VariantReport, Crash { hung, detail, .. }: Crash) {
    report.rule_out(if hung { Outcome::Hung } else { Outcome::Failed }, detail);
}

fn unexpected() -> LabError {
    LabError::Run("the worker answered another question: has `ladder` been replaced?".into())
}
