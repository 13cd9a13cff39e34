//! Judges a result, element by element, on the CPU.

use super::pattern::{Miss, Pattern};
use super::stored::Stored;
use crate::Precision;
use crate::lab::case::{Case, Data};

/// The unit roundoff of f32, 2^-24.
pub const U: f64 = f32::EPSILON as f64 / 2.0;

/// With fewer elements than this, the norm of a product can be small by chance.
const ENOUGH_FOR_A_NORM: usize = 256;

/// How far a right product of uniform data may be from the exact one.
struct Bounds {
    /// For an element, as a fraction of ‖row of A‖·‖column of B‖.
    element: f64,
    /// For the whole, as a fraction of its norm.
    norm: f64,
}

impl Bounds {
    fn new(precision: Precision, k: usize) -> Self {
        let (unit, k) = match precision {
            Precision::Ieee => (U, k as f64),
        };
        Self {
            // k roundings make k units at worst. On data of mixed signs they make about 0.3 whatever
            // k is, and under 10 among 10^9 elements.
            element: unit * k.min(32.0),
            // Summing in f32 gives about 0.3·√k units. TF32 gives over 4000 whatever k is.
            norm: unit * (2.0 + k.sqrt()),
        }
    }
}

pub struct Expected {
    pub case: Case,
    bounds: Bounds,
    /// A·B, dense and row-major. Empty if alpha is zero or C is empty.
    product: Vec<f64>,
    a_row_norms: Vec<f64>,
    b_col_norms: Vec<f64>,
    /// The output before the call.
    pub c: Stored,
}

impl Expected {
    pub fn new(
        case: Case,
        a: &Stored,
        b: &Stored,
        c: Stored,
        product: Vec<f64>,
    ) -> crate::lab::Result<Self> {
        let bounds = Bounds::new(Precision::Ieee, case.shape.k);
        let (a_row_norms, b_col_norms) =
            if product.is_empty() { Default::default() } else { (a.norms()?.0, b.norms()?.1) };
        Ok(Self { case, bounds, product, a_row_norms, b_col_norms, c })
    }

    /// Widens the bounds by what rounding both inputs to TF32's 11 bits can do.
    pub fn allow_tf32(&mut self) {
        let both = 2.0 * 2f64.powi(-11);
        self.bounds = Bounds { element: self.bounds.element + both, norm: self.bounds.norm + both };
    }

    /// Takes all of C's memory, and the sides of the kernel's tile if they are known. Returns
    /// ‖C − C64‖ / ‖C64‖, or what is wrong.
    pub fn judge(&self, memory: &[f32], tile: Option<[usize; 2]>) -> Result<f64, String> {
        let error = self.compare(memory, tile, |row, col| self.element(row, col))?;
        let (shape, bound) = (self.case.shape, self.bounds.norm);
        if shape.m * shape.n >= ENOUGH_FOR_A_NORM && error > bound {
            return Err(format!(
                "the error is {error:.1e} of the norm, and f32 arithmetic stays under {bound:.1e}"
            ));
        }
        Ok(error)
    }

    /// As [`judge`](Self::judge), with no bound on the norm. `element` gives each right value, and
    /// how far from it a result may be.
    pub fn compare(
        &self,
        memory: &[f32],
        tile: Option<[usize; 2]>,
        element: impl Fn(usize, usize) -> (f64, f64),
    ) -> Result<f64, String> {
        if let Some(index) = self.c.first_change_around(memory) {
            return Err(format!("it wrote to {}", self.c.locate("C", index)));
        }
        let Case { shape, .. } = self.case;
        let (mut error_squares, mut squares, mut pattern) = (0.0, 0.0, None);
        for row in 0..if shape.n == 0 { 0 } else { shape.m } {
            for col in 0..shape.n {
                let index = self.c.extent.index(row, col);
                let (got, (want, tolerance)) = (memory[index], element(row, col));
                let error = (f64::from(got) - want).abs();
                // Put so that a NaN on either side, or in the tolerance, is a miss.
                if error <= tolerance {
                    error_squares += error * error;
                    squares += want * want;
                } else {
                    let unwritten = got.to_bits() == self.c.memory[index].to_bits();
                    let miss = Miss { row, col, got, want, unwritten };
                    pattern.get_or_insert_with(|| Pattern::new(miss)).add(miss);
                }
            }
        }
        if let Some(pattern) = pattern {
            return Err(pattern.describe([shape.m, shape.n], tile));
        }
        Ok(if error_squares == 0.0 { 0.0 } else { (error_squares / squares).sqrt() })
    }

