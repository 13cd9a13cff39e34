//! Judges a result, element by element, on the CPU.

use super::stored::Stored;
use crate::lab::case::{Case, Data};

/// The unit roundoff of f32, 2^-24.
const U: f64 = f32::EPSILON as f64 / 2.0;

/// An element of A·B may be off by this many U·‖row of A‖·‖column of B‖. On data of mixed signs
/// the error is about 0.3 of that unit whatever k is, and under 10 of it among 10^9 elements.
const ELEMENT_TOLERANCE: f64 = 32.0;

/// With fewer elements than this, the norm of a product can be small by chance.
const ENOUGH_FOR_A_NORM: usize = 256;

pub struct Expected {
    case: Case,
    /// A·B, dense and row-major.
    product: Vec<f64>,
    a_row_norms: Vec<f64>,
    b_col_norms: Vec<f64>,
    /// The output before the call.
    pub c: Stored,
}

impl Expected {
    pub fn new(case: Case, a: &Stored, b: &Stored, c: Stored, product: Vec<f64>) -> Self {
        Self { case, product, a_row_norms: a.norms().0, b_col_norms: b.norms().1, c }
    }

    /// Takes all of C's memory. Returns ‖C − C64‖ / ‖C64‖, or what is wrong.
    pub fn judge(&self, memory: &[f32]) -> Result<f64, String> {
        self.check_guards(memory)?;
        let Case { shape, .. } = self.case;
        let (mut error_squares, mut squares) = (0.0, 0.0);
        let (mut wrong, mut first_wrong) = (0usize, None);
        for row in 0..shape.m {
            for col in 0..shape.n {
                let got = f64::from(memory[self.c.extent.index(row, col)]);
                let (want, tolerance) = self.element(row, col);
                if got.is_nan() || (got - want).abs() > tolerance {
                    wrong += 1;
                    first_wrong.get_or_insert((row, col, got, want));
                }
                error_squares += (got - want).powi(2);
                squares += want * want;
            }
        }
        let elements = shape.m * shape.n;
        if let Some((row, col, got, want)) = first_wrong {
            let first = format!("the first is ({row}, {col}): {got} for {want}");
            return Err(format!("{wrong} of {elements} elements are wrong; {first}"));
        }

        let error = if error_squares == 0.0 { 0.0 } else { (error_squares / squares).sqrt() };
        // Summing in f32 gives about 0.3·U·√k. TF32 gives 2.6e-4 whatever k is.
        let bound = U * (2.0 + (shape.k as f64).sqrt());
        if elements >= ENOUGH_FOR_A_NORM && error > bound {
            return Err(format!(
                "the error is {error:.1e}, and f32 arithmetic stays under {bound:.1e}"
            ));
        }
        Ok(error)
    }

    /// The right value, and how far from it a result may be.
    fn element(&self, row: usize, col: usize) -> (f64, f64) {
        let (alpha, beta) = (f64::from(self.case.alpha), f64::from(self.case.beta));
        let (mut want, mut tolerance) = (0.0, 0.0);
        if alpha != 0.0 {
            let scale = self.a_row_norms[row] * self.b_col_norms[col];
            want += alpha * self.product[row * self.case.shape.n + col];
            tolerance += ELEMENT_TOLERANCE * U * alpha.abs() * scale;
        }
        if beta != 0.0 {
            let scaled = beta * self.c.at(row, col);
            want += scaled;
            tolerance += 3.0 * U * scaled.abs();
        }
        (want, if self.case.data == Data::Integers { 0.0 } else { tolerance })
    }

