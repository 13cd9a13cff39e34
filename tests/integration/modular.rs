//! What a modular product promises on any data, and proof that these tests notice a faulty guard.

use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{
    CallOptions, Choice, DeviceArray, DeviceId, KernelEngine, LabDevice, Request, Setup,
};

use crate::faults::edited_rung;
use crate::harness::{Hopper, Needs, Test};
use crate::support::dense;

const U: f64 = f64::EPSILON / 2.;

/// Of most products here: past a strip of the guard on both sides, and not whole lines of k.
const SIZES: [usize; 3] = [19, 35, 520];

/// An element of A, or of B transposed, from its row, its place in k, and a number in [-1, 1).
type Draw = fn(usize, usize, f64) -> f64;

struct Input {
    name: &'static str,
    draws: [Draw; 2],
    /// Whether the guard lets it through.
    has_residues: bool,
}

const fn input(name: &'static str, has_residues: bool, a: Draw, b: Draw) -> Input {
    Input { name, draws: [a, b], has_residues }
}

const UNIFORM: Draw = |_, _, x| x;

fn power(exponent: usize) -> f64 {
    2f64.powi(exponent as i32)
}

#[rustfmt::skip]
const INPUTS: &[Input] = &[
    input("uniform", true, UNIFORM, UNIFORM),
    // Parallel rows make the largest sums, and these have norms all through a power of two.
    input("constant", true, |i, _, _| 1. + i as f64 / 19., |j, _, _| -1. - j as f64 / 35.),
    input("graded", true, |i, _, x| x * power(40 * i) / power(380), |j, _, x| x / power(12 * j)),
    input("a few zeros", true, |i, p, x| if (i + p) % 16 == 0 { 0. } else { x }, UNIFORM),
    input("zero rows", true, |i, _, x| if i % 3 == 0 { 0. } else { x }, |j, _, x| if j == 34 { -0. } else { x }),
    input("a few tiny", true, |_, p, x| [x * 1e-320, x * 1e-30, x][p.min(2)], UNIFORM),
    input("one large", true, |i, p, x| if p == i { 20. + x } else { x }, UNIFORM),

    input("opposed", false, |_, p, x| x * power(p % 2 * 30), |_, p, x| x / power(p % 2 * 30)),
    input("a last row that is opposed", false, |i, p, x| x * power(30 * usize::from(i == 18 && p == 7)), |_, p, x| if p == 7 { 0. } else { x }),
    input("a last column that is opposed", false, |_, p, x| if p == 519 { 0. } else { x }, |j, p, x| x * power(30 * usize::from(j == 34 && p == 519))),
    // Only two tiny terms meet, which lower no row's geometric mean by much.
    input("apart", false, |_, p, x| match p { 0 => x * 1e-5, 1..260 => x, _ => 0. }, |_, p, x| match p { 0 => x * 1e-5, 1..260 => 0., _ => x }),
    input("triangular", false, |i, p, x| if p > i { 0. } else { x }, |j, p, x| if p < j { 0. } else { x }),
    input("an infinity", false, |i, p, x| if (i, p) == (17, 300) { f64::INFINITY } else { x }, |j, p, x| if (j, p) == (2, 300) { 0. } else { x }),
    input("a NaN", false, UNIFORM, |j, p, x| if (j, p) == (33, 519) { f64::NAN } else { x }),
    input("overflowing", false, |_, _, x| x.abs() * 1e200, |_, _, x| x.abs() * 1e200),
    input("huge times tiny", false, |_, _, x| x * 1e300, |_, _, x| x * 1e-300),
    input("subnormal times huge", false, |_, _, x| x * 1e-315, |_, _, x| x * 1e130),
];

/// The rows of A and of B transposed, one after another.
fn factors([m, n, k]: [usize; 3], [of_a, of_b]: [Draw; 2]) -> [Vec<f64>; 2] {
    let mut state = 1u64;
    [(m, of_a), (n, of_b)].map(|(rows, draw)| {
        let element = |i| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            draw(i / k, i % k, state as i64 as f64 / power(63))
        };
        (0..rows * k).map(element).collect()
    })
}

/// With whether the guard held.
fn product(
    device: &LabDevice,
    engine: &KernelEngine,
    sizes: [usize; 3],
    factors: &[Vec<f64>; 2],
) -> (Vec<f64>, bool) {
    chosen_product(device, engine, None, sizes, factors)
}

