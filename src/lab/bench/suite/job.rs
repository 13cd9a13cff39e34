//! The unit of a benchmark's work.

use crate::Precision;
use crate::lab::case::{Case, Layout, Shape, TypePair};
use crate::lab::device::Kernel;
use crate::lab::{LabError, Result};

/// One problem, and the kernels that are timed on it beside cuBLAS.
#[derive(Clone, Debug)]
pub struct Job {
    /// Its seed gives way to that of the run.
    pub case: Case,
    pub kernels: Vec<Kernel>,
}

impl Job {
    /// One product, on uniform data.
    pub fn new(shape: Shape, layout: Layout, types: TypePair, kernels: &[Kernel]) -> Self {
        Self::of(&Case::plain(shape, layout, types, 0), kernels)
    }

    pub fn of(&case: &Case, kernels: &[Kernel]) -> Self {
        Self { case, kernels: kernels.into() }
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Case)) -> Self {
        change(&mut self.case);
        self
    }

    /// With those of its kernels that take the case. If none does, it fails with the first's reason.
    pub(super) fn narrowed(mut self) -> Result<Self> {
        let (case, first) = (self.case.checked().map_err(LabError::Input)?, self.kernels[0]);
        self.kernels.retain(|kernel| kernel.require_case(&case).is_ok());
        self.kernels.first().unwrap_or(&first).require_case(&case).map(|()| self)
    }

    /// The precisions at which cuBLAS is timed.
    pub fn baselines(&self) -> impl Iterator<Item = Precision> + use<> {
        let has_tf32 = self.kernels.iter().any(|kernel| kernel.precision() == Precision::Tf32);
        [Precision::Ieee].into_iter().chain(has_tf32.then_some(Precision::Tf32))
    }
}
