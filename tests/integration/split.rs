//! What the split rungs promise beyond the checker's suite: their paths, their patches, and their
//! error on any k and at the ends of the range.

use gemm_ladder::Precision;
use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::device::SplitPath::{self, Fp16Parts, Plain, Tf32Parts, WideParts};
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice, Request, Setup};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::harness::Hopper;
use crate::support::{AsF32, Rig, dense, trial};

crate::tests! {
    Hopper => [
        each_kind_of_data_takes_its_path,
        the_promise_holds_from_the_least_k_to_65536,
        the_planners_choice_keeps_the_promise_where_ieee_cannot,
        the_patches_of_a_long_k_are_as_accurate_as_ieee,
        a_panel_that_trips_the_guard_leaves_those_before_it_alone,
        fp16_parts_blur_a_tiny_element_only_where_enough_large_ones_meet,
        only_the_patches_that_are_not_finite_are_left_to_ieee,
        infinities_and_nans_meet_as_in_ieee,
        the_largest_and_the_least_floats_come_through,
        a_sum_that_overflows_in_the_parts_is_that_of_ieee,
        tf32_parts_give_way_only_where_a_bit_could_be_lost,
        the_promise_holds_for_rows_of_any_range,
        a_large_term_before_many_equal_ones_keeps_the_promise,
        alpha_meets_only_the_whole_sum,
        data_built_against_every_rounding_comes_near_the_bound,
        tf32_rounds_to_the_nearest_and_a_tie_to_even,
        tensor_cores_keep_nine_bits_under_the_least_float,
    ],
    Request => [the_emulator_gives_the_bits_of_the_gpu_on_hard_data, each_slab_of_a_tall_product_is_guarded, each_launch_over_a_long_k_has_its_own_scales_and_patches],
}

pub const U: f32 = f32::EPSILON / 2.;

pub fn power(exponent: i32) -> f32 {
    2f64.powi(exponent) as f32
}

pub fn rig(device: &LabDevice, name: &str) -> Rig {
    Rig::new(device, name.parse().unwrap())
}

/// At `ieee`, with each sum in the order of k, which the library's own choice need not keep.
fn in_order(device: &LabDevice) -> Rig {
    rig(device, "cp-async")
}

/// The library's own kernel behind the guard.
pub const PARTS: &str = "split-parts-128x128";

pub fn split_rigs(device: &LabDevice) -> [Rig; 3] {
    [PARTS, "split-fp16", "split-tf32"].map(|name| rig(device, name))
}

/// The product of dense matrices, its path, and its patches.
pub fn observed(
    rig: &Rig,
    [m, n, k]: [usize; 3],
    a: &[f32],
    b: &[f32],
) -> (Vec<f32>, SplitPath, u32) {
    let [a, b, mut c] = [a, b, &vec![f32::NAN; m * n]].map(|values| rig.holding(values));
    let (a, b) = (a.view(dense(m, k)).unwrap(), b.view(dense(k, n)).unwrap());
    let route = rig
        .engine
        .observe(Request::gemm(1., a, b, 0., c.view_mut(dense(m, n)).unwrap()), None.into(), true)
        .unwrap();
    (c.to_vec().unwrap(), route.path.unwrap(), route.patches)
}

/// The plain path gives the bits of the FP32 rungs. Sparse data this small holds no tiny element.
fn each_kind_of_data_takes_its_path(Hopper(ref device): Hopper) {
    use Data::*;
    let ieee = in_order(device);
    for data in Data::hard() {
        let paths = match data {
            LogNormal | HugeColumn | HugeTerm | Smoothed | Softmax | Subnormal | Spikes => {
                [WideParts, Tf32Parts]
            }
            Opposed | Strays | Wild => [Tf32Parts; 2],
            FullRange => [WideParts, Plain],
            _ => [Fp16Parts, Tf32Parts],
        };
        // A row of C lies in one patch here, and a column in three.
        let patches = u32::from(data == Infinity) + 3 * u32::from(data == Nan);
        let trial = &mut trial(device, &format!("40x24x300,data={data}"));
        for rig in split_rigs(device) {
            let (bits, route) = (rig.checked(trial), trial.route().unwrap());
            let path = paths[usize::from(rig.kernel.name() == "split-tf32")];
            assert_eq!((route.path, route.patches), (Some(path), patches), "{rig:?}, {data}");
            assert!(path != Plain || bits == ieee.checked(trial), "{rig:?}, {data}");
        }
    }
}

