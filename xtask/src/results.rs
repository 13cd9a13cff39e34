//! Finds the published results that are no longer of today's kernels.

use anyhow::{Result, ensure};
use gemm_ladder::lab::results::Results;

use crate::checkout::{path, results_files};

pub fn check() -> Result<()> {
    let mut stale = String::new();
    for file in results_files()? {
        let changed = Results::read(&path(&file))?.changed_kernels().join(", ");
        if !changed.is_empty() {
            stale += &format!("\n  {}: {changed}", file.display());
        }
    }
    ensure!(
        stale.is_empty(),
        "the kernels of these files have changed, and docs/measuring.md says how to measure them again:{stale}"
    );
    Ok(())
}
