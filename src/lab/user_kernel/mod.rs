//! `ladder try`: compiles a reader's own kernel, checks it, and ranks it among the rungs.

pub(super) mod build;
pub(super) mod declared;
pub mod define;
pub mod edited;
mod files;
pub mod plain;
mod reachable;
pub mod report;
pub mod source;
mod standalone;
mod supervisor;
pub mod worker;

use std::time::Duration;

use build::{Build, Compiler};
use declared::Rejection;
use plain::probe::{Failure, Probe};
use rayon::prelude::*;
use report::{Outcome, TryReport, VariantReport};
use source::Variant;
use supervisor::Crash;
use worker::{Message, Task, WorkerJob};

use super::bench::TimingBudget;
use super::bench::suite::HEADLINE_SHAPES;
use super::case::{Case, Dtype, Layout, Routine, Shape, TypePair, require_dtype};
use super::check::Scope;
use super::device::{Kernel, LabDevice, Setup};
use super::results::Suite;
use super::{LabError, Result, output};

/// What to do with the variants.
pub struct Attempt {
    pub setup: Setup,
    /// With cases in place of a suite, nothing is timed.
    pub scope: Scope,
    /// To time on. With None, the nearest to 4096³ and NN that the variants take.
    pub shape: Option<Shape>,
    pub layout: Option<Layout>,
    /// In place of GEMM.
    pub routine: Option<Routine>,
    /// With None, f32, bf16 or f64: whichever the variants take, or else the rungs.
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
        let ((shape, layout, routine, rungs), scope, budget) =
            (Default::default(), Scope::Full, TimingBudget::Full);
        Self { setup, scope, shape, layout, routine, dtype, out_dtype, rungs, budget, patience }
    }

    pub fn run(&self, variants: &[Variant]) -> Result<TryReport> {
        // A card may allow only one context, so this one is gone before a worker starts.
        let LabDevice { name, card, stream, .. } = LabDevice::open(self.setup)?;
        let emulated = { stream }.is_none();
        let mut reports =
            TryReport { device: name, exercise: None, variants: vec![], results: None, emulated };
        let compiler = (!variants.is_empty()).then(|| Compiler::new(card, emulated)).transpose()?;
        reports.variants.extend(compiler.iter().flat_map(|compiler| compile(compiler, variants)));

        let given = if let Scope::Only(cases) = &self.scope { &cases[..] } else { &[] };
        let is_timed = !emulated && given.is_empty();
        let (asked, count) = (is_timed.then_some(self.problem(&reports)?), reports.variants.len());
        for (index, report) in reports.variants.iter_mut().enumerate() {
            let Some(build) = report.passing_build().cloned() else { continue };
            let objection = |case| Some((case, build.declared.limits.objection(case)?));
            if let Some((case, why)) = given.iter().chain(&asked).find_map(objection) {
                report.rule_out(Outcome::Skipped, format!("it cannot be given {case}: {why}"));
            } else {
                output::note(format!("checking {} ({} of {count})", build.label, index + 1));
                match self.check(build, report) {
                    Ok(()) => {}
                    Err(LabError::Input(why)) => report.rule_out(Outcome::Skipped, why),
                    Err(failure) => report.rule_out(Outcome::Failed, failure.to_string()),
                }
            }
        }
        // A plain kernel's limits are known only now.
        let timed = is_timed.then_some(self.problem(&reports)?);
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
        let mut shape = self.shape.unwrap_or(plain.rounded_up(common));
        // One that has been found right only on some sizes is timed on the nearest of those.
        let marked = || reports.variants.iter().filter(|report| !report.caveats.is_empty());
        for Build { declared, .. } in marked().filter_map(VariantReport::passing_build) {
            let case = Case::plain(shape.rounded_up(common), Layout::NN, TypePair::F32, 0);
            shape = declared.limits.nearest(&case).shape;
        }

        let rungs = self.rungs.as_deref().unwrap_or_default();
        let of_build = builds().next().map(|build| build.declared.limits.dtypes[0]);
        let usual = || Suite::implied(of_build, rungs).usual_dtype();
        let dtype =
            self.dtype.or(of_build.filter(|&dtype| dtype == Dtype::F64)).unwrap_or_else(usual);
        builds()
            .try_for_each(|one| require_dtype(&one.label, &one.declared.limits.dtypes, dtype))?;
        let types = TypePair::new(dtype, self.out_dtype).map_err(LabError::Input)?;
        let plain = Case::plain(shape, layout.unwrap_or(Layout::NN), types, self.setup.seed);
        let case = plain.or_of(self.routine).map_err(LabError::Input)?;
        rungs.iter().try_for_each(|kernel| kernel.require_case(&case))?;
        Ok(case)
    }

    fn check(&self, mut build: Build, report: &mut VariantReport) -> Result<()> {
        if build.declared.call.is_some() {
            let run = &|build: &Build, cases: &[Case]| self.first_failure(build, cases);
            let mut probe =
                Probe { build: &mut build, run, caveats: vec![], seed: self.setup.seed };
            let failure = match &self.scope {
                // The check below reports on these.
                Scope::Only(cases) => probe.allowing_reads_of_c(cases).map(|_| None)?,
                _ => probe.narrow()?,
            };
            report.caveats = probe.caveats;
            report.build = Some(build.clone());
            if let Some(Failure { hung, detail, .. }) = failure {
                report.record_failure(hung, detail);
                return Ok(());
            }
        }
        let work = WorkerJob::Check(self.scope.clone(), self.layout.unwrap_or(Layout::NN));
        match supervisor::run(
            &Task { setup: self.setup, builds: vec![build], work },
            self.patience,
        )? {
            Ok(Message::Checked { passed, failures, counts }) => {
                (report.passed, report.failed, report.counts) = (passed, failures.len(), counts);
                if let Some(first) = failures.into_iter().next() {
                    report.rule_out(Outcome::Failed, first);
                }
            }
            Ok(_) => return Err(unexpected()),
            Err(Crash { hung, detail, .. }) => report.record_failure(hung, detail),
        }
        Ok(())
    }

    fn first_failure(&self, build: &Build, cases: &[Case]) -> Result<Option<Failure>> {
        let (builds, work) = (vec![build.clone()], WorkerJob::Probe(cases.into()));
        let (case, detail, hung) =
            match supervisor::run(&Task { setup: self.setup, builds, work }, self.patience)? {
                Ok(Message::Probed(None)) => return Ok(None),
                Ok(Message::Probed(Some((case, detail)))) => (*case, detail, false),
                Ok(_) => return Err(unexpected()),
                Err(Crash { case, detail, hung, .. }) => (case, detail, hung),
            };
        let index = cases.iter().position(|given| *given == case).ok_or_else(unexpected)?;
        Ok(Some(Failure { index, detail, hung }))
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
            let mut timed = match supervisor::run(&task, self.patience)? {
                Ok(Message::Timed(timed)) => timed,
                Ok(_) => return Err(unexpected()),
                Err(Crash { kernel, hung, detail, .. }) => {
                    let report = variants.iter_mut().find(|report| report.kernel == kernel);
                    report.ok_or_else(unexpected)?.record_failure(hung, detail);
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
            for row in &mut timed.results.rows {
                let report = variants.iter().find(|report| report.kernel == row.kernel);
                row.caveats = report.map(VariantReport::short_caveats).unwrap_or_default();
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

fn unexpected() -> LabError {
    LabError::Run("the worker answered another question: has `ladder` been replaced?".into())
}
