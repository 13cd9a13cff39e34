//! How each kernel did in a check.

use serde::Serialize;

use crate::lab::table::Table;
use crate::lab::{LabError, Result};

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