    /// The right value, and how far from it a result may be.
    pub fn element(&self, row: usize, col: usize) -> (f64, f64) {
        let Case { alpha, beta, data, shape, .. } = self.case;
        let (mut new, mut old, mut tolerance) = (0.0, 0.0, 0.0);
        if alpha != 0.0 {
            new = f64::from(alpha) * self.product[row * shape.n + col];
            if data == Data::Uniform {
                let scale = self.a_row_norms[row] * self.b_col_norms[col];
                tolerance = self.bounds.element * f64::from(alpha.abs()) * scale;
            }
        }
        if beta != 0.0 {
            old = f64::from(beta) * self.c.at(row, col);
        }
        // Scaling and adding round too, unless integers make every step exact.
        let is_exact = |value: f64| f64::from(value as f32) == value;
        if data == Data::Uniform || ![new, old, new + old].into_iter().all(is_exact) {
            tolerance += 3.0 * U * (new.abs() + old.abs());
        }
        (new + old, tolerance)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::super::stored::marker;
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
        let product = reference::on_cpu(&a, &b).unwrap();
        (memory, Expected::new(case, &a, &b, c, product).unwrap())
    }

    #[test]
    fn f32_arithmetic_passes() {
        for c_col_major in [false, true] {
            let (memory, expected) = multiply(Case { c_col_major, ..case(Data::Uniform) }, |x| x);
            assert!((1e-7..2e-6).contains(&expected.judge(&memory, None).unwrap()));
        }
        let (memory, expected) = multiply(case(Data::Integers), |x| x);
        assert_eq!(expected.judge(&memory, None), Ok(0.0));
    }

    #[test]
    fn tf32_fails() {
        let tf32 = |x: f32| f32::from_bits((x.to_bits() + 0x1000) & !0x1fff);
        for k in [1, 2, 19, 256, 2048, 65536] {
            let case = Case { shape: Shape::new(20, 17, k), ..case(Data::Uniform) };
            let (memory, expected) = multiply(case, tf32);
            assert!(expected.judge(&memory, None).is_err(), "k = {k}");
            let (memory, expected) = multiply(case, |x| x);
            assert!(expected.judge(&memory, None).is_ok(), "k = {k}");
        }
    }

    #[test]
    fn a_small_error_in_every_element_fails_by_its_norm() {
        let (mut memory, expected) = multiply(case(Data::Uniform), |x| x);
        for line in Stored::lines(&expected.c.extent) {
            memory[line].iter_mut().for_each(|value| *value *= 1.0 + 1e-5);
        }
        assert!(expected.judge(&memory, None).unwrap_err().contains("f32 arithmetic stays under"));
    }

    #[test]
    fn one_wrong_element_fails_and_is_named() {
        for (data, slip) in
            [(Data::Uniform, 0.01), (Data::Integers, 1e-4), (Data::Uniform, f32::NAN)]
        {
            let (mut memory, expected) = multiply(case(data), |x| x);
            memory[expected.c.extent.index(19, 16)] += slip;
            let verdict = expected.judge(&memory, None).unwrap_err();
            assert!(verdict.starts_with("1 of 340 elements is"), "{verdict}");
            assert!(verdict.contains("(19, 16)"), "{verdict}");
        }
    }

    #[test]
    fn writing_nothing_fails() {
        let (_, expected) = multiply(Case { beta: 0.0, ..case(Data::Uniform) }, |x| x);
        let verdict = expected.judge(&expected.c.memory, None).unwrap_err();
        assert!(verdict.starts_with("all 340 elements are unwritten"), "{verdict}");
    }

    #[test]
    fn writing_outside_c_fails() {
        let (memory, expected) = multiply(case(Data::Integers), |x| x);
        let extent = expected.c.extent;
        for (index, place) in [
            (extent.offset - 1, "the guard zone before C, at element -1"),
            (extent.index(3, 17), "the padding of C, at (3, 17)"),
            (extent.index(19, 17), "the guard zone after C, at element 397"),
        ] {
            // Also what adding to the guard makes, and what a copy from A's padding does.
            for value in [0.0, std::hint::black_box(memory[index]) + 1.0, marker(0)] {
                let mut memory = memory.clone();
                memory[index] = value;
                assert_eq!(expected.judge(&memory, None), Err(format!("it wrote to {place}")));
            }
        }
    }

    #[test]
    fn a_reference_of_nan_passes_nothing() {
        let (memory, mut expected) = multiply(case(Data::Uniform), |x| x);
        expected.product[0] = f64::NAN;
        assert!(expected.judge(&memory, None).unwrap_err().contains("for NaN"));
    }

    #[test]
    fn a_wrong_reference_fails_its_spot_check() {
        let random = &mut SmallRng::seed_from_u64(1);
        let [a, b, _] = trial::generate(&case(Data::Uniform), random).unwrap();
        let right = reference::on_cpu(&a, &b).unwrap();
        assert!(reference::spot_check(&a, &b, &right, random).is_ok());
        let in_f32: Vec<f64> = right.iter().map(|&value| f64::from(value as f32)).collect();
        assert!(reference::spot_check(&a, &b, &in_f32, random).is_err());
    }
}
