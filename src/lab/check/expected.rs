//! Verifies a result, element by element, on the CPU.

use rayon::prelude::*;

use super::activation;
use super::addends::Addends;
use super::bounds::{Bounds, ErrorScale, LEAST, U, U64, cublaslt_allowance};
use super::level2_reference;
use super::mismatch::{Mismatch, MismatchPattern};
use super::reference::ReferenceProduct;
use super::stored::{Norms, TestMatrix};
use crate::lab::case::{Case, Data, Dtype, Shape, Spacing};
use crate::lab::device::{HostArray, PARALLEL_CHUNK};
use crate::matrix::Extent;
use crate::{Activation, Precision};

/// With fewer elements than this, the norm of a product can be small by chance.
const ENOUGH_FOR_A_NORM: usize = 256;

pub struct Expected {
    pub case: Case,
    bounds: Bounds,
    /// A·B. Empty if alpha is zero, C is empty or the case is of level 2.
    product: ReferenceProduct,
    /// |A|·|B| likewise, once it is needed.
    pub magnitudes: ReferenceProduct,
    a_row_norms: Norms,
    b_col_norms: Norms,
    /// For a level-2 case: all that [`element`](Self::element) gives, row after row.
    given: Vec<(f64, f64)>,
    /// The output before the call.
    pub c: TestMatrix,
    addends: Addends,
    /// Whether the result is cuBLASLt's, whose fused epilogue is held to less.
    pub is_of_baseline: bool,
}

impl Expected {
    pub fn new(
        case: Case,
        [a, b]: [&TestMatrix; 2],
        c: TestMatrix,
        addends: Addends,
        product: ReferenceProduct,
    ) -> crate::lab::Result<Self> {
        let bounds = Bounds::new(&case, Precision::Ieee);
        let (mut a_row_norms, mut b_col_norms) = Default::default();
        if !product.is_empty() {
            a_row_norms = Norms::of_rows(a.extent, &a.memory)?;
            b_col_norms = Norms::of_rows(b.extent.transposed(), &b.memory)?;
        }
        let magnitudes = ReferenceProduct::zeros(0)?;
        let of_level2 = |level2| level2_reference::expected(&case, level2, [a, b, &c]);
        let given = case.level2.map(of_level2).transpose()?.unwrap_or_default();
        Ok(Self {
            case,
            bounds,
            product,
            magnitudes,
            a_row_norms,
            b_col_norms,
            given,
            c,
            addends,
            is_of_baseline: false,
        })
    }

    /// Whether [`set_precision`](Self::set_precision) needs `magnitudes` filled in first.
    pub fn lacks_magnitudes(&self, precision: Precision) -> bool {
        let is_needed = ErrorScale::of(&self.case, precision) == ErrorScale::Magnitudes;
        is_needed && self.magnitudes.len() < self.product.len()
    }

    /// From here on, a result must meet the bounds of this precision.
    pub fn set_precision(&mut self, precision: Precision) {
        self.bounds = Bounds::new(&self.case, precision);
    }

    /// The error of an element of A·B, less what underflow may lose, as a fraction of |A|·|B|. NaN
    /// where there is no such thing.
    fn ratio(&self, index: usize, got: f64) -> f64 {
        let error = (got - self.product[index]).abs();
        (error - self.case.shape.k as f64 * LEAST).max(0.0) / self.magnitudes[index]
    }

    /// The largest such ratio in all of C's memory, where alpha is 1 and beta 0.
    pub fn worst_ratio(&self, memory: &HostArray) -> f64 {
        let (Shape { m, n, .. }, extent) = (self.case.shape, self.c.extent);
        let ratio = |i| self.ratio(i, memory.at(extent.index_in(i / n / m, i / n % m, i % n)));
        let all = (0..self.product.len()).into_par_iter().with_min_len(PARALLEL_CHUNK);
        all.map(ratio).reduce(|| 0.0, f64::max)
    }

