//! Judges a result, element by element, on the CPU.

use rayon::prelude::*;

use super::bounds::{Bounds, LEAST, Measure, U};
use super::pattern::{Miss, Pattern};
use super::stored::Stored;
use crate::Precision;
use crate::lab::PARALLEL_CHUNK;
use crate::lab::case::{Case, Data};
use crate::lab::types::Dtype;

/// With fewer elements than this, the norm of a product can be small by chance.
const ENOUGH_FOR_A_NORM: usize = 256;

pub struct Expected {
    pub case: Case,
    bounds: Bounds,
    /// A·B, dense and row-major. Empty if alpha is zero or C is empty.
    product: Vec<f64>,
    /// |A|·|B| likewise, once it is needed.
    pub magnitudes: Vec<f64>,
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
        let bounds = Bounds::new(&case, Precision::Ieee);
        let (a_row_norms, b_col_norms) =
            if product.is_empty() { Default::default() } else { (a.norms()?.0, b.norms()?.1) };
        Ok(Self { case, bounds, product, magnitudes: Vec::new(), a_row_norms, b_col_norms, c })
    }

    /// Whether [`hold_to`](Self::hold_to) needs `magnitudes` filled in first.
    pub fn lacks_magnitudes(&self, precision: Precision) -> bool {
        let is_needed = Measure::of(&self.case, precision) == Measure::Magnitudes;
        is_needed && self.magnitudes.len() < self.product.len()
    }

    /// From here on, a result must meet the bounds of this precision.
    pub fn hold_to(&mut self, precision: Precision) {
        self.bounds = Bounds::new(&self.case, precision);
    }

    /// The error of an element of A·B, less what underflow may lose, as a fraction of |A|·|B|. NaN
    /// where there is no such thing.
    fn ratio(&self, index: usize, got: f32) -> f64 {
        let error = (f64::from(got) - self.product[index]).abs();
        (error - self.case.shape.k as f64 * LEAST).max(0.0) / self.magnitudes[index]
    }

    /// The largest such ratio in all of C's memory, where alpha is 1 and beta 0.
    pub fn worst_ratio(&self, memory: &[f32]) -> f64 {
        let n = self.case.shape.n;
        let ratio = |index| self.ratio(index, memory[self.c.extent.index(index / n, index % n)]);
        let all = (0..self.product.len()).into_par_iter().with_min_len(PARALLEL_CHUNK);
        all.map(ratio).reduce(|| 0.0, f64::max)
    }

    /// Takes all of C's memory, and the sides of the kernel's tile if they are known. Returns
    /// ‖C − C64‖ / ‖C64‖, or what is wrong.
    pub fn judge(&self, memory: &[f32], tile: Option<[usize; 2]>) -> Result<f64, String> {
        let error = self.compare(memory, tile, |row, col| self.element(row, col))?;
        let (shape, bound) = (self.case.shape, self.bounds.norm);
        // Rounding to 16 bits hides what the norm would show, and each element's was checked.
        let is_rounded = self.case.types.output.is_half();
        if shape.m * shape.n >= ENOUGH_FOR_A_NORM && !is_rounded && error > bound {
            return Err(format!(
                "the error is {error:.1e} of the norm, and f32 arithmetic stays under {bound:.1e}"
            ));
        }
        Ok(error)
    }

    /// As [`judge`](Self::judge), with no bound on the norm. `element` gives each right value, and
    /// how far from it a result may be before it is rounded to C's type.
    pub fn compare(
        &self,
        memory: &[f32],
        tile: Option<[usize; 2]>,
        element: impl Fn(usize, usize) -> (f64, f64) + Sync,
    ) -> Result<f64, String> {
        if let Some(index) = self.c.first_change_around(memory) {
            return Err(format!("it wrote to {}", self.c.locate("C", index)));
        }
        let Case { shape, types, data, .. } = self.case;
        let rows = 0..if shape.n == 0 { 0 } else { shape.m };
        // The squares of an element's error and of its right value.
        let examine = |row: usize, col: usize| {
            let index = self.c.extent.index(row, col);
            let (got, (want, tolerance)) = (memory[index], element(row, col));
            let is_right = match want.is_finite() || !data.has_non_finite() {
                true => is_near(got, want, tolerance, types.output),
                false => f64::from(got) == want || (got.is_nan() && want.is_nan()),
            };
            if !is_right {
                let unwritten = got.to_bits() == self.c.memory[index].to_bits();
                return Err(Miss { row, col, got, want, unwritten });
            }
            // A result past the range of its type is rightly infinite.
            Ok(if got.is_finite() {
                [(f64::from(got) - want).powi(2), want * want]
            } else {
                [0.0; 2]
            })
        };
        let add = |sum: [f64; 2], more: [f64; 2]| [sum[0] + more[0], sum[1] + more[1]];
        let sum_of = |row| {
            (0..shape.n).try_fold([0.0; 2], |sum, col| Some(add(sum, examine(row, col).ok()?)))
        };
        let least_rows = PARALLEL_CHUNK.div_ceil(shape.n.max(1));
        let sums: Option<Vec<_>> =
            rows.clone().into_par_iter().with_min_len(least_rows).map(sum_of).collect();

        let Some([error_squares, squares]) = sums.map(|sums| sums.into_iter().fold([0.0; 2], add))
        else {
            let all = rows.flat_map(|row| (0..shape.n).map(move |col| (row, col)));
            let mut pattern = None;
            for miss in all.filter_map(|(row, col)| examine(row, col).err()) {
                pattern.get_or_insert_with(|| Pattern::new(miss)).add(miss);
            }
            return Err(pattern
                .map(|own| own.describe([shape.m, shape.n], tile))
                .unwrap_or_default());
        };
        Ok(if error_squares == 0.0 { 0.0 } else { (error_squares / squares).sqrt() })
    }

    /// The right value, and how far from it a result may be.
    pub fn element(&self, row: usize, col: usize) -> (f64, f64) {
        let Case { alpha, beta, data, shape, .. } = self.case;
        let (mut new, mut old, mut tolerance) = (0.0, 0.0, 0.0);
        let is_whole = matches!(data, Data::Integers | Data::Zeros);
        if alpha != 0.0 {
            let (index, Bounds { measure, element, .. }) = (row * shape.n + col, self.bounds);
            new = f64::from(alpha) * self.product[index];
            tolerance = f64::from(alpha.abs())
                * match measure {
                    _ if is_whole => 0.0,
                    Measure::Norms => element * self.a_row_norms[row] * self.b_col_norms[col],
                    Measure::Magnitudes => {
                        element * self.magnitudes[index] + shape.k as f64 * LEAST
                    }
                };
        }
        if beta != 0.0 {
            old = f64::from(beta) * self.c.at(row, col);
        }
        // Scaling and adding round too, unless integers make every step exact.
        let is_exact = |value: f64| f64::from(value as f32) == value;
        let rounds = !is_whole || ![new, old, new + old].into_iter().all(is_exact);
        if rounds && (alpha, beta) != (1.0, 0.0) {
            tolerance += 3.0 * U * (new.abs() + old.abs()) + 2.0 * LEAST;
        }
        (new + old, tolerance)
    }
}

