//! Verifies a result, element by element, on the CPU.

mod values;

use rayon::prelude::*;

use super::addends::Addends;
use super::bounds::{Bounds, ErrorScale};
use super::mismatch::{Mismatch, MismatchPattern};
use super::norms::Norms;
use super::reference::ReferenceProduct;
use super::stored::TestMatrix;
use super::{level2_reference, symmetry};
use crate::lab::case::{Case, Dtype, Spacing};
use crate::lab::device::{HostArray, PARALLEL_CHUNK};
use crate::{Activation, Precision};

/// With fewer elements than this, the norm of a product can be small by chance.
const ENOUGH_FOR_A_NORM: usize = 256;

/// Its columns are those of real numbers, so that the parts of a complex element count as two.
pub struct Expected {
    pub case: Case,
    bounds: Bounds,
    /// A·B. Empty if alpha is zero, C is empty or the case is of level 2.
    product: ReferenceProduct,
    /// |A|·|B| likewise, once it is needed.
    pub magnitudes: ReferenceProduct,
    a_row_norms: Norms,
    b_col_norms: Norms,
    /// What keeps the squares of the largest elements within the range of f64.
    norm_factor: f64,
    /// For a level-2 case: all that [`element`](Self::element) gives, row after row.
    given: Vec<(f64, f64)>,
    /// The output before the call.
    pub c: TestMatrix,
    addends: Addends,
    /// Whether the result is cuBLASLt's, whose fused epilogue is held to less.
    pub is_of_baseline: bool,
}

