//! The checker that the tests, `ladder check` and the benchmark share, on a GPU or the emulator.

mod bounds;
mod cases;
mod expected;
mod fused;
mod level2;
mod pattern;
mod reference;
mod stored;
mod trial;

pub(crate) use level2::before_op;
use rayon::prelude::*;
use serde::Serialize;
pub use trial::Trial;

use super::case::Case;
use super::device::Device;
use super::kernel::Kernel;
use super::{Engine, Failure, Result, output, table};
use crate::Error;

/// Each holds the stacks of its emulated threads, and Linux limits their count.
const MOST_WORKERS: usize = 8;

/// Which cases to run.
pub enum Scope {
    Full,
    Quick,
    Only(Vec<Case>),
}

/// How one kernel did.
#[derive(Debug, Serialize)]
pub struct Report {
    pub kernel: &'static str,
    pub device: String,
    pub passed: usize,
    pub failures: Vec<String>,
    /// Why it could not run on this card, or on these cases.
    pub skipped: Option<String>,
}

/// Checks each kernel that the card can run.
pub fn run(device: &Device, kernels: &[Kernel], scope: &Scope) -> Result<Vec<Report>> {
    let given = if let Scope::Only(cases) = scope { &cases[..] } else { &[] };
    if let Some(case) =
        given.iter().find(|case| kernels.iter().all(|own| own.insist_on_case(case).is_err()))
        && let Some(Err(refusal)) = kernels.first().map(|own| own.insist_on_case(case))
    {
        return Err(Failure::Input(format!(
            "{refusal}: give the case {case} another op=, dtype= or data="
        )));
    }
    let (mut reports, mut jobs) = (Vec::new(), Vec::new());
    for (index, &kernel) in kernels.iter().enumerate() {
        let skipped = match device.engine(kernel) {
            Err(Failure::Library(Error::Unsupported { reason, .. })) => Some(reason),
            engine => {
                let engine = engine?;
                let cases = select(device, kernel, scope)?;
                jobs.extend(cases.iter().map(|&case| (index, engine.clone(), case)));
                let refusal = given.iter().find_map(|case| kernel.insist_on_case(case).err());
                cases
                    .is_empty()
                    .then(|| refusal.map_or("no case fits it".into(), |own| own.to_string()))
            }
        };
        let (kernel, device) = (kernel.name(), device.name.clone());
        reports.push(Report { kernel, device, passed: 0, failures: Vec::new(), skipped });
    }

    let progress = output::progress(jobs.len());
    let attempt = |(index, engine, case): &(usize, Engine, Case)| {
        progress.set_message(format!("{} on {}", kernels[*index], device.name));
        progress.inc(1);
        first_fault(device, engine, *case)
    };
    let faults: Result<Vec<_>> = if device.is_emulator() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores.min(MOST_WORKERS)).build();
        let pool = pool.map_err(|error| Failure::Run(format!("cannot start threads: {error}")))?;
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

fn select(device: &Device, kernel: Kernel, scope: &Scope) -> Result<Vec<Case>> {
    let mut cases = match scope {
        Scope::Full => cases::full(device, kernel)?,
        Scope::Quick => cases::quick(device, kernel)?,
        Scope::Only(cases) => {
            cases.iter().copied().filter(|case| kernel.insist_on_case(case).is_ok()).collect()
        }
    };
    if let (Some(own), Scope::Full | Scope::Quick) = (kernel.own(), scope) {
        cases = own.limits.fit(&cases);
    }
    for case in &cases {
        let admitted = device.admit(
            kernel,
            case.shape,
            case.types.input,
            case.alpha,
            case.batch,
            Trial::elements(case)?,
        );
        admitted.map_err(|failure| match (kernel.own(), scope) {
            (Some(_), Scope::Full) => Failure::Input(format!(
                "{failure}. The suite's sizes follow the tile and ONLY_MULTIPLES_OF: make those \
                 smaller, or check one product with --case"
            )),
            _ => failure,
        })?;
    }
    Ok(cases)
}

/// What the kernel does wrong on this case, if anything.
fn first_fault(device: &Device, engine: &Engine, case: Case) -> Result<Option<String>> {
    let mut trial = Trial::new(device, case)?;
    match engine.kernel.watch(case, || trial.check(engine)) {
        Ok(_) => Ok(None),
        Err(Failure::Run(words)) => Ok(Some(words)),
        // After a GPU's fault the context is lost, so nothing else can run.
        Err(Failure::Library(fault @ Error::Driver { .. })) => {
            Err(trial.failure(&fault.to_string()))
        }
        Err(other) => Err(other),
    }
}

/// A suite that could run on no kernel has not passed.
pub fn verdict(reports: &[Report]) -> Result<()> {
    let failed: Vec<_> = reports
        .iter()
        .filter(|report| !report.failures.is_empty())
        .map(|report| report.kernel)
        .collect();
    if !failed.is_empty() {
        Err(Failure::Run(format!("the check failed for {}", failed.join(", "))))
    } else if reports.iter().all(|report| report.passed == 0) {
        Err(Failure::Run("nothing could be checked on this card".into()))
    } else {
        Ok(())
    }
}

/// A table, and below it each kernel's first failure.
pub fn summary(reports: &[Report]) -> String {
    let line = |report: &Report| {
        let outcome = match &report.skipped {
            Some(reason) => format!("skipped: {reason}"),
            None if report.failures.is_empty() => "ok".into(),
            None => "FAILED".into(),
        };
        let [passed, failed] = [report.passed, report.failures.len()].map(|n| n.to_string());
        vec![report.kernel.into(), passed, failed, outcome]
    };
    let device = reports.first().map_or("nothing", |report| &report.device);
    let headings = ["kernel", ">passed", ">failed", "outcome"];
    let table = table::markdown(&headings, reports.iter().map(line));
    let first =
        |report: &Report| Some(format!("\n\n{}: {}", report.kernel, report.failures.first()?));
    format!(
        "Checked on {device}.\n\n{table}{}",
        reports.iter().filter_map(first).collect::<String>()
    )
}
