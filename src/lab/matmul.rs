//! Multiplies the user's own arrays by the rules of `numpy.matmul`.

use std::path::Path;

use cudarc::driver::CudaSlice;

use super::gpu::{Gpu, Kernel};
use super::npy::{self, Array, shape_text};
use super::output::Destination;
use super::{Failure, Result, filled};
use crate::matrix::LONGEST_SIDE;
use crate::{MatMut, MatRef};

/// A product whose files have been read and found to fit. Getting this far needs no GPU.
pub struct Matmul {
    a: Stack,
    b: Stack,
    c: Option<Array>,
    batch: usize,
    /// Of the result, without the sides that a vector or a lone matrix lacks.
    shape: Vec<usize>,
}

/// An array seen as matrices, one after another.
struct Stack {
    array: Array,
    count: usize,
    rows: usize,
    cols: usize,
}

impl Stack {
    /// A vector is a row on the left of a product, and a column on the right.
    fn read(path: &Path, on_left: bool) -> Result<Self> {
        let array = Array::read(path)?;
        let (array, count, rows, cols) = match array.shape[..] {
            [count, rows, cols] => (array.into_c_order()?, count, rows, cols),
            [rows, cols] => (array, 1, rows, cols),
            _ => {
                let length = array.values.len();
                if on_left { (array, 1, 1, length) } else { (array, 1, length, 1) }
            }
        };
        if rows.max(cols) > LONGEST_SIDE {
            let (path, shape) = (path.display(), shape_text(&array.shape));
            return Err(Failure::Input(format!(
                "{path}: a side of {shape} is past the limit of {LONGEST_SIDE}"
            )));
        }
        Ok(Self { array, count, rows, cols })
    }

    fn named(&self) -> String {
        format!("{} has shape {}", self.array.path.display(), shape_text(&self.array.shape))
    }

    /// Where the matrix for this index of the batch lies. A lone one serves every index.
    fn range(&self, index: usize) -> std::ops::Range<usize> {
        let (index, size) = (index % self.count, self.rows * self.cols);
        index * size..(index + 1) * size
    }

    fn view<'a>(&self, buffer: &'a impl crate::Buffer<f32>) -> crate::Result<MatRef<'a, f32>> {
        let view = if self.array.fortran { MatRef::col_major } else { MatRef::row_major };
        view(buffer, self.rows, self.cols)
    }
}

impl Matmul {
    pub fn read(a: &Path, b: &Path, c: Option<&Path>) -> Result<Self> {
        let (a, b) = (Stack::read(a, true)?, Stack::read(b, false)?);
        let misfit =
            |why: String| Failure::Input(format!("{} and {}: {why}", a.named(), b.named()));
        if a.cols != b.rows {
            return Err(misfit(format!("the inner sizes, {} and {}, differ", a.cols, b.rows)));
        }
        let batch = match (a.count, b.count) {
            (1, count) | (count, 1) => count,
            (left, right) if left == right => left,
            (left, right) => {
                return Err(misfit(format!("batches of {left} and {right} do not broadcast")));
            }
        };
        let (a_dimensions, b_dimensions) = (a.array.shape.len(), b.array.shape.len());
        let sides = [
            (a_dimensions.max(b_dimensions) == 3, batch),
            (a_dimensions > 1, a.rows),
            (b_dimensions > 1, b.cols),
        ];
        let shape: Vec<_> =
            sides.into_iter().filter_map(|(kept, side)| kept.then_some(side)).collect();

        let c = c.map(|path| Array::read(path)?.into_c_order()).transpose()?;
        // The product of two vectors has no dimensions, and a C0 for it has one element.
        if let Some(c) =
            c.as_ref().filter(|c| c.shape != shape && !(shape.is_empty() && c.shape == [1]))
        {
            let (path, own, wanted) = (c.path.display(), shape_text(&c.shape), shape_text(&shape));
            return Err(Failure::Input(format!(
                "{path} has shape {own}, but the product has shape {wanted}"
            )));
        }
        Ok(Self { a, b, c, batch, shape })
    }

    /// Writes `alpha * A @ B + beta * C0`, and returns a line that says what was done.
    pub fn run(
        &self,
        gpu: &Gpu,
        kernel: Kernel,
        alpha: f32,
        beta: f32,
        out: &Destination,
    ) -> Result<String> {
        let (ladder, stream) = (gpu.handle(kernel)?, gpu.stream());
        let upload = |values: &[f32]| -> Result<CudaSlice<f32>> {
            let mut buffer = gpu.allocate(values.len())?;
            stream.memcpy_htod(values, &mut buffer)?;
            Ok(buffer)
        };
        let (m, n) = (self.a.rows, self.b.cols);
        let len = self.batch.saturating_mul(m * n);
        let (a, b) = (upload(&self.a.array.values)?, upload(&self.b.array.values)?);
        let mut c = self.c.as_ref().map_or_else(|| gpu.allocate(len), |c| upload(&c.values))?;

        let mut ran = kernel.name();
        for index in 0..if len == 0 { 0 } else { self.batch } {
            let (a, b) = (a.slice(self.a.range(index)), b.slice(self.b.range(index)));
            let mut c = c.slice_mut(index * m * n..);
            let (a, b, c) = (self.a.view(&a)?, self.b.view(&b)?, MatMut::row_major(&mut c, m, n)?);
            ran = ladder.call(alpha, a, b, beta, c, None)?.name();
        }
        let mut values = filled(len, 0.0)?;
        stream.memcpy_dtoh(&c.slice(..len), &mut values)?;
        stream.synchronize()?;

        npy::write(out, &self.shape, &values)?;
        let (path, shape) = (out.path().display(), shape_text(&self.shape));
        Ok(format!("wrote {path}: float32 {shape}, by {ran} at precision ieee on {}", gpu.name))
    }
}
