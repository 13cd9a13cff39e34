//! The promise of precision `split` beyond the fastest path of one whole product: on wide parts, in
//! patches, with stream-k, and in the kernels that cut their own parts.

use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::device::SplitPath::{Fp16Parts, Tf32Parts, WideParts};
use gemm_ladder::lab::device::{Kernel, LabDevice, Setup};

use crate::harness::Hopper;
use crate::split::{PARTS, U, error_of, error_of_dot, observed, power, rig, split_rigs};
use crate::support::{Rig, trial};

crate::tests! {
    Hopper => [
        wide_parts_keep_a_sum_only_if_it_outweighs_their_blur,
        a_partial_sum_is_witness_for_one_that_cancels,
        a_blurred_patch_keeps_the_promise_where_ieee_cannot,
        a_run_that_overflows_gives_way_to_the_order_of_k,
        a_blurred_sum_keeps_the_promise_beside_one_that_overflows,
        the_pieces_of_stream_k_add_up_their_margins,
        stream_k_is_right_on_every_path_and_repeats_its_bits,
    ],
    Gpu => [
        parts_cut_in_the_kernel_keep_the_promise_on_every_kind_of_data,
        parts_cut_in_the_kernel_hold_the_ends_of_the_range,
        parts_cut_in_the_kernel_come_near_their_bound,
    ],
}

/// Its parts lose all that they can.
const TINY: f32 = 1.5 / (1u64 << 36) as f32;

/// Enough for wide parts to be tried: few of a column's elements are holes.
const K: usize = 512;

fn with_sms(device: &LabDevice, sms: u32, seed: u64) -> LabDevice {
    LabDevice::open(Setup { sms: Some(sms), seed, ..device.setup }).unwrap()
}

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

/// Three clusters cut one tile into equal pieces; two into long ones and short ones; and of four, the
/// last. On the emulator, each seed is another order of the blocks.
fn stream_k_is_right_on_every_path_and_repeats_its_bits(Hopper(ref device): Hopper) {
    let devices = [(6, 1), (6, 2), (2, 1)].map(|(sms, seed)| with_sms(device, sms, seed));
    for (case, path, patches) in [
        ("20x9x12001,beta=2,bias=cols,activation=relu", Fp16Parts, 0),
        ("5x12x12000,TN,batch=2,data=softmax", WideParts, 0),
        ("5x3x12010,NT,batch=4,data=opposed", Tf32Parts, 0),
        ("20x9x12001,batch=2,data=infinity", Fp16Parts, 2),
    ] {
        let [first, again, uncut] = devices.each_ref().map(|device| {
            let trial = &mut trial(device, &format!("{case},seed=1"));
            let bits = split_rigs(device)[0].checked(trial);
            let route = trial.route().unwrap();
            assert_eq!((route.path, route.patches), (Some(path), patches), "{case}");
            bits
        });
        assert!(first == again && first != uncut, "{case}");
    }
}

fn cutting_rigs(device: &LabDevice) -> Vec<Rig> {
    let mut kernels = Kernel::every_tile_kernel();
    let cuts = |name: &str| name.starts_with("split") && name != PARTS;
    kernels.retain(|&kernel| cuts(kernel.name()) && device.engine(kernel).is_ok());
    assert!(!kernels.is_empty());
    kernels.into_iter().map(|kernel| Rig::new(device, kernel)).collect()
}

/// They have no plain path, so nothing is exempt.
fn parts_cut_in_the_kernel_keep_the_promise_on_every_kind_of_data(device: &LabDevice) {
    let shapes: &[&str] = match device.is_emulator() {
        true => &["6x6x2", "6x6x333"],
        false => &["100x100x1", "100x100x33", "1500x1500x1000", "100x100x65536"],
    };
    let rigs = cutting_rigs(device);
    for (shape, data) in shapes.iter().flat_map(|shape| Data::hard().map(move |data| (shape, data)))
    {
        let trial = &mut trial(device, &format!("{shape},data={data}"));
        for rig in &rigs {
            rig.checked(trial);
            assert!(trial.worst_ratio().unwrap() <= 2e-6, "{rig:?}, {shape}, {data}");
        }
    }
}

fn parts_cut_in_the_kernel_hold_the_ends_of_the_range(device: &LabDevice) {
    let (most, least, infinity) = (f32::MAX, f32::from_bits(1), f32::INFINITY);
    for rig in cutting_rigs(device) {
        let dot = |a: &[f32], b: &[f32]| rig.product([1, 1, a.len()], a, b)[0];
        for (x, y) in
            [(most, 1.), (most, least), (4097. * least, power(100)), (least, least), (most, 2.)]
        {
            assert_eq!([dot(&[x], &[y]), dot(&[y], &[-x])], [x * y, -x * y], "{rig:?}");
        }
        assert_eq!(dot(&[most, most, -most], &[1.; 3]), most, "{rig:?}");
        assert_eq!(dot(&[infinity, 1.], &[-least, 1.]), -infinity, "{rig:?}");
        assert!(
            dot(&[infinity, 1.], &[0., 1.]).is_nan() && dot(&[f32::from_bits(!0)], &[1.]).is_nan()
        );
    }
}

/// One term is nearly all of the sum. Its parts lose the most that they can, the tensor cores cut the
/// most from the terms of its step, and each later addition rounds down. One SM does not split k.
fn parts_cut_in_the_kernel_come_near_their_bound(device: &LabDevice) {
    let mut terms = vec![0.; 256];
    terms.iter_mut().step_by(8).for_each(|x| *x = 0.98 * U);
    for rig in cutting_rigs(&with_sms(device, 1, 1)) {
        let (step, attained) =
            if rig.kernel.name().contains("wgmma") { (32, 15.) } else { (8, 10.) };
        let mut a = terms.clone();
        a[..step].fill(1.99 * U);
        let mut a: Vec<f32> = a.into_iter().map(f32::sqrt).collect();
        a[0] = 1. + power(-11) + 2. * U;
        let error = error_of_dot(&rig, &a, &a);
        assert!((attained * f64::from(U)..2e-6).contains(&error), "{rig:?}: {error:e}");
    }
}