fn chosen_product(
    device: &LabDevice,
    engine: &KernelEngine,
    choice: Option<Choice>,
    [m, n, k]: [usize; 3],
    [a, b]: &[Vec<f64>; 2],
) -> (Vec<f64>, bool) {
    let mut got = vec![f64::NAN; m * n];
    let [a, b, mut c] =
        [a, b, &got].map(|values| DeviceArray::copy_of(device, Dtype::F64, values).unwrap());
    let (a, b) = (a.view(dense(m, k)).unwrap(), b.view(dense(n, k).transposed()).unwrap());
    let request = Request::gemm(1., a, b, 0., c.view_mut(dense(m, n)).unwrap());
    let route =
        engine.observe(request, CallOptions { choice, ..CallOptions::default() }, true).unwrap();
    c.download(0, &mut got).unwrap();
    (got, route.has_residues.unwrap())
}

/// In units of |A|·|B|, against a sum with twice the bits. A native sum that is not finite must be met.
fn error_of(got: f64, a: &[f64], b: &[f64]) -> f64 {
    let (mut sum, mut lost, mut size) = (0f64, 0., 0.);
    for (&x, &y) in a.iter().zip(b) {
        let (term, before) = (x * y, sum);
        (sum, size) = (sum + term, size + term.abs());
        let taken = sum - before;
        lost += x.mul_add(y, -term) + (before - (sum - taken)) + (term - taken);
    }
    match (got - sum - lost).abs() {
        _ if !sum.is_finite() && (got == sum || (got.is_nan() && sum.is_nan())) => 0.,
        0. => 0.,
        error if error.is_finite() => error / size / U,
        _ => f64::INFINITY,
    }
}

fn worst_error(got: &[f64], [_, n, k]: [usize; 3], [a, b]: &[Vec<f64>; 2]) -> f64 {
    let each = |(i, &got)| error_of(got, &a[i / n * k..][..k], &b[i % n * k..][..k]);
    got.iter().enumerate().map(each).fold(0., f64::max)
}

fn engine(device: &LabDevice) -> KernelEngine {
    device.engine("modular-int8".parse().unwrap()).unwrap()
}

fn named(name: &str) -> [Vec<f64>; 2] {
    factors(SIZES, INPUTS.iter().find(|input| input.name == name).unwrap().draws)
}

/// A text of the guard, what replaces it, and the input on which that breaks the promise.
#[rustfmt::skip]
const FAULTS: &[(&str, (&str, &str), &str)] = &[
    ("ignores_depth", ("log2(terms) - depth / terms", "log2(terms) - 0 * (depth > 0)"), "opposed"),
    ("ignores_zeros", ("double(p.k - row.normals)", "0"), "apart"),
    ("judges_a_alone", ("b.add(p.b.stats[i])", "b.add({})"), "a last column that is opposed"),
    ("judges_the_first_strip_alone", ("a.add(p.a.stats[i])", "a.add(p.a.stats[0])"), "a last row that is opposed"),
    ("takes_what_is_not_finite", ("return {INFINITY, 0, 0};", "return {};"), "an infinity"),
    ("scales_a_bit_too_far", ("p.largest_norm / sqrt", "2 * p.largest_norm / sqrt"), "constant"),
];

pub fn tests() -> Vec<Test> {
    let caught = |&(name, edit, input): &'static (_, _, &str)| {
        Test::new(
            &format!("modular::a_guard_that_{name}_is_caught::on_emulator"),
            Needs::Nothing,
            move || {
                let device = LabDevice::open(DeviceId::Emulator).unwrap();
                let faulty =
                    edited_rung::with_helper(&engine(&device), "library/modular_guard.cu", &[edit]);
                let factors = named(input);
                let (got, has_residues) = product(&device, &faulty, SIZES, &factors);
                assert!(has_residues && worst_error(&got, SIZES, &factors) > SIZES[2] as f64);
            },
        )
    };
    promises::tests().into_iter().chain(FAULTS.iter().map(caught)).collect()
}

mod promises {
    use super::*;