/// Only the plain path may err by more. It then gives the bits of the FP32 rungs, or for a long k keeps
/// to the bound of its runs.
fn the_promise_holds_from_the_least_k_to_65536(Hopper(ref device): Hopper) {
    let every_kind: Vec<_> = [Data::Uniform].into_iter().chain(Data::hard()).collect();
    let mut cases = vec![(2, &every_kind[..]), (33, &every_kind)];
    if device.is_emulator() {
        cases.extend([(8200, &[Data::Constant][..]), (16_500, &[Data::FullRange])]);
    } else {
        cases.extend([1, 7, 64, 1000, 1025, 5000, 65536].map(|k| (k, &every_kind[..])));
    }
    let (rigs, side) = (split_rigs(device), if device.is_emulator() { 6 } else { 100 });
    let ieee = in_order(device);
    for (k, kinds) in cases {
        for data in kinds {
            let trial = &mut trial(device, &format!("{side}x{side}x{k},data={data}"));
            for rig in &rigs {
                let bits = rig.checked(trial);
                let is_kept = match trial.route().unwrap().path {
                    Some(Plain) if k > 16384 => {
                        trial.worst_ratio().unwrap() <= 1026. * f64::from(U)
                    }
                    Some(Plain) => bits == ieee.checked(trial),
                    _ => trial.worst_ratio().unwrap() <= 2e-6,
                };
                assert!(is_kept, "{rig:?}, {data}, {k}");
            }
        }
    }
}

fn the_planners_choice_keeps_the_promise_where_ieee_cannot(Hopper(ref device): Hopper) {
    let shape = if device.is_emulator() { "256x384x1024" } else { "4096" };
    let trial = &mut trial(device, &format!("{shape},data=constant"));
    let [split, ieee] = [Precision::Split, Precision::Ieee].map(|precision| {
        let error = trial.check(&device.engine(Kernel::Auto(precision)).unwrap()).unwrap();
        (error, trial.worst_ratio().unwrap())
    });
    assert!(split.1 <= 2e-6 && ieee.1 > 2e-6 && split.0 < ieee.0, "{split:?}, {ieee:?}");
}

/// The second row lies in the patch of the first. One accumulator would be off by 5e-4.
fn the_patches_of_a_long_k_are_as_accurate_as_ieee(Hopper(ref device): Hopper) {
    let k = 1 << 16;
    let mut a = vec![0.1; 2 * k];
    a[0] = f32::INFINITY;
    let (product, _, patches) = observed(&rig(device, PARTS), [2, 1, k], &a, &a[k..]);
    assert_eq!((product[0], patches), (f32::INFINITY, 1));
    assert!(error_of(product[1], &a[k..], &a[k..]) < 2e-5);
}

/// The first budget makes three rows of three panels, and the second two tall ones, whose TF32 parts go
/// in four passes.
fn a_panel_that_trips_the_guard_leaves_those_before_it_alone(Hopper(ref device): Hopper) {
    for (sizes, budget) in [([600, 300, 64], 140_000), ([1800, 210, 64], 330_000)] {
        each_sum_is_added_once(device, sizes, budget);
    }
}

