//! Runs kernels on their cases, and tells how each did.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::trial::Trial;
use super::{cases, unplaced};
use crate::Error;
use crate::lab::case::Case;
use crate::lab::device::{Kernel, KernelEngine, LabDevice};
use crate::lab::table::Table;
use crate::lab::{LabError, Result, output};

/// Each holds the stacks of its emulated threads, and Linux limits their count.
const MOST_WORKERS: usize = 8;

/// Which cases to run.
#[derive(Clone, Serialize, Deserialize)]
pub enum Scope {
    Full,
    Quick,
    Only(Vec<Case>),
}

impl Scope {
    /// The cases if there are any, and else a suite.
    pub fn new(cases: Vec<Case>, is_quick: bool) -> Self {
        match (cases.is_empty(), is_quick) {
            (false, _) => Self::Only(cases),
            (true, true) => Self::Quick,
            (true, false) => Self::Full,
        }
    }
}

/// Checks each kernel that the card can run.
pub fn run(device: &LabDevice, kernels: &[Kernel], scope: &Scope) -> Result<Vec<CheckReport>> {
    let given = if let Scope::Only(cases) = scope { &cases[..] } else { &[] };
    for case in given {
        let refusals: Option<Vec<_>> =
            kernels.iter().map(|kernel| kernel.require_case(case).err()).collect();
        if let Some([refusal, ..]) = refusals.as_deref() {
            let fix = format!("give the case {case} another op=, dtype= or data=");
            return Err(LabError::Input(format!("{refusal}: {fix}")));
        }
    }
    let (mut reports, mut jobs) = (Vec::new(), Vec::new());
    for (index, &kernel) in kernels.iter().enumerate() {
        let skipped = match device.engine(kernel) {
            Err(LabError::Library(Error::Unsupported { reason, .. })) => Some(reason),
            engine => {
                let engine = engine?;
                let cases = select(device, kernel, scope)?;
                jobs.extend(cases.iter().map(|&case| (index, engine.clone(), case)));
                let refusal = given.iter().find_map(|case| kernel.require_case(case).err());
                cases
                    .is_empty()
                    .then(|| refusal.map_or("no case fits it".into(), |why| why.to_string()))
            }
        };
        let (kernel, device) = (kernel.name(), device.name.clone());
        reports.push(CheckReport { kernel, device, passed: 0, failures: Vec::new(), skipped });
    }

    let progress = output::progress(jobs.len());
    let attempt = |(index, engine, case): &(usize, KernelEngine, Case)| {
        progress.set_message(format!("{} on {}", kernels[*index], device.name));
        progress.inc(1);
        first_fault(device, engine, *case)
    };
    let faults: Result<Vec<_>> = if device.is_emulator() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores.min(MOST_WORKERS)).build();
        let pool = pool.map_err(|error| LabError::Run(format!("cannot start threads: {error}")))?;
        pool.install(|| jobs.par_iter().with_max_len(1).map(attempt).collect())
    } else {
        // One at a time, with every core for its matrices.
        jobs.iter().map(attempt).collect()
    };

    for (&(index, ..), fault) in jobs.iter().zip(faults?) {
        reports[index].passed += usize::from(fault.is_none());
        reports[index].failures.extend(fault);
    }
    Ok(reports)
}

fn select(device: &LabDevice, kernel: Kernel, scope: &Scope) -> Result<Vec<Case>> {
    let mut cases = match scope {
        Scope::Full => cases::suite(device, kernel, true)?,
        Scope::Quick => cases::suite(device, kernel, false)?,
        Scope::Only(cases) => {
            cases.iter().copied().filter(|case| kernel.require_case(case).is_ok()).collect()
        }
    };
    if let (Some(user), Scope::Full | Scope::Quick) = (kernel.user_kernel(), scope) {
        cases = user.limits.fit(&cases);
    }
    for case in &cases {
        let within_limit = device.check_emulator_limit(kernel, case, unplaced::elements(case)?);
        within_limit.map_err(|failure| match (kernel.user_kernel(), scope) {
            (Some(_), Scope::Full) => LabError::Input(format!(
                "{failure}. The suite's sizes follow the tile and ONLY_MULTIPLES_OF: make those \
                 smaller, or check one product with --case"
            )),
            _ => failure,
        })?;
    }
    Ok(cases)
}

/// What the kernel does wrong on this case, if anything.
fn first_fault(device: &LabDevice, engine: &KernelEngine, case: Case) -> Result<Option<String>> {
    let mut trial = Trial::new(device, case)?;
    match engine.kernel.watch(case, || trial.check(engine)) {
        Ok(_) => Ok(None),
        Err(LabError::Run(words)) => Ok(Some(words)),
        // After a GPU's fault the context is lost, so nothing else can run.
        Err(LabError::Library(fault @ Error::Driver { .. })) => {
            Err(trial.failure(&fault.to_string()))
        }
        Err(other) => Err(other),
    }
}

/// How one kernel did.
#[derive(Debug, Serialize)]
pub struct CheckReport {
    pub kernel: &'static str,
    pub device: String,
    pub passed: usize,
    pub failures: Vec<String>,
    /// Why it could not run on this card, or on these cases.
    pub skipped: Option<String>,
}

/// A suite that could run on no kernel has not passed.
pub fn verdict(reports: &[CheckReport]) -> Result<()> {
    let failed = reports.iter().filter(|report| !report.failures.is_empty());
    let failed: Vec<_> = failed.map(|report| report.kernel).collect();
    if !failed.is_empty() {
        Err(LabError::Run(format!("the check failed for {}", failed.join(", "))))
    } else if reports.iter().all(|report| report.passed == 0) {
        Err(LabError::Run("nothing could be checked on this card".into()))
    } else {
        Ok(())
    }
}

/// A table, and below it each kernel's first failure.
pub fn summary(reports: &[CheckReport]) -> String {
    let outcome = |report: &CheckReport| match &report.skipped {
        Some(reason) => format!("skipped: {reason}"),
        None if report.failures.is_empty() => "ok".into(),
        None => "FAILED".into(),
    };
    let table = Table::of(reports)
        .text("kernel", |report| report.kernel)
        .number("passed", |report| report.passed)
        .number("failed", |report| report.failures.len())
        .text("outcome", outcome);
    let device = reports.first().map_or("nothing", |report| &report.device);
    let first =
        |report: &CheckReport| Some(format!("\n\n{}: {}", report.kernel, report.failures.first()?));
    let failures: String = reports.iter().filter_map(first).collect();
    format!("Checked on {device}.\n\n{table}{failures}")
}
