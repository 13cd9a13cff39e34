//! The right value of each element of the output, and how far from it a result may be.

use super::Expected;
use crate::Complex;
use crate::lab::case::Case;
use crate::lab::check::activation;
use crate::lab::check::bounds::{
    Bounds, ErrorScale, U, U64, cublaslt_allowance, least, scaled_part,
};

impl Expected {
    /// An element of A·B, and how far from it a kernel's sum may be.
    #[inline]
    fn sum(&self, batch_index: usize, row: usize, col: usize) -> (f64, f64) {
        let (index, Bounds { scale, element, diagonal, underflow, .. }) =
            (self.index(batch_index, row, col), self.bounds);
        let col = col >> (self.case.types.input.parts() - 1);
        let element = if row == col { diagonal } else { element };
        let tolerance = match scale {
            _ if self.case.data.is_whole() => 0.0,
            ErrorScale::Norms => {
                element
                    * self.a_row_norms.at(batch_index, row)
                    * self.b_col_norms.at(batch_index, col)
            }
            ErrorScale::Magnitudes => {
                let lost = if self.is_unscaled() { 0.0 } else { self.product.lost_at(index).abs() };
                element * self.magnitudes.rounded[index] + underflow + lost
            }
        };
        (self.product.rounded[index], tolerance)
    }

    /// What beta multiplies.
    #[inline]
    fn old(&self, batch_index: usize, row: usize, col: usize) -> f64 {
        self.addends.source.as_deref().unwrap_or(&self.c).at(batch_index, row, col)
    }

    /// As [`element`](Self::element), for one part of a complex element.
    fn complex_element(&self, batch_index: usize, row: usize, col: usize) -> (f64, f64) {
        let (case, zero) = (&self.case, Complex::default());
        let (scalars @ [alpha, beta], part) = (case.complex_scalars(), col % 2);
        let (first, is_diagonal) = (col - part, row == col / 2);
        let (mut sums, mut old) = ([(0.0, 0.0); 2], zero);
        if alpha != zero {
            sums = [first, first + 1].map(|col| self.sum(batch_index, row, col));
        }
        if beta != zero {
            old = Complex::new(
                self.old(batch_index, row, first),
                self.old(batch_index, row, first + 1),
            );
        }
        if is_diagonal && case.is_hermitian() {
            sums[1] = (0.0, 0.0);
        }
        if is_diagonal && case.clears_diagonal() {
            if part == 1 {
                return (0.0, 0.0);
            }
            old.im = 0.0;
        }
        if self.is_unscaled() {
            return sums[part];
        }
        let values = [Complex::new(sums[0].0, sums[1].0), old];
        let (want, roundings) =
            scaled_part(scalars, values, part == 1, (case.types.input, case.data.is_whole()));
        (want, alpha.re.abs() * sums[part].1 + alpha.im.abs() * sums[1 - part].1 + roundings)
    }

    /// The right value, and how far from it a result may be.
    #[inline]
    pub fn element(&self, batch_index: usize, row: usize, col: usize) -> (f64, f64) {
        if self.case.level2.is_some() {
            return self.given[row * self.c.extent.cols + col];
        } else if self.case.types.input.is_complex() {
            return self.complex_element(batch_index, row, col);
        }
        let Case { data, types, epilogue, .. } = self.case;
        let (alpha, beta) = self.case.scalars();
        let (mut new, mut old, mut tolerance) = (0.0, 0.0, 0.0);
        if alpha != 0.0 {
            let (sum, of_sum) = self.sum(batch_index, row, col);
            (new, tolerance) = (alpha * sum, alpha.abs() * of_sum);
        }
        if beta != 0.0 {
            old = beta * self.old(batch_index, row, col);
        }
        let bias =
            epilogue.bias.map_or(0.0, |bias| self.addends.bias_at(bias, batch_index, row, col));
        let (sum, size) = (new + old + bias, new.abs() + old.abs() + bias.abs());
        // Scaling and adding round too, unless integers make every step exact.
        let is_exact = |value: f64| f64::from(value as f32) == value;
        let steps = || [alpha, beta, new, old, new + old, new + bias, old + bias, sum];
        let rounds = || !data.is_whole() || !steps().into_iter().all(is_exact);
        if (alpha, beta, bias) != (1.0, 0.0, 0.0) && rounds() {
            tolerance += 2.0 * least(types.input)
                + match types.input.accumulates_in_f64() {
                    // Two of these roundings are the checker's, and with a bias three.
                    true => (if bias == 0.0 { 5.0 } else { 6.0 }) * U64 * size,
                    false => 3.0 * U * size,
                };
        }
        if self.is_of_baseline && epilogue.is_fused() {
            tolerance += cublaslt_allowance(types.output, epilogue.activation, size);
        }
        activation::apply(epilogue.activation, (sum, tolerance), types.input)
    }
}