/// Odd elements, from some row or column on, send their panel, or a pass over it, down a safer path.
fn each_sum_is_added_once(device: &LabDevice, sizes @ [m, n, k]: [usize; 3], budget: u64) {
    let tight = LabDevice::open(Setup { budget: Some(budget), ..device.setup }).unwrap();
    let (rig, ieee) = (rig(&tight, PARTS), in_order(device));
    let values = |count| (0..count).map(|i| (i * 7 % 11 / 5) as f32).collect::<Vec<_>>();
    let odd = [
        ([power(-20), 0.], WideParts),
        ([power(-40), 0.], Tf32Parts),
        ([f32::INFINITY, 0.], Fp16Parts),
        ([power(-120), f32::MAX], Plain),
    ];
    for ((pair, path), (row, col)) in
        odd.into_iter().flat_map(|x| [(x, (Some(450), None)), (x, (None, Some(200)))])
    {
        let (mut a, mut b, c) = (values(m * k), values(k * n), values(m * n));
        for row in row.map_or(0..0, |first| first..m) {
            a[row * k..][..2].copy_from_slice(&pair);
        }
        for col in col.map_or(0..0, |first| first..n) {
            (b[col], b[n + col]) = (pair[0], pair[1]);
        }
        assert_eq!(observed(&rig, sizes, &a, &b).1, path);
        let [got, want] = [&rig, &ieee].map(|x| x.gemm(sizes, (1., 2.), [&a, &b, &c]));
        let is_near = |(x, y): (&f32, &f32)| {
            x == y || (x - y).abs() <= 1e-6 * y || (x.is_nan() && y.is_nan())
        };
        assert!(got.iter().zip(&want).all(is_near), "{pair:?} at {row:?}, {col:?}");
    }
}

/// The tiny element loses the most that it can and meets the largest, whose own partner is zero.
/// All else is only just large.
fn fp16_parts_blur_a_tiny_element_only_where_enough_large_ones_meet(Hopper(ref device): Hopper) {
    let rig = rig(device, PARTS);
    let with = |tiny: f32, large_in_both: usize| {
        let a = [&[65000., tiny, 0., 0.][..], &vec![64.; large_in_both]].concat();
        let b = [&[0., 65000., 64., 64.][..], &vec![64.; large_in_both]].concat();
        assert!(error_of_dot(&rig, &a, &b) < 2. * f64::from(U));
        observed(&rig, [1, 1, a.len()], &a, &b).1
    };
    assert_eq!([with(power(-25), 32), with(power(-25), 31)], [Fp16Parts, WideParts]);
    assert_eq!([with(0.25, 0), with(0.25f32.next_down(), 0)], [Fp16Parts, WideParts]);
}

/// Each sum is added to C once, by the parts or by a patch. Plain f32 rounds these sums otherwise.
fn only_the_patches_that_are_not_finite_are_left_to_ieee(Hopper(ref device): Hopper) {
    let sizes @ [m, n, k] = [150, 270, 40];
    let values = |count| (0..count).map(|i| 1. + 1. / (1 + i % 97) as f32).collect::<Vec<_>>();
    let (a, b, c) = (values(m * k), values(k * n), values(m * n));
    let (mut odd_a, mut odd_b) = (a.clone(), b.clone());
    (odd_a[37 * k], odd_b[260]) = (f32::INFINITY, f32::INFINITY);
    let by = |rig: &Rig, a: &[f32], b: &[f32]| rig.gemm(sizes, (2., -1.), [a, b, &c]);
    let plain = by(&in_order(device), &odd_a, &odd_b);
    for rig in split_rigs(device) {
        let of_parts = by(&rig, &a, &b);
        let want = |i: usize| if i / n / 16 == 2 || i % n >= 256 { plain[i] } else { of_parts[i] };
        assert!(by(&rig, &odd_a, &odd_b).into_iter().eq((0..m * n).map(want)), "{rig:?}");
        assert!(plain[..n - 20] != of_parts[..n - 20]);
        assert_eq!(observed(&rig, sizes, &odd_a, &odd_b).2, 10 + 2);
    }
}

/// Each of these meets each in one term, with another infinity further on in the same sum or not.
fn infinities_and_nans_meet_as_in_ieee(Hopper(ref device): Hopper) {
    let odd = [f32::INFINITY, -f32::INFINITY, f32::NAN, 0., power(-40), -3.];
    let ([m, n, k], ieee) = ([odd.len(), odd.len(), 3], in_order(device));
    let canonical = |values: Vec<f32>| format!("{values:?}");
    for further in [2., f32::INFINITY] {
        let mut a: Vec<f32> = odd.iter().flat_map(|&x| [x, 1., 1.]).collect();
        let mut b = [&odd[..], &[1.; 6], &[1.; 6]].concat();
        (a[2], b[2 * n + 5]) = (further, -further);
        for rig in split_rigs(device) {
            let (product, path, _) = observed(&rig, [m, n, k], &a, &b);
            assert_ne!(path, Plain);
            assert_eq!(canonical(product), canonical(ieee.product([m, n, k], &a, &b)), "{rig:?}");
        }
    }
}