/// Whether `got` is what some value within `tolerance` of `want` becomes in C. Put so that a NaN on
/// either side, or in the tolerance, is a miss.
fn is_near(got: f32, want: f64, tolerance: f64, output: Dtype) -> bool {
    if !output.is_half() {
        let may_overflow = (want + tolerance.copysign(want)) as f32 == got && want.is_finite();
        return (f64::from(got) - want).abs() <= tolerance || (got.is_infinite() && may_overflow);
    }
    let [least, most] = [want - tolerance, want + tolerance].map(|end| output.round(end as f32));
    (least..=most).contains(&got)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::super::reference::Terms::{Absolute, Signed};
    use super::super::stored::marker;
    use super::super::{reference, trial};
    use super::*;
    use crate::lab::case::{Layout, Placement, Shape};
    use crate::lab::types::Types;

    fn case(data: Data) -> Case {
        let placements = [Placement { padding: 3, offset: 1 }; 3];
        let plain = Case::plain(Shape::new(20, 17, 2048), Layout::NT, Types::F32, 7);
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
        let product = reference::on_cpu(&a, &b, Signed).unwrap();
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

    /// A 16-bit GEMM whose sums go through `keep` after each 16 of k, and its result through
    /// `store`.
    fn judge_half(
        text: &str,
        keep: impl Fn(f32) -> f32,
        store: impl Fn(f32) -> f32,
    ) -> Result<f64, String> {
        let case: Case = text.parse().unwrap();
        let [a, b, c] = trial::generate(&case, &mut SmallRng::seed_from_u64(case.seed)).unwrap();
        let (mut memory, Shape { m, n, k }) = (c.memory.clone(), case.shape);
        for (row, col) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let part =
                |start| (start..start + 16).map(|k| a.at(row, k) * b.at(k, col)).sum::<f64>();
            let sum = (0..k).step_by(16).fold(0.0, |sum, start| keep(sum + part(start) as f32));
            memory[c.extent.index(row, col)] = store(case.alpha * sum);
        }
        let product = reference::on_cpu(&a, &b, Signed).unwrap();
        Expected::new(case, &a, &b, c, product).unwrap().judge(&memory, None)
    }

    #[test]
    fn a_16_bit_product_must_be_summed_in_f32_and_rounded_once_to_the_nearest() {
        let cut_to = |mask: u32| move |x: f32| f32::from_bits(x.to_bits() & mask);
        for (dtype, mask) in [(Dtype::F16, !0x1fff), (Dtype::Bf16, !0xffff)] {
            let round = |x| dtype.round(x);
            for k in [64, 1024, 16384] {
                let case = format!("20x17x{k},dtype={dtype}");
                assert!(judge_half(&case, |x| x, round).is_ok(), "{case}");
                assert!(judge_half(&case, round, round).is_err(), "{case}");
                assert!(judge_half(&case, |x| x, cut_to(mask)).is_err() || k > 1024, "{case}");

                let case = format!("{case},out=f32");
                assert!(judge_half(&case, |x| x, |x| x).is_ok(), "{case}");
                assert!(judge_half(&case, cut_to(!0xff), |x| x).is_err(), "{case}");
            }
        }
    }

    #[test]
    fn an_f16_result_is_infinite_only_where_it_must_be() {
        let case = "20x17x64,dtype=f16,alpha=30000";
        assert!(judge_half(case, |x| x, |x| Dtype::F16.round(x)).unwrap() < 1e-3);
        assert!(judge_half(case, |x| x, |x| Dtype::F16.round(x.clamp(-65504.0, 65504.0))).is_err());
        assert!(judge_half(case, |x| x, |x| x * f32::INFINITY).is_err());
    }

    /// The exact product rounded once, with `slip` applied, held to the bounds of a split product.
    fn judge_split(text: &str, slip: impl Fn(f64, f64) -> f64) -> Result<f64, String> {
        let case: Case = text.parse().unwrap();
        let [a, b, c] = trial::generate(&case, &mut SmallRng::seed_from_u64(case.seed)).unwrap();
        let [product, magnitudes] =
            [Signed, Absolute].map(|terms| reference::on_cpu(&a, &b, terms).unwrap());
        let mut memory = c.memory.clone();
        for (index, (&exact, &size)) in product.iter().zip(&magnitudes).enumerate() {
            memory[c.extent.index(index / case.shape.n, index % case.shape.n)] =
                slip(exact, size) as f32;
        }
        let mut expected =
            Expected { magnitudes, ..Expected::new(case, &a, &b, c, product).unwrap() };
        expected.hold_to(Precision::Split);
        expected.judge(&memory, None)
    }

    #[test]
    fn a_split_product_is_held_to_its_promise_on_every_kind_of_data() {
        for data in Data::hard() {
            let case = format!("9x10x16,data={data}");
            assert!(
                judge_split(&case, |exact, size| exact - 1.8e-6 * size.min(1e38)).is_ok(),
                "{case}"
            );
            let off = |exact: f64, size: f64| exact - 2.2e-6 * size - 20.0 * LEAST;
            assert!(judge_split(&case, off).is_err(), "{case}");
        }
        // Here `ieee` errs by far more, which is no excuse.
        let off_by =
            |ratio: f64| judge_split("3x3x65536,data=constant", |exact, size| exact + ratio * size);
        assert!(off_by(1.9e-6).is_ok() && off_by(2.1e-6).is_err());
    }

    #[test]
    fn an_infinity_or_a_nan_must_come_out_as_itself() {
        let with = |data, slip: fn(f64) -> f64| {
            judge_split(&format!("9x10x16,data={data}"), |exact, _| slip(exact))
        };
        assert!(with("infinity", |x| if x.is_infinite() { f64::NAN } else { x }).is_err());
        assert!(with("infinity", |x| if x.is_infinite() { -x } else { x }).is_err());
        assert!(with("infinity", |x| if x.is_nan() { f64::INFINITY } else { x }).is_err());
        assert!(with("nan", |x| if x.is_nan() { 0.0 } else { x }).is_err());
    }

    #[test]
    fn an_f32_result_is_infinite_only_where_it_may_be() {
        let (most, infinity) = (f64::from(f32::MAX), f32::INFINITY);
        let passes = |got, want: f64| is_near(got, want, 1e-6 * most, Dtype::F32);
        assert!(passes(infinity, 2.0 * most) && passes(-infinity, -most));
        assert!(
            !passes(infinity, 0.9 * most)
                && !passes(infinity, -2.0 * most)
                && !passes(f32::MAX, 2.0 * most)
        );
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
            for value in [0.0, std::hint::black_box(memory[index]) + 1.0, marker(0, Dtype::F32)] {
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
        let right = reference::on_cpu(&a, &b, Signed).unwrap();
        assert!(reference::spot_check(&a, &b, Signed, &right, random).is_ok());
        let in_f32: Vec<f64> = right.iter().map(|&value| f64::from(value as f32)).collect();
        assert!(reference::spot_check(&a, &b, Signed, &in_f32, random).is_err());
    }
}
