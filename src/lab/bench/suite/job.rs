//! The unit of a benchmark's work, and the options that change a suite's jobs.

use crate::Precision;
use crate::lab::bench::budget::TimingBudget;
use crate::lab::case::{
    Case, Data, Devices, Dtype, EpilogueSpec, Layout, Operation, RankK, Routine, Shape, TypePair,
};
use crate::lab::device::Kernel;
use crate::lab::results::Suite;
use crate::lab::{LabError, Result};

/// One problem, and the kernels that are timed on it beside cuBLAS.
#[derive(Clone, Debug)]
pub struct Job {
    /// Its seed gives way to that of the run.
    pub case: Case,
    pub kernels: Vec<Kernel>,
    /// In place of its suite's.
    pub budget: Option<TimingBudget>,
}

impl Job {
    /// One product, on uniform data.
    pub fn new(shape: Shape, layout: Layout, types: TypePair, kernels: &[Kernel]) -> Self {
        Self::of(&Case::plain(shape, layout, types, 0), kernels)
    }

    pub fn of(&case: &Case, kernels: &[Kernel]) -> Self {
        Self { case, kernels: kernels.into(), budget: None }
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

    /// What it has in common with the jobs that differ from it only by their epilogues.
    pub fn product(&self) -> Case {
        Case { epilogue: EpilogueSpec::NONE, ..self.case }
    }

    /// The precisions at which cuBLAS is timed.
    pub fn baselines(&self) -> impl Iterator<Item = Precision> + use<> {
        let has_tf32 = self.kernels.iter().any(|kernel| kernel.precision() == Precision::Tf32);
        [Precision::Ieee].into_iter().chain(has_tf32.then_some(Precision::Tf32))
    }
}

/// What the user has named, each in place of the suite's own.
#[derive(Default)]
pub struct Overrides {
    pub shapes: Vec<Shape>,
    pub layouts: Vec<Layout>,
    pub batches: Vec<usize>,
    pub dtypes: Vec<Dtype>,
    pub out_dtype: Option<Dtype>,
    pub data: Vec<Data>,
    pub epilogues: Vec<EpilogueSpec>,
    /// Picks the rungs, if none are named.
    pub precision: Option<Precision>,
    pub kernels: Vec<Kernel>,
    pub ops: Vec<Operation>,
    pub devices: Option<Devices>,
    /// Draws the sweep's shapes.
    pub seed: u64,
}

impl Overrides {
    /// Whether nothing is named but the defaults: f32, at `ieee`.
    pub fn are_none(&self) -> bool {
        self.shapes.len() + self.layouts.len() + self.data.len() + self.kernels.len() == 0
            && self.batches.is_empty()
            && !self.fuses()
            && !self.are_of_level2()
            && self.ops.is_empty()
            && self.dtypes.iter().chain(&self.out_dtype).all(|&dtype| dtype == Dtype::F32)
            && self.precision.is_none_or(|precision| precision == Precision::Ieee)
    }

    pub(super) fn fuses(&self) -> bool {
        self.epilogues.iter().any(|epilogue| epilogue.is_fused())
    }

    pub(super) fn routines(&self) -> Vec<Routine> {
        let of = |&op| if let Operation::Level2(routine) = op { Some(routine) } else { None };
        self.ops.iter().filter_map(of).collect()
    }

    pub(super) fn rank_k(&self) -> Vec<RankK> {
        let of = |&op| if let Operation::RankK(op) = op { Some(op) } else { None };
        self.ops.iter().filter_map(of).collect()
    }

    pub(super) fn are_of_level2(&self) -> bool {
        !self.routines().is_empty()
            || self.devices.is_some()
            || self.kernels.iter().any(|kernel| kernel.is_level2())
    }

    /// No ladder has batches, f64, complex types or epilogues.
    pub fn suite(&self) -> Suite {
        let kernels: Vec<_> =
            self.kernels.iter().copied().chain(self.precision.map(Kernel::Auto)).collect();
        let implied = Suite::implied(self.dtypes.first().copied(), &kernels);
        if self.are_of_level2() {
            Suite::Level2
        } else if !self.ops.is_empty() {
            Suite::Syrk
        } else if self.dtypes.iter().any(|dtype| dtype.is_complex()) {
            Suite::Complex
        } else if !self.batches.is_empty() {
            Suite::Batched
        } else if implied == Suite::Fp64 {
            implied
        } else if self.dtypes.contains(&Dtype::F64) {
            Suite::Shapes
        } else if self.fuses() {
            Suite::Models
        } else {
            implied
        }
    }
}

pub(super) fn or<'a, T>(named: &'a [T], default: &'a [T]) -> &'a [T] {
    if named.is_empty() { default } else { named }
}

/// Each job once with each of the values, if any are named.
pub(super) fn replace<T: Copy>(jobs: &mut Vec<Job>, named: &[T], set: impl Fn(&mut Case, T)) {
    if !named.is_empty() {
        let pairs = named.iter().flat_map(|&value| jobs.iter().map(move |job| (job, value)));
        *jobs = pairs.map(|(job, value)| job.clone().with(|case| set(case, value))).collect();
    }
}