/// Rounding hi up must not overflow, nor may the scales or their product.
fn the_largest_and_the_least_floats_come_through(Hopper(ref device): Hopper) {
    let (most, least) = (f32::MAX, f32::from_bits(1));
    let pairs = [
        (most, 1.),
        (most, 0.25),
        (most, least),
        (least, 1.),
        (least, least),
        (65520., 1.),
        (most, 2.),
    ];
    for rig in split_rigs(device) {
        for (x, y) in pairs {
            assert_eq!(
                [rig.product([1; 3], &[x], &[y]), rig.product([1; 3], &[y], &[-x])],
                [[x * y], [-x * y]]
            );
        }
    }
}

/// Before the scales are undone, after, or on the way only.
fn a_sum_that_overflows_in_the_parts_is_that_of_ieee(Hopper(ref device): Hopper) {
    let (most, ieee) = (f32::MAX, in_order(device));
    let (half_ulp, near) = (power(103), power(63));
    let dots = [
        ([near, near, 0.5], [near, 1., 0.5]),
        ([near, near, 0.5], [near, -near, 0.5]),
        ([most, most, 1.], [1., 1., 0.]),
        ([most, half_ulp, 0.], [1., 1., 0.]),
        ([most, half_ulp.next_down(), 0.], [1., 1., 0.]),
        ([most, 0.5, 0.], [-most, 0.5, 0.]),
    ];
    for rig in split_rigs(device) {
        // The padding gives each term a step of its own.
        for ((a, b), apart) in dots.into_iter().flat_map(|dot| [(dot, 1), (dot, 32)]) {
            let spread = |values: [f32; 3]| values.map(|x| [vec![x], vec![0.; apart - 1]].concat());
            let ([a, b], sizes) = ([a, b].map(|values| spread(values).concat()), [1, 1, 3 * apart]);
            let [got, want] = [&rig, &ieee].map(|rig| rig.product(sizes, &a, &b)[0]);
            let is_kept = got.is_finite() && error_of_dot(&rig, &a, &b) <= 2e-6;
            assert!(got == want || is_kept, "{rig:?}: {got} for {want}");
        }
    }
}

/// A row that reaches the largest float must be scaled down, whatever else it holds.
fn tf32_parts_give_way_only_where_a_bit_could_be_lost(Hopper(ref device): Hopper) {
    let (rig, odd) = (rig(device, "split-tf32"), 1. + power(-11) - power(-23));
    let with = |[top, bottom, other]: [i32; 3]| {
        let (a, b) = ([power(top), odd * power(bottom)], [0., odd * power(other)]);
        assert!(error_of_dot(&rig, &a, &b) < 9. * f64::from(U), "{top}, {bottom}, {other}");
        observed(&rig, [1, 1, 2], &a, &b).1
    };
    assert_eq!([[127, -114, 0], [127, -115, 0]].map(with), [Tf32Parts, Plain]);
    assert_eq!([[127, -60, -56], [127, -60, -57]].map(with), [Tf32Parts, Plain]);
    assert_eq!(
        [[123, -60, -57], [91, -140, 100], [93, -140, 100]].map(with),
        [Tf32Parts, Tf32Parts, Plain]
    );
}

/// Each operand has its own band of exponents, of any width and anywhere, and its own share of
/// zeros.
fn the_promise_holds_for_rows_of_any_range(Hopper(ref device): Hopper) {
    let (rigs, ieee) = (split_rigs(device), in_order(device));
    let random = &mut SmallRng::seed_from_u64(0);
    let mut paths = Vec::new();
    for round in 0..if device.is_emulator() { 60 } else { 4000 } {
        let sizes @ [m, n, k] = [8, 8, [1, 2, 5, 40, 70][round % 5]];
        let [a, b] = [m * k, k * n].map(|count| {
            let width = random.random_range(0.0..8.1f64).exp2();
            let (least, zeros) =
                (random.random_range(-149.0..128. - width), random.random::<f64>());
            let mut element = || {
                let size = (least + width * random.random::<f64>()).exp2() as f32;
                if random.random_bool(zeros * zeros) {
                    0.
                } else {
                    [size, -size][random.random_range(0..2)]
                }
            };
            (0..count).map(|_| element()).collect::<Vec<_>>()
        });
        let plain = ieee.product(sizes, &a, &b);
        for rig in &rigs {
            let (product, path, _) = observed(rig, sizes, &a, &b);
            paths.push(path);
            for (i, got) in product.into_iter().enumerate() {
                let column: Vec<_> = b.iter().copied().skip(i % n).step_by(n).collect();
                let is_kept = error_of(got, &a[i / n * k..][..k], &column) <= 2e-6;
                assert!(is_kept || got.to_bits() == plain[i].to_bits(), "{rig:?}, round {round}");
            }
        }
    }
    assert!([Fp16Parts, WideParts, Tf32Parts].iter().all(|path| paths.contains(path)));
}

