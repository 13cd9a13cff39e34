//! The checker that the tests, `ladder check` and the benchmark share.

mod cases;
mod expected;
mod reference;
mod stored;
mod trial;

use serde::Serialize;
pub use trial::Trial;

use super::gpu::{Gpu, Kernel};
use super::{Failure, Result, output, table};
use crate::Error;

/// How one kernel did on the suite.
#[derive(Debug, Serialize)]
pub struct Report {
    pub kernel: &'static str,
    pub passed: usize,
    pub failures: Vec<String>,
    /// Why it could not run on this card.
    pub skipped: Option<String>,
}

/// Runs the correctness suite on each kernel that the card can run.
pub fn run(gpu: &Gpu, kernels: &[Kernel], seed: u64) -> Result<Vec<Report>> {
    let mut entrants = Vec::new();
    for &kernel in kernels {
        let (ladder, skipped) = match gpu.handle(kernel) {
            Err(Failure::Library(Error::Unsupported { reason, .. })) => (None, Some(reason)),
            ladder => (Some(ladder?), None),
        };
        entrants.push((
            ladder,
            Report { kernel: kernel.name(), passed: 0, failures: Vec::new(), skipped },
        ));
    }

    let mut cases = cases::suite(gpu.ladder.card.sms as usize, seed);
    cases.retain(|_| entrants.iter().any(|(ladder, _)| ladder.is_some()));
    let progress = output::progress(cases.len());
    for case in cases {
        progress.set_message(format!("{} {}", case.shape, case.layout));
        let mut trial = Trial::new(gpu, case)?;
        for (ladder, report) in &mut entrants {
            match ladder.as_ref().map(|ladder| trial.check(ladder)) {
                None => {}
                Some(Ok(_)) => report.passed += 1,
                Some(Err(Failure::Run(words))) => report.failures.push(words),
                // After a fault the context is lost, so nothing else can run.
                Some(Err(fault)) => {
                    return Err(Failure::Run(format!(
                        "{} failed on {case}: {fault}",
                        report.kernel
                    )));
                }
            }
        }
        progress.inc(1);
    }
    Ok(entrants.into_iter().map(|(_, report)| report).collect())
}

/// A suite that could run on no kernel has not passed.
pub fn verdict(reports: &[Report]) -> Result<()> {
    let failed: Vec<_> = reports
        .iter()
        .filter(|report| !report.failures.is_empty())
        .map(|report| report.kernel)
        .collect();
    if !failed.is_empty() {
        Err(Failure::Run(format!("wrong results from {}", failed.join(", "))))
    } else if reports.iter().all(|report| report.passed == 0) {
        Err(Failure::Run("nothing could be checked on this card".into()))
    } else {
        Ok(())
    }
}

pub fn summary(reports: &[Report]) -> String {
    let line = |report: &Report| {
        let outcome = match (&report.skipped, report.failures.first()) {
            (Some(reason), _) => format!("skipped: {reason}"),
            (None, Some(first)) => format!("FAILED; first {first}"),
            (None, None) => "ok".into(),
        };
        vec![
            report.kernel.into(),
            report.passed.to_string(),
            report.failures.len().to_string(),
            outcome,
        ]
    };
    table::markdown(&["kernel", ">passed", ">failed", "outcome"], reports.iter().map(line))
}
