//! What a caller may settle, and what is left to choose.

use super::panels::Panel;
use crate::Error;
use crate::catalog::{Precision, Rung};

/// What the caller has settled.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// None leaves the choice to the planner.
    pub rung: Option<&'static Rung>,
    /// The lowest that the planner may choose.
    pub precision: Precision,
    /// The most bytes of workspace.
    pub budget: u64,
}

/// How a product is computed. The cost model makes one, and a caller can pass one in its place.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// The kernel.
    pub rung: &'static Rung,
    /// Into how many parts k is split.
    pub k_splits: u32,
    /// None if it goes as a whole.
    pub panel: Option<Panel>,
    /// TF32 parts are twice as large as FP16 ones. They take a panel's rows in so many passes, which lets
    /// it be larger. Each pass is three more launches, which most often have nothing to do.
    pub tf32_passes: usize,
}

const MOST_TF32_PASSES: usize = 4;

impl Choice {
    /// Without panels.
    pub fn new(rung: &'static Rung, k_splits: u32) -> Self {
        Self { rung, k_splits, panel: None, tf32_passes: MOST_TF32_PASSES }
    }

    /// The refusal of one that was asked for, and needs more workspace than it may have.
    pub(crate) fn over_budget(self, budget: u64) -> Error {
        let reason = format!(
            "{} needs more than {budget} bytes for this product. Give it a larger workspace or \
             budget, or leave the choice of kernel to the library",
            self.rung.name()
        );
        Error::invalid("workspace", reason)
    }

    /// Refuses a split of k unless there are steps for each part.
    pub(super) fn check_k_splits(self, steps: u64) -> crate::Result<()> {
        let splits = u64::from(self.k_splits);
        if splits == 1 || (splits > 1 && (splits - 1) * steps.div_ceil(splits) < steps) {
            return Ok(());
        }
        let reason = format!("{} cannot split this k into {splits} equal parts", self.rung.name());
        Err(Error::invalid("k_splits", reason))
    }
}