    /// Everything between the lines must keep its bits. Arithmetic on a GPU makes another NaN.
    fn check_guards(&self, memory: &[f32]) -> Result<(), String> {
        let mut gap_start = 0;
        for line in Stored::lines(&self.c.extent).chain(std::iter::once(memory.len()..memory.len()))
        {
            let changed = |&index: &usize| memory[index].to_bits() != f32::NAN.to_bits();
            if let Some(index) = (gap_start..line.start).find(changed) {
                let from_start = index as i64 - self.c.extent.offset as i64;
                return Err(format!(
                    "memory outside C was written, {from_start} elements from its start"
                ));
            }
            gap_start = line.end;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::super::{reference, trial};
    use super::*;
    use crate::lab::case::{Layout, Placement, Shape};

    fn case(data: Data) -> Case {
        let placements = [Placement { padding: 3, offset: 1 }; 3];
        let plain = Case::plain(Shape::new(20, 17, 2048), Layout::NT, 7);
        Case { alpha: 2.0, beta: -1.0, placements, data, ..plain }
    }

    /// An f32 GEMM whose inputs go through `round`, and the judge of it.
    fn multiply(case: Case, round: fn(f32) -> f32) -> (Vec<f32>, Expected) {
        let [a, b, c] = trial::generate(&case, &mut SmallRng::seed_from_u64(case.seed)).unwrap();
        let mut memory = c.memory.clone();
        for (row, col) in (0..case.shape.m).flat_map(|i| (0..case.shape.n).map(move |j| (i, j))) {
            let step = |sum, k| round(a.at(row, k) as f32).mul_add(round(b.at(k, col) as f32), sum);
            let old = if case.beta == 0.0 { 0.0 } else { case.beta * c.at(row, col) as f32 };
            memory[c.extent.index(row, col)] = case.alpha * (0..case.shape.k).fold(0.0, step) + old;
        }
        let product = reference::on_cpu(&a, &b);
        (memory, Expected::new(case, &a, &b, c, product))
    }

    #[test]
    fn f32_arithmetic_passes() {
        for c_col_major in [false, true] {
            let (memory, expected) = multiply(Case { c_col_major, ..case(Data::Uniform) }, |x| x);
            assert!((1e-7..2e-6).contains(&expected.judge(&memory).unwrap()));
        }
        let (memory, expected) = multiply(case(Data::Integers), |x| x);
        assert_eq!(expected.judge(&memory), Ok(0.0));
    }

    #[test]
    fn tf32_fails() {
        let tf32 = |x: f32| f32::from_bits((x.to_bits() + 0x1000) & !0x1fff);
        let (memory, expected) = multiply(case(Data::Uniform), tf32);
        assert!(expected.judge(&memory).is_err());
    }

    #[test]
    fn a_small_error_in_every_element_fails_by_its_norm() {
        let (mut memory, expected) = multiply(case(Data::Uniform), |x| x);
        for line in Stored::lines(&expected.c.extent) {
            memory[line].iter_mut().for_each(|value| *value *= 1.0 + 1e-5);
        }
        assert!(expected.judge(&memory).unwrap_err().contains("f32 arithmetic stays under"));
    }

    #[test]
    fn one_wrong_element_fails_and_is_named() {
        for (data, slip) in
            [(Data::Uniform, 0.01), (Data::Integers, 1e-4), (Data::Uniform, f32::NAN)]
        {
            let (mut memory, expected) = multiply(case(data), |x| x);
            memory[expected.c.extent.index(19, 16)] += slip;
            let verdict = expected.judge(&memory).unwrap_err();
            assert!(verdict.starts_with("1 of 340 elements are wrong; the first is (19, 16)"));
        }
    }

    #[test]
    fn writing_nothing_fails() {
        let (_, expected) = multiply(Case { beta: 0.0, ..case(Data::Uniform) }, |x| x);
        assert!(expected.judge(&expected.c.memory).unwrap_err().starts_with("340 of 340"));
    }

    #[test]
    fn writing_outside_c_fails() {
        let (memory, expected) = multiply(case(Data::Integers), |x| x);
        let extent = expected.c.extent;
        for index in [extent.offset - 1, extent.index(3, 16) + 1, extent.index(19, 16) + 1] {
            let mut memory = memory.clone();
            memory[index] = 0.0;
            assert!(expected.judge(&memory).unwrap_err().contains("outside C"));
        }
    }

    #[test]
    fn a_wrong_reference_fails_its_spot_check() {
        let random = &mut SmallRng::seed_from_u64(1);
        let [a, b, _] = trial::generate(&case(Data::Uniform), random).unwrap();
        let right = reference::on_cpu(&a, &b);
        assert!(reference::spot_check(&a, &b, &right, random).is_ok());
        let in_f32: Vec<f64> = right.iter().map(|&value| f64::from(value as f32)).collect();
        assert!(reference::spot_check(&a, &b, &in_f32, random).is_err());
    }
}
