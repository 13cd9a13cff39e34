use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;
use crate::compensated::CompensatedSum;
use crate::lab::case::{Data, Layout, Placement, Shape, TypePair};
use crate::lab::check::bounds::{LEAST, U64};
use crate::lab::check::reference::Terms::{Absolute, Signed};
use crate::lab::check::reference::{self, Factors};
use crate::lab::check::stored::marker;

fn case(data: Data) -> Case {
    let placements = [Placement { padding: 3, offset: 1 }; 3];
    let plain = Case::plain(Shape::new(20, 17, 2048), Layout::NT, TypePair::F32, 7);
    Case { alpha: 2.0, beta: -1.0, placements, data, ..plain }
}

/// What a GEMM leaves in C, if `gemm` gives an element from A's row, B's column and its old value,
/// and what verifies it.
fn run(case: Case, gemm: impl Fn(&[(f64, f64)], f64) -> f64) -> (HostArray, Expected) {
    let [a, b, c] = TestMatrix::generate(&case, &mut SmallRng::seed_from_u64(case.seed)).unwrap();
    let (mut memory, Shape { m, n, k }) = (copy(&c.memory), case.shape);
    for (batch_index, row, col) in (0..case.batch * m * n).map(|i| (i / n / m, i / n % m, i % n)) {
        let terms: Vec<_> =
            (0..k).map(|p| (a.at(batch_index, row, p), b.at(batch_index, p, col))).collect();
        let old = if case.beta == 0.0 { 0.0 } else { c.at(batch_index, row, col) };
        memory.set(c.extent.index_in(batch_index, row, col), gemm(&terms, old));
    }
    let [product, magnitudes] = [Signed, Absolute]
        .map(|terms| reference::on_cpu(Factors::new(&case, [&a, &b], terms)).unwrap());
    (
        memory,
        Expected {
            magnitudes,
            ..Expected::new(case, [&a, &b], c, Addends::default(), product).unwrap()
        },
    )
}

fn copy(host: &HostArray) -> HostArray {
    let mut copy = HostArray::zeros(host.dtype, host.count()).unwrap();
    copy.bytes.copy_from_slice(&host.bytes);
    copy
}

/// An f32 GEMM whose inputs go through `round`.
fn multiply(case: Case, round: fn(f32) -> f32) -> (HostArray, Expected) {
    run(case, |terms, old| {
        let step = |sum, &(a, b): &(f64, f64)| round(a as f32).mul_add(round(b as f32), sum);
        let sum = terms.iter().fold(0.0, step);
        (case.alpha as f32 * sum + case.beta as f32 * old as f32).into()
    })
}

#[test]
fn an_f64_product_fails_by_any_rounding_to_f32() {
    for (k, data) in [(1, "uniform"), (19, "uniform"), (4096, "uniform"), (19, "integers")] {
        let text = format!("20x17x{k},dtype=f64,alpha=0.3,beta=-0.7,data={data}");
        // The step that rounds, if it is below 7.
        for slip in if data == "integers" { 3..8 } else { 0..8 } {
            let at = |step, value: f64| if step == slip { (value as f32).into() } else { value };
            let (memory, expected) = run(text.parse().unwrap(), |terms, old| {
                let sum = terms.iter().fold(0.0, |sum, &(a, b)| at(0, a).mul_add(b, sum));
                at(6, at(3, 0.3).mul_add(at(1, sum), at(5, at(4, -0.7) * at(2, old))))
            });
            assert_eq!(expected.verify(&memory, None).is_ok(), slip == 7, "{text}, step {slip}");
        }
    }
}

#[test]
fn a_batch_is_verified_matrix_by_matrix_and_between_them() {
    for (strides, at, place) in [
        ("broadcast:dense:+3", (4, 0), "the gap after matrix 1 of C, at element 24"),
        ("+1:interleaved:dense", (0, 5), "the padding of matrix 1 of C, at (0, 5)"),
        ("interleaved:broadcast:interleaved", (2, 10), "the padding of matrix 2 of C, at (2, 5)"),
    ] {
        let case = format!("4x5x6,beta=2,pad=0:0:1,batch=3,stride={strides}").parse().unwrap();
        let (mut memory, expected) = multiply(case, |x| x);
        assert!(expected.verify(&memory, None).is_ok(), "{case}");
        let mut verdict_after = |batch_index, (row, col)| {
            memory.set(expected.c.extent.index_in(batch_index, row, col), 9.0);
            expected.verify(&memory, None).unwrap_err()
        };
        assert!(verdict_after(2, (3, 4)).starts_with("in matrix 2 of 3, 1 of 20 elements is"));
        assert!(verdict_after(1, (0, 0)).starts_with("2 of 3 matrices are wrong. In matrix 1,"));
        assert_eq!(verdict_after(1, at), format!("it wrote to {place}"));
    }
}

#[test]
fn f32_arithmetic_passes() {
    for c_col_major in [false, true] {
        let (memory, expected) = multiply(Case { c_col_major, ..case(Data::Uniform) }, |x| x);
        assert!((1e-7..2e-6).contains(&expected.verify(&memory, None).unwrap()));
    }
    let (memory, expected) = multiply(case(Data::Integers), |x| x);
    assert_eq!(expected.verify(&memory, None), Ok(0.0));
}

