//! A matrix, or a batch of them with any number of dimensions.

use crate::matrix::{Dtype, Extent};

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    /// In elements, and 0 if it is never stepped over.
    pub stride: usize,
}

pub struct Tensor {
    pub address: u64,
    pub dtype: Dtype,
    pub batch: Vec<Axis>,
    pub rows: Axis,
    pub cols: Axis,
    /// Whether it has a negative stride, which its axis does not show.
    pub runs_backwards: bool,
}

impl Tensor {
    /// Whether the kernels take it as it lies.
    pub fn lies_as_in_blas(&self) -> bool {
        let Self { rows, cols, .. } = self;
        !self.runs_backwards && Extent::new(rows.len, cols.len, rows.stride, cols.stride).is_ok()
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis> {
        self.batch.iter().copied().chain([self.rows, self.cols])
    }
}