/// For a row times a column: less what underflow may lose, as a fraction of |A|·|B|.
pub fn error_of(got: f32, a: &[f32], b: &[f32]) -> f64 {
    let terms = || a.iter().zip(b).map(|(&x, &y)| f64::from(x) * f64::from(y));
    let error = (f64::from(got) - terms().sum::<f64>()).abs() - a.len() as f64 * 2f64.powi(-149);
    if error <= 0. { 0. } else { error / terms().map(f64::abs).sum::<f64>() }
}

pub fn error_of_dot(rig: &Rig, a: &[f32], b: &[f32]) -> f64 {
    error_of(rig.product([1, 1, a.len()], a, b)[0], a, b)
}

/// With these, every addition rounds the same way, so only compensation keeps them in bounds.
fn a_large_term_before_many_equal_ones_keeps_the_promise(Hopper(ref device): Hopper) {
    for (first, rest, factor) in [(1., 1.10105e-5, 1.039_374_2), (0.916_739_94, 8.138_816e-5, 1.1)]
    {
        let mut a = vec![rest; 4096];
        a[0] = first;
        for rig in split_rigs(device) {
            assert!(error_of_dot(&rig, &a, &[factor; 4096]) < 2e-6, "{rig:?}, {rest}");
        }
    }
}

/// Alpha times only some of the terms would be NaN, or beyond the largest float.
fn alpha_meets_only_the_whole_sum(Hopper(ref device): Hopper) {
    for rig in split_rigs(device) {
        let with =
            |alpha, a: [f32; 2], b: [f32; 2]| rig.gemm([1, 1, 2], (alpha, 0.), [&a, &b, &[0.]]);
        assert_eq!(with(1e20, [f32::INFINITY, -1e10], [1., 1e10]), [f32::INFINITY]);
        assert_eq!(with(f32::INFINITY, [1., 1e-30], [0., 1.]), [f32::INFINITY]);
        assert_eq!(with(power(68), [power(40), -power(10)], [power(20), power(49)]), [power(127)]);
    }
}

/// One term is nearly all of the sum. Its parts lose the most that they can, the tensor cores cut
/// the most from the terms beside it, and each later addition rounds down. It is tried in each
/// step of a run, and after some steps that make no whole cycle.
fn data_built_against_every_rounding_comes_near_the_bound(Hopper(ref device): Hopper) {
    let first = 1. + power(-11) + 2. * U;
    // Each with the terms of a step, the steps of a run, and the error that this attains.
    for (rig, (step, run, attained)) in
        split_rigs(device).iter().zip([(32, 4, 26.), (32, 4, 26.), (16, 8, 22.)])
    {
        let error_from = |start: usize| {
            let mut a = vec![0.; 512 + 64];
            a[start..].iter_mut().step_by(step).for_each(|x| *x = 0.98 * U);
            a[start..][..step].fill(1.99 * U);
            // Both factors are the root of the term, so that FP16 parts hold them.
            let mut a: Vec<f32> = a.into_iter().map(f32::sqrt).collect();
            a[start] = first;
            // The sums of a row end their runs in different steps.
            let b: Vec<f32> = a.iter().flat_map(|&x| [x; 128]).collect();
            let product = rig.product([1, 128, a.len()], &a, &b);
            product.into_iter().map(|got| error_of(got, &a, &a)).fold(0., f64::max)
        };
        let worst = (0..run + 64 / step).map(|steps| error_from(steps * step)).fold(0., f64::max);
        assert!((attained * f64::from(U)..2e-6).contains(&worst), "{rig:?}: {worst:e}");
    }
}