#[test]
fn tf32_fails() {
    let tf32 = |x: f32| f32::from_bits((x.to_bits() + 0x1000) & !0x1fff);
    for k in [1, 2, 19, 256, 2048, 65536] {
        let case = Case { shape: Shape::new(20, 17, k), ..case(Data::Uniform) };
        let (memory, expected) = multiply(case, tf32);
        assert!(expected.verify(&memory, None).is_err(), "k = {k}");
        let (memory, expected) = multiply(case, |x| x);
        assert!(expected.verify(&memory, None).is_ok(), "k = {k}");
    }
}

/// A 16-bit GEMM whose sums go through `keep` after each 16 of k, and its result through
/// `store`.
fn verify_half(
    text: &str,
    keep: impl Fn(f32) -> f32,
    store: impl Fn(f32) -> f32,
) -> Result<f64, String> {
    let case: Case = text.parse().unwrap();
    let (memory, expected) = run(case, |terms, _| {
        let parts = terms.chunks(16).map(|part| part.iter().map(|(a, b)| a * b).sum::<f64>());
        store(case.alpha as f32 * parts.fold(0.0, |sum, part| keep(sum + part as f32))).into()
    });
    expected.verify(&memory, None)
}

#[test]
fn a_16_bit_product_must_be_summed_in_f32_and_rounded_once_to_the_nearest() {
    let cut_to = |mask: u32| move |x: f32| f32::from_bits(x.to_bits() & mask);
    for (dtype, mask) in [(Dtype::F16, !0x1fff), (Dtype::Bf16, !0xffff)] {
        let round = |x| dtype.round(x);
        for k in [64, 1024, 16384] {
            let case = format!("20x17x{k},dtype={dtype}");
            assert!(verify_half(&case, |x| x, round).is_ok(), "{case}");
            assert!(verify_half(&case, round, round).is_err(), "{case}");
            assert!(verify_half(&case, |x| x, cut_to(mask)).is_err() || k > 1024, "{case}");

            let case = format!("{case},out=f32");
            assert!(verify_half(&case, |x| x, |x| x).is_ok(), "{case}");
            assert!(verify_half(&case, cut_to(!0xff), |x| x).is_err(), "{case}");
        }
    }
}

#[test]
fn an_f16_result_is_infinite_only_where_it_must_be() {
    let case = "20x17x64,dtype=f16,alpha=30000";
    assert!(verify_half(case, |x| x, |x| Dtype::F16.round(x)).unwrap() < 1e-3);
    assert!(verify_half(case, |x| x, |x| Dtype::F16.round(x.clamp(-65504.0, 65504.0))).is_err());
    assert!(verify_half(case, |x| x, |x| x * f32::INFINITY).is_err());
}

/// The exact product rounded once, with `slip` applied, held to the bounds of a split product.
fn verify_split(text: &str, slip: impl Fn(f64, f64) -> f64) -> Result<f64, String> {
    let (memory, mut expected) = run(text.parse().unwrap(), |terms, _| {
        let products = terms.iter().map(|(a, b)| a * b);
        slip(products.clone().sum(), products.map(f64::abs).sum())
    });
    expected.set_precision(Precision::Split);
    expected.verify(&memory, None)
}

#[test]
fn a_split_product_is_held_to_its_promise_on_every_kind_of_data() {
    for data in Data::hard() {
        let case = format!("9x10x16,data={data}");
        assert!(
            verify_split(&case, |exact, size| exact - 1.8e-6 * size.min(1e38)).is_ok(),
            "{case}"
        );
        let off = |exact: f64, size: f64| exact - 2.2e-6 * size - 20.0 * LEAST;
        assert!(verify_split(&case, off).is_err(), "{case}");
    }
    // Here `ieee` errs by far more, which is no excuse.
    let off_by =
        |ratio: f64| verify_split("3x3x65536,data=constant", |exact, size| exact + ratio * size);
    assert!(off_by(1.9e-6).is_ok() && off_by(2.1e-6).is_err());
}

/// The verdict and the worst ratio of an f64 product at precision `split`, whose every element is the
/// exact one moved by so many times 2^-53 of |A|·|B|, and then rounded.
fn split_f64(text: &str, units: f64) -> (Result<f64, String>, f64) {
    let (memory, mut expected) = run(format!("{text},dtype=f64").parse().unwrap(), |terms, _| {
        let (mut sum, size) =
            (CompensatedSum::default(), terms.iter().map(|(a, b)| (a * b).abs()).sum::<f64>());
        terms.iter().for_each(|&(a, b)| sum.add(a, b, Dtype::F64));
        sum.add(if size.is_finite() { size } else { 0.0 }, -units * U64, Dtype::F64);
        sum.total()
    });
    expected.set_precision(Precision::Split);
    (expected.verify(&memory, None), expected.worst_ratio(&memory) / U64)
}

