//! The options that change a suite.

use super::job::Job;
use crate::Precision;
use crate::lab::case::{Case, Data, Devices, Dtype, Layout, Routine, Shape};
use crate::lab::device::Kernel;
use crate::lab::results::Suite;

/// What the user has named, each in place of the suite's own.
#[derive(Default)]
pub struct Overrides {
    pub shapes: Vec<Shape>,
    pub layouts: Vec<Layout>,
    pub batches: Vec<usize>,
    pub dtypes: Vec<Dtype>,
    pub out_dtype: Option<Dtype>,
    pub data: Vec<Data>,
    /// Picks the rungs, if none are named.
    pub precision: Option<Precision>,
    pub kernels: Vec<Kernel>,
    pub routines: Vec<Routine>,
    pub devices: Option<Devices>,
    /// Draws the sweep's shapes.
    pub seed: u64,
}

impl Overrides {
    /// Whether nothing is named but the defaults: f32, at `ieee`.
    pub fn are_none(&self) -> bool {
        self.shapes.len() + self.layouts.len() + self.data.len() + self.kernels.len() == 0
            && self.batches.is_empty()
            && !self.are_of_level2()
            && self.dtypes.iter().chain(&self.out_dtype).all(|&dtype| dtype == Dtype::F32)
            && self.precision.is_none_or(|precision| precision == Precision::Ieee)
    }

    pub(super) fn are_of_level2(&self) -> bool {
        !self.routines.is_empty()
            || self.devices.is_some()
            || self.dtypes.iter().any(|dtype| dtype.is_complex())
            || self.kernels.iter().any(|kernel| kernel.is_level2())
    }

    /// No ladder has batches or f64.
    pub fn suite(&self) -> Suite {
        if self.are_of_level2() {
            return Suite::Level2;
        } else if !self.batches.is_empty() {
            return Suite::Batched;
        } else if self.dtypes.contains(&Dtype::F64) {
            return Suite::Shapes;
        }
        let kernels: Vec<_> =
            self.kernels.iter().copied().chain(self.precision.map(Kernel::Auto)).collect();
        Suite::implied(self.dtypes.first().copied(), &kernels)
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