fn tf32_rounds_to_the_nearest_and_a_tie_to_even(Hopper(ref device): Hopper) {
    let rig = rig(device, "tf32");
    let a = [2049., 2049.5, 2051., -2051., f32::MAX];
    assert_eq!(rig.product([5, 1, 1], &a, &[1.]), [2048., 2050., 2052., -2052., f32::INFINITY]);
}

/// Two terms add up to the least float, unless each is cut first. A zero is then positive.
fn tensor_cores_keep_nine_bits_under_the_least_float(Hopper(ref device): Hopper) {
    let a = [9, 10].map(|bits| [1. - power(-bits), power(-bits)].map(|x| x * power(-75))).concat();
    let product = rig(device, "tf32").product([2, 1, 2], &a, &[-power(-74); 2]);
    assert_eq!([product[0].to_bits(), product[1].to_bits()], [(-power(-149)).to_bits(), 0]);
}

fn the_emulator_gives_the_bits_of_the_gpu_on_hard_data() {
    let open = |choice: DeviceId| LabDevice::open(Setup { sms: Some(3), ..choice.into() }).unwrap();
    let devices = [DeviceId::Gpu(0), DeviceId::Emulator].map(open);
    for data in Data::hard() {
        let [on_gpu, emulated] = devices.each_ref().map(|device| {
            let trial = &mut trial(device, &format!("70x50x1100,data={data}"));
            // A NaN's other bits are the machine's own.
            let canonical = |bits: u64| if f64::from_bits(bits).is_nan() { u64::MAX } else { bits };
            let bits = split_rigs(device).into_iter().flat_map(|rig| rig.checked(trial));
            bits.map(canonical).collect::<Vec<_>>()
        });
        assert!(on_gpu == emulated, "{data}");
    }
}

/// The rows are split 2^18 at a time, and only the last slab has an element that trips the guard.
fn each_slab_of_a_tall_product_is_guarded() {
    let (device, [m, k]) = (LabDevice::open(DeviceId::Gpu(0)).unwrap(), [(1 << 20) + 5, 12]);
    let identity: Vec<f32> = (0..k * k).map(|i| f32::from(i % (k + 1) == 0)).collect();
    for (last, wanted) in [(1., Fp16Parts), (power(-14), WideParts)] {
        let mut a: Vec<f32> = (0..m * k).map(|i| (1 + i % 4099) as f32).collect();
        (a[k], a[m * k - 1]) = (f32::NAN, last);
        let (product, path, patches) = observed(&rig(&device, PARTS), [m, k, k], &a, &identity);
        assert!(product[k..2 * k].iter().all(|x| x.is_nan()) && product[2 * k..] == a[2 * k..]);
        assert_eq!((path, patches), (wanted, 1));
    }
}

/// Two SMs take these rows in three launches. Each row has a scale of its own, and B picks columns of A.
fn each_launch_over_a_long_k_has_its_own_scales_and_patches() {
    let device = LabDevice::open(Setup { sms: Some(2), ..DeviceId::Gpu(0).into() }).unwrap();
    let ([m, n, k], spoiled) = ([4200, 130, 16_400], 4150);
    let mut a: Vec<f32> =
        (0..m * k).map(|i| (1024 + i % 1021) as f32 * power((i / k % 37) as i32)).collect();
    a[spoiled * k] = f32::NAN;
    let b: Vec<f32> = (0..k * n).map(|i| f32::from(i / n == 126 * (i % n))).collect();
    for (rig, wanted) in split_rigs(&device).iter().zip([Fp16Parts, Fp16Parts, Tf32Parts]) {
        let (product, path, patches) = observed(rig, [m, n, k], &a, &b);
        assert_eq!((path, patches), (wanted, 2));
        for (at, &x) in product.iter().enumerate() {
            let row = at / n;
            assert!(
                if row == spoiled { x.is_nan() } else { x == a[row * k + 126 * (at % n)] },
                "{at}"
            );
        }
    }
}