#[test]
fn an_f64_product_is_held_to_k_roundings_on_every_kind_of_data() {
    for data in Data::hard().filter(|&data| data != Data::Underflowing) {
        let case = format!("9x10x16,data={data}");
        let (verdict, worst) = split_f64(&case, 14.9);
        assert!(verdict.is_ok() && (13.9..16.0).contains(&worst), "{case}: {verdict:?}, {worst}");
        assert!(split_f64(&case, 17.1).0.is_err(), "{case}");
    }
}

/// Against a reference that was rounded to f64, it would have no error at all.
#[test]
fn the_rounding_of_an_exact_f64_product_is_measured() {
    let (verdict, worst) = split_f64("20x17x1,data=normal", 0.0);
    assert!(verdict.unwrap() > 0.2 * U64 && (0.5..=1.0).contains(&worst), "{worst}");
}

#[test]
fn an_infinity_or_a_nan_must_come_out_as_itself() {
    let with = |data, slip: fn(f64) -> f64| {
        verify_split(&format!("9x10x16,data={data}"), |exact, _| slip(exact))
    };
    assert!(with("infinity", |x| if x.is_infinite() { f64::NAN } else { x }).is_err());
    assert!(with("infinity", |x| if x.is_infinite() { -x } else { x }).is_err());
    assert!(with("infinity", |x| if x.is_nan() { f64::INFINITY } else { x }).is_err());
    assert!(with("nan", |x| if x.is_nan() { 0.0 } else { x }).is_err());
}

#[test]
fn an_f32_result_is_infinite_only_where_it_may_be() {
    let (most, infinity) = (f64::from(f32::MAX), f64::INFINITY);
    let passes = |got, want: f64| is_near(got, [want, 0.0], 1e-6 * most, Dtype::F32);
    assert!(passes(infinity, 2.0 * most) && passes(-infinity, -most));
    assert!(
        !passes(infinity, 0.9 * most)
            && !passes(infinity, -2.0 * most)
            && !passes(most, 2.0 * most)
    );
}

#[test]
fn a_small_error_in_every_element_fails_by_its_norm() {
    let (mut memory, expected) = multiply(case(Data::Uniform), |x| x);
    for index in (0..20 * 17).map(|i| expected.c.extent.index(i / 17, i % 17)) {
        memory.set(index, memory.at(index) * (1.0 + 1e-5));
    }
    assert!(expected.verify(&memory, None).unwrap_err().contains("f32 arithmetic stays under"));
}

#[test]
fn one_wrong_element_fails_and_is_named() {
    for (data, slip) in [(Data::Uniform, 0.01), (Data::Integers, 1e-4), (Data::Uniform, f64::NAN)] {
        let (mut memory, expected) = multiply(case(data), |x| x);
        let index = expected.c.extent.index(19, 16);
        memory.set(index, memory.at(index) + slip);
        let verdict = expected.verify(&memory, None).unwrap_err();
        assert!(verdict.starts_with("1 of 340 elements is"), "{verdict}");
        assert!(verdict.contains("(19, 16)"), "{verdict}");
    }
}

#[test]
fn writing_nothing_fails() {
    let (_, expected) = multiply(Case { beta: 0.0, ..case(Data::Uniform) }, |x| x);
    let verdict = expected.verify(&expected.c.memory, None).unwrap_err();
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
        let added = (std::hint::black_box(memory.at(index) as f32) + 1.0).to_ne_bytes();
        for bits in [&[0; 4], &added, &marker(0, Dtype::F32)[..]] {
            let mut memory = copy(&memory);
            memory.bytes[4 * index..][..4].copy_from_slice(bits);
            assert_eq!(expected.verify(&memory, None), Err(format!("it wrote to {place}")));
        }
    }
}

#[test]
fn a_reference_of_nan_passes_nothing() {
    let (memory, mut expected) = multiply(case(Data::Uniform), |x| x);
    expected.product.rounded[0] = f64::NAN;
    assert!(expected.verify(&memory, None).unwrap_err().contains("for NaN"));
}

#[test]
fn a_wrong_reference_fails_its_spot_check() {
    let random = &mut SmallRng::seed_from_u64(1);
    let [a, b, _] = TestMatrix::generate(&case(Data::Uniform), random).unwrap();
    let factors = Factors::new(&case(Data::Uniform), [&a, &b], Signed);
    let (mut product, k) = (reference::on_cpu(factors).unwrap(), a.extent.cols);
    assert!(reference::spot_check(factors, k, &product, random).is_ok());
    product.rounded.iter_mut().for_each(|value| *value = f64::from(*value as f32));
    assert!(reference::spot_check(factors, k, &product, random).is_err());

    let wide = Case { types: TypePair::same(Dtype::F64), ..case(Data::Uniform) };
    let [a, b, _] = TestMatrix::generate(&wide, random).unwrap();
    let factors = Factors::new(&wide, [&a, &b], Signed);
    let mut product = reference::on_cpu(factors).unwrap();
    assert!(reference::spot_check(factors, k, &product, random).is_ok());
    product.lost.fill(0.0);
    assert!(reference::spot_check(factors, k, &product, random).is_err());
}