    crate::tests! {
        Hopper => [
            any_data_keeps_the_bound_and_takes_its_path,
            the_bound_holds_up_to_where_the_guard_gives_up,
            a_sum_of_integers_is_exact,
            a_short_sum_is_native_and_a_long_one_is_split,
            panels_give_the_same_bits,
            splits_of_k_add_up,
        ],
    }

    fn any_data_keeps_the_bound_and_takes_its_path(Hopper(device): Hopper) {
        for Input { name, draws, has_residues } in INPUTS {
            let factors = factors(SIZES, *draws);
            let (got, took) = product(&device, &engine(&device), SIZES, &factors);
            let (error, most) = (
                worst_error(&got, SIZES, &factors),
                if took { 1e-14 / U } else { SIZES[2] as f64 },
            );
            assert!(took == *has_residues && error <= most, "{name}: {took}, {error} units");
        }
    }

    /// Every other term is opposed, by more and more. Rounding the small elements then matters most.
    fn the_bound_holds_up_to_where_the_guard_gives_up(Hopper(device): Hopper) {
        let [a, b] = factors(SIZES, [|_, _, x| 1. + x.abs() / 64.; 2]);
        let paths = (0..9).map(|bits| {
            let scaled = |x: &[f64], odd: usize| {
                Vec::from_iter((0..x.len()).map(|p| x[p] / power((p + odd) % 2 * bits)))
            };
            let factors = [scaled(&a, 0), scaled(&b, 1)];
            let (got, has_residues) = product(&device, &engine(&device), SIZES, &factors);
            assert!(worst_error(&got, SIZES, &factors) <= 1e-14 / U, "{bits} bits");
            has_residues
        });
        let paths: Vec<_> = paths.collect();
        assert!(paths[3] && !paths[8] && paths.is_sorted_by(|x, y| x >= y), "{paths:?}");
    }

    fn a_sum_of_integers_is_exact(Hopper(device): Hopper) {
        // The second has sums of up to 2^52, and the first many of 0.
        for draw in
            [|_, _, x| 1f64.copysign(x), |_, _, x: f64| (x.abs() * power(22)).ceil()] as [Draw; 2]
        {
            let factors = factors(SIZES, [draw; 2]);
            let (got, has_residues) = product(&device, &engine(&device), SIZES, &factors);
            assert!(has_residues && worst_error(&got, SIZES, &factors) == 0.);
        }
    }

    fn a_short_sum_is_native_and_a_long_one_is_split(Hopper(device): Hopper) {
        let sizes = [[5, 3, 1], [5, 3, 2], [5, 3, 4]].into_iter();
        // Equal residues could overflow one accumulator here. The emulator takes long over that.
        for sizes in sizes.chain((!device.is_emulator()).then_some([130, 3, 140_000])) {
            let factors = factors(sizes, [|i, _, _| 0.7 + i as f64 / 300.; 2]);
            let (got, has_residues) = product(&device, &engine(&device), sizes, &factors);
            assert!(sizes[2] == 4 || has_residues == (sizes[2] > 4), "{sizes:?}");
            // Equal terms all round one way, so this comes near what the guard allows.
            let (k, error) = (sizes[2] as f64, worst_error(&got, sizes, &factors));
            assert!(error <= k.min(32. * k.sqrt()), "{sizes:?}: {error} units");
        }
    }

    fn splits_of_k_add_up(Hopper(device): Hopper) {
        let (engine, factors) = (engine(&device), named("uniform"));
        let choice = Some(Choice::new(engine.kernel.rung().unwrap(), 3));
        let (got, has_residues) = chosen_product(&device, &engine, choice, SIZES, &factors);
        assert!(has_residues && worst_error(&got, SIZES, &factors) <= 1e-14 / U);
    }

    /// The sums are exact, so nothing but the data decides their bits.
    fn panels_give_the_same_bits(Hopper(device): Hopper) {
        let (sizes, budget) = ([300, 290, 256], 2_900_000);
        let factors = factors(sizes, [UNIFORM; 2]);
        let frugal = LabDevice::open(Setup { budget: Some(budget), ..device.setup }).unwrap();
        assert!(14 * (590 * 256 + 300 * 290) > budget);
        let [whole, in_panels] =
            [&device, &frugal].map(|on| product(on, &engine(on), sizes, &factors));
        assert!(
            whole.1 && whole == in_panels && worst_error(&whole.0, sizes, &factors) <= 1e-14 / U
        );
    }
}