    /// Takes all of C's memory, and the sides of the kernel's tile if they are known. Returns
    /// ‖C − C64‖ / ‖C64‖, or what is wrong.
    pub fn verify(&self, memory: &HostArray, tile: Option<[usize; 2]>) -> Result<f64, String> {
        let error = self
            .compare(memory, tile, |batch_index, row, col| self.element(batch_index, row, col))?;
        let (Case { shape, batch, types, .. }, bound) = (self.case, self.bounds.norm);
        // Rounding to 16 bits hides what the norm would show, and each element's was checked.
        let is_rounded = types.output.is_half();
        // Broadcast inputs may repeat one product, which says no more than that one does.
        let repeats = self.case.spacings[..2] == [Spacing::Broadcast; 2];
        let elements = shape.m * shape.n * if repeats { 1 } else { batch };
        // An activation may leave as little of the norm as it likes.
        let is_linear = self.case.epilogue.activation == Activation::None;
        if elements >= ENOUGH_FOR_A_NORM && !is_rounded && is_linear && error > bound {
            return Err(format!(
                "the error is {error:.1e} of the norm, and {} arithmetic stays under {bound:.1e}",
                types.output
            ));
        }
        Ok(error)
    }

    /// As [`verify`](Self::verify), with no bound on the norm. `element` gives the right value for a
    /// matrix, a row and a column, and how far from it a result may be before it is rounded.
    pub fn compare(
        &self,
        memory: &HostArray,
        tile: Option<[usize; 2]>,
        element: impl Fn(usize, usize, usize) -> (f64, f64) + Sync,
    ) -> Result<f64, String> {
        if let Some(index) = self.c.first_change_around(memory) {
            return Err(format!("it wrote to {}", self.c.locate(self.case.output_name(), index)));
        }
        let (Extent { rows: m, cols: n, batch, .. }, types) = (self.c.extent, self.case.types);
        let has_non_finite = self.case.has_non_finite();
        // The squares of an element's error and of its right value.
        let examine = |batch_index: usize, row: usize, col: usize| {
            let index = self.c.extent.index_in(batch_index, row, col);
            let (got, (want, tolerance)) = (memory.at(index), element(batch_index, row, col));
            let is_right = match want.is_finite() || !has_non_finite {
                true => is_near(got, want, tolerance, types.output),
                false => got == want || (got.is_nan() && want.is_nan()),
            };
            if !is_right {
                let unwritten = memory.bits(index) == self.c.memory.bits(index);
                return Err(Mismatch { row, col, got, want, unwritten });
            }
            // A result past the range of its type is rightly infinite.
            Ok(if got.is_finite() { [(got - want).powi(2), want * want] } else { [0.0; 2] })
        };
        let add = |sum: [f64; 2], more: [f64; 2]| [sum[0] + more[0], sum[1] + more[1]];
        // Through all the matrices, each thread takes a block of rows.
        let (rows, height) =
            (if n == 0 { 0 } else { batch * m }, PARALLEL_CHUNK.div_ceil(n.max(1)));
        let sum_of = |block: usize| {
            let mut sum = [0.0; 2];
            for line in block * height..rows.min((block + 1) * height) {
                let (batch_index, row) = (line / m, line % m);
                for col in 0..n {
                    sum = add(sum, examine(batch_index, row, col).ok()?);
                }
            }
            Some(sum)
        };
        let sums: Option<Vec<_>> = (0..rows.div_ceil(height)).into_par_iter().map(sum_of).collect();
        if let Some(sums) = sums {
            let [error_squares, squares] = sums.into_iter().fold([0.0; 2], add);
            return Ok(if error_squares == 0.0 { 0.0 } else { (error_squares / squares).sqrt() });
        }

        let mismatches = |batch_index| {
            (0..m * n).filter_map(move |index| examine(batch_index, index / n, index % n).err())
        };
        let is_wrong = |&batch_index: &usize| mismatches(batch_index).next().is_some();
        let wrong: Vec<_> = (0..batch).into_par_iter().filter(is_wrong).collect();
        let pattern = MismatchPattern::of(mismatches(wrong[0]));
        let words = pattern.map(|pattern| pattern.describe([m, n], tile)).unwrap_or_default();
        Err(match (wrong.len(), wrong[0]) {
            _ if batch == 1 => words,
            (1, only) => format!("in matrix {only} of {batch}, {words}"),
            (count, first) => {
                format!("{count} of {batch} matrices are wrong. In matrix {first}, {words}")
            }
        })
    }

