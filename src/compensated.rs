//! Sums that are good enough to judge those of f64 by, for the checker and for `ladder-run --verify`.

use crate::matrix::Dtype;

/// A sum of products. For f64 inputs it keeps what each step rounds away, so that it is as if it
/// had twice their bits. Plain f64 has that for the other types.
#[derive(Clone, Copy, Default)]
pub struct CompensatedSum {
    rounded: f64,
    lost: f64,
}

impl CompensatedSum {
    /// Adds `a * b`, which are of that type.
    #[inline]
    pub fn add(&mut self, a: f64, b: f64, dtype: Dtype) {
        let (before, term) = (self.rounded, a * b);
        self.rounded += term;
        if dtype.accumulates_in_f64() {
            let taken = self.rounded - before;
            self.lost += a.mul_add(b, -term) + ((before - (self.rounded - taken)) + (term - taken));
        }
    }

    /// The nearest f64.
    pub fn total(self) -> f64 {
        self.in_two()[0]
    }

    /// The nearest f64, and the rest. An infinity or a NaN is what the plain sum has made it.
    pub fn in_two(self) -> [f64; 2] {
        if !self.lost.is_finite() || !self.rounded.is_finite() {
            return [self.rounded, 0.0];
        }
        let total = self.rounded + self.lost;
        let taken = total - self.rounded;
        [total, (self.rounded - (total - taken)) + (self.lost - taken)]
    }

    /// Of the products of these pairs.
    pub fn of(factors: impl Iterator<Item = (f64, f64)>, dtype: Dtype) -> Self {
        let mut sum = Self::default();
        factors.for_each(|(a, b)| sum.add(a, b, dtype));
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_f64_keeps_what_plain_f64_loses() {
        let near_one = 1.0 + f64::EPSILON;
        let sum = |terms: &[(f64, f64)]| CompensatedSum::of(terms.iter().copied(), Dtype::F64);
        let cancelled = sum(&[(1e8, 1.0), (near_one, near_one), (-1e8, 1.0), (-1.0, 1.0)]);
        assert_eq!((cancelled.rounded, cancelled.total()), (0.0, 2.0 * f64::EPSILON));
        let square = [1.0 + 2.0 * f64::EPSILON, f64::EPSILON.powi(2)];
        assert_eq!(sum(&[(near_one, near_one)]).in_two(), square);
        assert_eq!(sum(&[(1.0, 0.1), (f64::INFINITY, -2.0)]).in_two(), [f64::NEG_INFINITY, 0.0]);
        assert!(sum(&[(f64::INFINITY, 0.0), (1.0, 0.1)]).total().is_nan());
    }
}