/// ‖C − C64‖ / ‖C64‖.
pub struct NormErrors {
    pub whole: f64,
    /// Of the sums whose terms have either sign: all but the diagonal of a SYRK or a HERK.
    mixed: f64,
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
        let mut norm_factor = 1.0;
        if case.data.is_hard() {
            let sizes = product.rounded.par_iter().with_min_len(PARALLEL_CHUNK).map(|x| x.abs());
            norm_factor /= sizes.filter(|size| size.is_finite()).reduce(|| 1.0, f64::max);
        } else if !product.rounded.is_empty() {
            (a_row_norms, b_col_norms) = (Norms::of_rows(a)?, Norms::of_cols(b)?);
        }
        let magnitudes = ReferenceProduct::empty()?;
        let of_level2 = |level2| level2_reference::expected(&case, level2, [a, b, &c]);
        let given = case.level2.map(of_level2).transpose()?.unwrap_or_default();
        Ok(Self {
            case,
            bounds,
            product,
            magnitudes,
            a_row_norms,
            b_col_norms,
            norm_factor,
            given,
            c,
            addends,
            is_of_baseline: false,
        })
    }

    /// Whether [`set_precision`](Self::set_precision) needs `magnitudes` filled in first.
    pub fn lacks_magnitudes(&self, precision: Precision) -> bool {
        let is_needed = ErrorScale::of(&self.case, precision) == ErrorScale::Magnitudes;
        is_needed && self.magnitudes.rounded.len() < self.product.rounded.len()
    }

    /// From here on, a result must meet the bounds of this precision.
    pub fn set_precision(&mut self, precision: Precision) {
        self.bounds = Bounds::new(&self.case, precision);
    }

    /// The error of an element of A·B, less what underflow may lose, as a fraction of |A|·|B|. NaN
    /// where there is no such thing.
    fn ratio(&self, index: usize, got: f64) -> f64 {
        let error = ((got - self.product.rounded[index]) - self.product.lost_at(index)).abs();
        (error - self.bounds.underflow).max(0.0) / self.magnitudes.rounded[index]
    }

    /// The largest such ratio in all of C's memory, where alpha is 1 and beta 0.
    pub fn worst_ratio(&self, memory: &HostArray) -> f64 {
        let [m, n] = self.c.sides();
        let of_line = |line: usize| {
            let got = |col| memory.at(self.c.index(line / m, line % m, col));
            (0..n).map(|col| self.ratio(line * n + col, got(col))).fold(0.0, f64::max)
        };
        let lines = (0..self.product.rounded.len() / n.max(1)).into_par_iter();
        lines.with_min_len(PARALLEL_CHUNK / n.max(1)).map(of_line).reduce(|| 0.0, f64::max)
    }

    /// Takes all of C's memory, and the sides of the kernel's tile if they are known. Returns
    /// ‖C − C64‖ / ‖C64‖, or what is wrong.
    pub fn verify(&self, memory: &HostArray, tile: Option<[usize; 2]>) -> Result<f64, String> {
        let NormErrors { whole, mixed: error } =
            self.compare(memory, tile, |batch_index, row, col| {
                self.element(batch_index, row, col)
            })?;
        symmetry::verify(&self.case, &self.c, memory)?;
        let (Case { shape, batch, types, rank_k, .. }, bound) = (self.case, self.bounds.norm);
        // Rounding to 16 bits hides what the norm would show, and each element's was checked.
        let is_rounded = types.output.is_half();
        // Broadcast inputs may repeat one product, which says no more than that one does.
        let factors = if rank_k.is_some() { 1 } else { 2 };
        let repeats = self.case.spacings[..factors].iter().all(|&x| x == Spacing::Broadcast);
        // Half of a symmetric one says all.
        let of_one = rank_k.map_or(shape.m * shape.n, |_| shape.n * shape.n.saturating_sub(1) / 2);
        let elements = of_one * if repeats { 1 } else { batch };
        // An activation may leave as little of the norm as it likes.
        let is_linear = self.case.epilogue.activation == Activation::None;
        if elements >= ENOUGH_FOR_A_NORM && !is_rounded && is_linear && error > bound {
            return Err(format!(
                "the error is {error:.1e} of the norm, and {} arithmetic stays under {bound:.1e}",
                types.output
            ));
        }
        Ok(whole)
    }

    /// As [`verify`](Self::verify), with no bound on the norm. `element` gives the right value for a
    /// matrix, a row and a column, and how far from it a result may be before it is rounded.
    pub fn compare(
        &self,
        memory: &HostArray,
        tile: Option<[usize; 2]>,
        element: impl Fn(usize, usize, usize) -> (f64, f64) + Sync,
    ) -> Result<NormErrors, String> {
        if let Some(index) = self.c.first_change_around(memory) {
            return Err(format!("it wrote to {}", self.c.locate(self.case.output_name(), index)));
        }
        let (Case { batch, types, rank_k, .. }, [m, n]) = (self.case, self.c.sides());
        let (has_non_finite, parts) = (self.case.has_non_finite(), types.input.parts());
        let keeps_lost = self.is_unscaled() && !self.product.lost.is_empty();
        // The squares of an element's error and of its right value, for each of the `NormErrors`.
        let examine = |batch_index: usize, row: usize, col: usize| {
            if rank_k.is_some_and(|op| op.skips(row, col / parts)) {
                return Ok([0.0; 4]);
            }
            let index = self.c.index(batch_index, row, col);
            let (got, (want, tolerance)) = (memory.at(index), element(batch_index, row, col));
            let lost =
                if keeps_lost { self.product.lost[self.index(batch_index, row, col)] } else { 0.0 };
            let is_right = match want.is_finite() || !has_non_finite {
                true => is_near(got, [want, lost], tolerance, types.output),
                // Whether a complex alpha makes NaN of an infinity depends on how it is applied.
                false if parts > 1 => !got.is_finite(),
                false => got == want || (got.is_nan() && want.is_nan()),
            };
            if !is_right {
                let unwritten = memory.bits(index) == self.c.memory.bits(index);
                return Err(Mismatch { row, col, got, want, unwritten });
            }
            // A result past the range of its type is rightly infinite.
            let sizes = if got.is_finite() { [(got - want) - lost, want] } else { [0.0; 2] };
            let [error, right] = sizes.map(|size| (size * self.norm_factor).powi(2));
            let is_mixed = rank_k.is_none() || row != col / parts;
            Ok(if is_mixed { [error, right, error, right] } else { [error, right, 0.0, 0.0] })
        };
        let add = |sum: [f64; 4], more: [f64; 4]| [0, 1, 2, 3].map(|i| sum[i] + more[i]);
        // Through all the matrices, each thread takes a block of rows.
        let (rows, height) =
            (if n == 0 { 0 } else { batch * m }, PARALLEL_CHUNK.div_ceil(n.max(1)));
        let sum_of = |block: usize| {
            let mut sum = [0.0; 4];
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
            let sums = sums.into_iter().fold([0.0; 4], add);
            let of = |i: usize| if sums[i] == 0.0 { 0.0 } else { (sums[i] / sums[i + 1]).sqrt() };
            return Ok(NormErrors { whole: of(0), mixed: of(2) });
        }

        let mismatches = |batch_index| {
            (0..m * n).filter_map(move |index| examine(batch_index, index / n, index % n).err())
        };
        let is_wrong = |&batch_index: &usize| mismatches(batch_index).next().is_some();
        let wrong: Vec<_> = (0..batch).into_par_iter().filter(is_wrong).collect();
        let pattern = MismatchPattern::of(mismatches(wrong[0]));
        let tile = tile.map(|[rows, cols]| [rows, cols * parts]);
        let mut words = pattern.map(|pattern| pattern.describe([m, n], tile)).unwrap_or_default();
        if parts > 1 {
            words += " (the parts of a complex element count as two columns)";
        }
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
        let [m, n] = self.c.sides();
        (batch_index * m + row) * n + col
    }

    /// Whether the result is the product itself, which can be compared with all the reference's bits.
    #[inline]
    fn is_unscaled(&self) -> bool {
        let Case { alpha, beta, imaginary, epilogue, .. } = &self.case;
        (*alpha, *beta, *imaginary) == (1.0, 0.0, [0.0; 2]) && !epilogue.is_fused()
    }
}

/// Whether `got` is what some value within `tolerance` of `want + lost` becomes in C. Put so that a
/// NaN on either side, or in the tolerance, is a miss.
#[inline]
fn is_near(got: f64, [want, lost]: [f64; 2], tolerance: f64, output: Dtype) -> bool {
    let rounded = |value: f64| f64::from(output.round(value as f32));
    match output {
        Dtype::F64 | Dtype::C64 if got.is_infinite() => want + tolerance.copysign(want) == got,
        Dtype::F64 | Dtype::C64 => ((got - want) - lost).abs() <= tolerance && want.is_finite(),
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
mod structure_tests;
#[cfg(test)]
mod tests;
