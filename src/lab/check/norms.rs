//! The norms of a test matrix's rows or columns, which give an element's error its scale.

use rayon::prelude::*;

use super::stored::{GUARD, TestMatrix, distinct};
use crate::lab::Result;
use crate::lab::device::{HostArray, PARALLEL_CHUNK, filled};
use crate::matrix::{Extent, Order};

/// The Euclidean norm of each row of each matrix.
#[derive(Default)]
pub struct Norms {
    values: Vec<f64>,
    /// From one matrix's to the next's.
    stride: usize,
}

impl Norms {
    /// The batch must have rows.
    pub fn of_rows(matrix: &TestMatrix) -> Result<Self> {
        Self::new(matrix.extent, matrix.whole, &matrix.memory)
    }

    /// The same for its columns.
    pub fn of_cols(matrix: &TestMatrix) -> Result<Self> {
        Self::new(matrix.extent.transposed(), matrix.whole.transposed(), &matrix.memory)
    }

    fn new(extent: Extent, whole: Extent, memory: &HostArray) -> Result<Self> {
        let Extent { rows, cols, order, .. } = extent;
        let mut values = filled(distinct(&extent) * rows, 0.0)?;
        // Each thread takes some columns of one matrix, and reads them as they lie.
        let width = PARALLEL_CHUNK.div_ceil(rows).max(GUARD);
        let squares = |batch_index: usize, block: usize| {
            let (mut sums, cols) = (vec![0.0; rows], block * width..cols.min((block + 1) * width));
            let square = |row, col| memory.at(extent.index_in(batch_index, row, col)).powi(2);
            if order == Order::RowMajor {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = cols.clone().map(|col| square(row, col)).sum();
                }
            } else {
                for col in cols {
                    sums.iter_mut().enumerate().for_each(|(row, sum)| *sum += square(row, col));
                }
            }
            sums
        };
        let matrices = values.par_chunks_mut(rows).enumerate();
        matrices.with_min_len(PARALLEL_CHUNK.div_ceil(rows * cols.max(1))).for_each(
            |(batch_index, norms)| {
                let blocks = (0..cols.div_ceil(width)).into_par_iter();
                for sums in blocks.map(|block| squares(batch_index, block)).collect::<Vec<_>>() {
                    norms.iter_mut().zip(sums).for_each(|(norm, sum)| *norm += sum);
                }
                norms.iter_mut().for_each(|norm| *norm = f64::sqrt(*norm));
            },
        );
        // In a column-major matrix, the two parts of a complex row came as two rows.
        if rows > whole.rows {
            values = values.chunks(2).map(|parts| parts[0].hypot(parts[1])).collect();
        }
        Ok(Self { values, stride: if extent.batch_stride == 0 { 0 } else { whole.rows } })
    }

    #[inline]
    pub fn at(&self, batch_index: usize, row: usize) -> f64 {
        self.values[batch_index * self.stride + row]
    }
}
