//! Wide parts, and the check that keeps a sum or gives it to a patch.

use gemm_ladder::lab::device::SplitPath::{Tf32Parts, WideParts};
use gemm_ladder::lab::device::{DeviceId, LabDevice};

use super::{PARTS, error_of, error_of_dot, observed, power, rig, with_sms};
use crate::harness::Hopper;
use crate::support::Rig;

crate::tests! {
    Hopper => [
        wide_parts_keep_a_sum_only_if_it_outweighs_their_blur,
        a_partial_sum_is_witness_for_one_that_cancels,
        a_blurred_patch_keeps_the_promise_where_ieee_cannot,
        the_pieces_of_stream_k_add_up_their_margins,
        past_their_longest_k_tf32_parts_take_over,
    ],
}

/// Its parts lose all that they can.
const TINY: f32 = 1.5 / (1u64 << 36) as f32;

/// Enough for wide parts to be tried: few of a column's elements are holes.
const K: usize = 512;

/// The patches of a row times a column, which must go by wide parts and keep the promise.
fn wide_patches(rig: &Rig, a: &[f32], b: &[f32]) -> u32 {
    let (product, path, patches) = observed(rig, [1, 1, a.len()], a, b);
    assert_eq!(path, WideParts);
    assert!(error_of(product[0], a, b) <= 2e-6, "{} with {patches} patches", product[0]);
    patches
}

/// The row's largest element meets a zero, and its tiny one the column's largest. One more term decides.
fn wide_parts_keep_a_sum_only_if_it_outweighs_their_blur(Hopper(ref device): Hopper) {
    let rig = rig(device, PARTS);
    let with = |other: f32| {
        let (mut a, mut b) = (vec![0.; K], vec![32768.; K]);
        (a[0], b[0], a[1], a[2]) = (32768., 0., TINY, other);
        // Either operand may be the blurred one.
        [wide_patches(&rig, &a, &b), wide_patches(&rig, &b, &a)]
    };
    // A weight of 4.5 needs that many times 2^-10 of the column's largest.
    assert_eq!([0., 4.4 / 1024., 4.6 / 1024.].map(with), [[1; 2], [1; 2], [0; 2]]);
}

fn a_partial_sum_is_witness_for_one_that_cancels(Hopper(ref device): Hopper) {
    let rig = rig(device, PARTS);
    let undone_at = |last: usize| {
        let mut a = vec![0.; K];
        (a[0], a[1], a[last]) = (32768., TINY, -32768.);
        wide_patches(&rig, &a, &[32768.; K])
    };
    assert_eq!([K - 100, 2].map(undone_at), [0, 1]);
}

/// One accumulator would be off by over 1e-5 on these equal terms.
fn a_blurred_patch_keeps_the_promise_where_ieee_cannot(Hopper(ref device): Hopper) {
    let (mut a, mut b) = (vec![1.1 * power(-30); 4096], vec![1.3; 4096]);
    (a[0], b[0]) = (32768., 0.);
    assert_eq!(wide_patches(&rig(device, PARTS), &a, &b), 1);
    assert!(error_of_dot(&rig(device, "cp-async"), &a, &b) > 2e-6);
}

/// The tiny element lies in the first piece, and the only large term in the last or nowhere.
fn the_pieces_of_stream_k_add_up_their_margins(Hopper(ref device): Hopper) {
    let (rig, k) = (rig(&with_sms(device, 6, 1), PARTS), 16_000);
    let with = |last: f32| {
        let (mut a, mut b) = (vec![0.; k], vec![32768.; k]);
        (a[0], b[0], a[1], a[k - 1]) = (32768., 0., TINY, last);
        wide_patches(&rig, &a, &b)
    };
    assert_eq!([1., 0.].map(with), [0, 1]);
}

/// On one cluster, so that one total takes every run. It is too long for the emulator.
fn past_their_longest_k_tf32_parts_take_over() {
    let rig = rig(&with_sms(&LabDevice::open(DeviceId::Gpu(0)).unwrap(), 2, 1), PARTS);
    for (k, expected) in [(1 << 22, WideParts), ((1 << 22) + 1, Tf32Parts)] {
        let (mut a, b) = (vec![1.1 * power(-22); k], vec![1.3; k]);
        a[0] = 1.;
        let (product, path, patches) = observed(&rig, [1, 1, k], &a, &b);
        assert_eq!((path, patches), (expected, 0));
        assert!(error_of(product[0], &a, &b) <= 2e-6, "{} at {k}", product[0]);
    }
}
