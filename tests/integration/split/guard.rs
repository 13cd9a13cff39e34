//! The path that the guard takes: for each kind of data, at its limits, and in each panel, slab and
//! piece of k.

use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::device::SplitPath::{Fp16Parts, Plain, Tf32Parts, WideParts};
use gemm_ladder::lab::device::{DeviceId, LabDevice, Setup};

use super::{PARTS, U, error_of_dot, in_order, observed, power, rig, split_rigs, with_sms};
use crate::harness::Hopper;
use crate::support::trial;

crate::tests! {
    Hopper => [
        each_kind_of_data_takes_its_path,
        fp16_parts_blur_a_tiny_element_only_where_enough_large_ones_meet,
        tf32_parts_give_way_only_where_a_bit_could_be_lost,
        a_panel_that_trips_the_guard_leaves_those_before_it_alone,
        stream_k_is_right_on_every_path_and_repeats_its_bits,
    ],
    Request => [
        each_slab_of_a_tall_product_is_guarded,
        clusters_that_keep_in_step_over_many_waves_are_right,
    ],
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

/// Three clusters meet at their barrier before each wave, and the last wave is not full.
/// Each row has a scale of its own, and B picks columns of A.
fn clusters_that_keep_in_step_over_many_waves_are_right() {
    let device = LabDevice::open(Setup { sms: Some(6), ..DeviceId::Gpu(0).into() }).unwrap();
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
