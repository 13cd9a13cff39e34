//! Infinities, NaNs and overflow, which the plain path computes again in patches.

use gemm_ladder::lab::device::SplitPath::{Plain, WideParts};

use super::{PARTS, error_of, error_of_dot, in_order, observed, power, rig, split_rigs};
use crate::harness::Hopper;
use crate::support::Rig;

crate::tests! {
    Hopper => [
        only_the_patches_that_are_not_finite_are_left_to_ieee,
        the_patches_of_a_long_k_are_as_accurate_as_ieee,
        infinities_and_nans_meet_as_in_ieee,
        a_sum_that_overflows_in_the_parts_is_that_of_ieee,
        a_run_that_overflows_gives_way_to_the_order_of_k,
        a_blurred_sum_keeps_the_promise_beside_one_that_overflows,
        alpha_meets_only_the_whole_sum,
    ],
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

/// The second row lies in the patch of the first. One accumulator would be off by 5e-4.
fn the_patches_of_a_long_k_are_as_accurate_as_ieee(Hopper(ref device): Hopper) {
    let k = 1 << 16;
    let mut a = vec![0.1; 2 * k];
    a[0] = f32::INFINITY;
    let (product, _, patches) = observed(&rig(device, PARTS), [2, 1, k], &a, &a[k..]);
    assert_eq!((product[0], patches), (f32::INFINITY, 1));
    assert!(error_of(product[1], &a[k..], &a[k..]) < 2e-5);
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

/// Two terms far along a long k overflow by themselves, though not after the row's first terms. All the
/// rows lie in one patch, and each sum is added to C once.
fn a_run_that_overflows_gives_way_to_the_order_of_k(Hopper(ref device): Hopper) {
    let (k, large, infinity) = (16_416, power(127), f32::INFINITY);
    let starts = [[infinity, 0.], [large, large], [large, 0.]];
    let mut a = vec![0.; starts.len() * k];
    for (row, start) in a.chunks_mut(k).zip(starts) {
        row[..2].copy_from_slice(&start);
        row[9000..9002].fill(-large);
    }
    a.extend(vec![0.1; k]);
    let (b, c) = (vec![1.; k], [0., 0., large / 2., 1000.]);
    for rig in split_rigs(device) {
        let product = rig.gemm([4, 1, k], (1., 1.), [&a, &b, &c]);
        assert_eq!(product[..3], [infinity, infinity, -large / 2.], "{rig:?}");
        // In the order of k, this one would be off by over 1e-4.
        assert!(error_of(product[3] - 1000., &a[3 * k..], &b) < 2e-5, "{rig:?}");
    }
}

/// The first row is blurred. The second cancels in its scaled parts, but overflows in f32.
fn a_blurred_sum_keeps_the_promise_beside_one_that_overflows(Hopper(ref device): Hopper) {
    let (k, large) = (4096, power(127));
    let (mut a, mut b) = ([vec![1.1 * power(-30); k], vec![0.; k]].concat(), vec![1.3; k]);
    (a[0], b[0]) = (32768., 0.);
    a[k + 1..][..4].copy_from_slice(&[large, large, -large, -large]);
    let (product, path, patches) = observed(&rig(device, PARTS), [2, 1, k], &a, &b);
    assert_eq!((product[1], path, patches), (f32::INFINITY, WideParts, 1));
    assert!(error_of(product[0], &a[..k], &b) <= 2e-6, "{}", product[0]);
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