    /// Of an element in a [`ReferenceProduct`].
    #[inline]
    pub fn index(&self, batch_index: usize, row: usize, col: usize) -> usize {
        (batch_index * self.case.shape.m + row) * self.case.shape.n + col
    }

    /// The right value, and how far from it a result may be.
    #[inline]
    pub fn element(&self, batch_index: usize, row: usize, col: usize) -> (f64, f64) {
        if self.case.level2.is_some() {
            return self.given[row * self.c.extent.cols + col];
        }
        let Case { data, shape, types, epilogue, .. } = self.case;
        let (alpha, beta) = self.case.scalars();
        let (mut new, mut old, mut tolerance) = (0.0, 0.0, 0.0);
        let is_whole = matches!(data, Data::Integers | Data::Zeros);
        if alpha != 0.0 {
            let (index, Bounds { scale, element, .. }) =
                (self.index(batch_index, row, col), self.bounds);
            new = alpha * self.product[index];
            let norms =
                || self.a_row_norms.at(batch_index, row) * self.b_col_norms.at(batch_index, col);
            let of_product = match scale {
                _ if is_whole => 0.0,
                ErrorScale::Norms => element * norms(),
                ErrorScale::Magnitudes => element * self.magnitudes[index] + shape.k as f64 * LEAST,
            };
            tolerance = alpha.abs() * of_product;
        }
        if beta != 0.0 {
            old =
                beta * self.addends.source.as_deref().unwrap_or(&self.c).at(batch_index, row, col);
        }
        let bias =
            epilogue.bias.map_or(0.0, |bias| self.addends.bias_at(bias, batch_index, row, col));
        let (sum, size) = (new + old + bias, new.abs() + old.abs() + bias.abs());
        // Scaling and adding round too, unless integers make every step exact.
        let is_exact = |value: f64| f64::from(value as f32) == value;
        let steps = || [alpha, beta, new, old, new + old, new + bias, old + bias, sum];
        let rounds = || !is_whole || !steps().into_iter().all(is_exact);
        if (alpha, beta, bias) != (1.0, 0.0, 0.0) && rounds() {
            tolerance += match types.input.accumulates_in_f64() {
                // Two of these roundings are the checker's, and with a bias three.
                true => (if bias == 0.0 { 5.0 } else { 6.0 }) * U64 * size,
                false => 3.0 * U * size + 2.0 * LEAST,
            };
        }
        if self.is_of_baseline && epilogue.is_fused() {
            tolerance += cublaslt_allowance(types.output, epilogue.activation, size);
        }
        activation::apply(epilogue.activation, (sum, tolerance), types.input)
    }
}

/// Whether `got` is what some value within `tolerance` of `want` becomes in C. Put so that a NaN on
/// either side, or in the tolerance, is a miss.
#[inline]
fn is_near(got: f64, want: f64, tolerance: f64, output: Dtype) -> bool {
    let rounded = |value: f64| f64::from(output.round(value as f32));
    match output {
        Dtype::F64 | Dtype::C64 => (got - want).abs() <= tolerance,
        Dtype::F32 | Dtype::C32 => {
            let may_overflow =
                || rounded(want + tolerance.copysign(want)) == got && want.is_finite();
            (got - want).abs() <= tolerance || (got.is_infinite() && may_overflow())
        }
        // The first test settles nearly every element, at half the cost of the second.
        Dtype::F16 | Dtype::Bf16 => {
            (rounded(want) == got && tolerance >= 0.0)
                || (rounded(want - tolerance)..=rounded(want + tolerance)).contains(&got)
        }
    }
}

#[cfg(test)]
mod epilogue_tests;
#[cfg(test)]
mod tests;
