//! The error bound: on any k, at the ends of the range, and on data built against it.

use gemm_ladder::Precision;
use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::device::Kernel;
use gemm_ladder::lab::device::SplitPath::{Fp16Parts, Plain, Tf32Parts, WideParts};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{U, error_of, error_of_dot, in_order, observed, power, split_rigs};
use crate::harness::Hopper;
use crate::support::trial;

crate::tests! {
    Hopper => [
        the_promise_holds_from_the_least_k_to_65536,
        the_planners_choice_keeps_the_promise_where_ieee_cannot,
        the_largest_and_the_least_floats_come_through,
        the_promise_holds_for_rows_of_any_range,
        a_large_term_before_many_equal_ones_keeps_the_promise,
        data_built_against_every_rounding_comes_near_the_bound,
    ],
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

/// One term is nearly all of the sum. Its parts lose the most that they can, the tensor cores cut
/// the most from the terms beside it, and each later addition rounds down. It is tried in each
/// step of a run, and after some steps that make no whole cycle.
fn data_built_against_every_rounding_comes_near_the_bound(Hopper(ref device): Hopper) {
    let first = 1. + power(-11) + 2. * U;
    let [parts, fp16, tf32] = &split_rigs(device);
    // Each with the terms of a step, the steps of a run, and the error that this attains.
    for (rig, path, step, run, attained) in [
        (parts, Fp16Parts, 32, 4, 26.),
        (parts, WideParts, 32, 4, 26.),
        (fp16, Fp16Parts, 32, 4, 26.),
        (tf32, Tf32Parts, 16, 8, 22.),
    ] {
        let error_from = |start: usize| {
            let mut a = vec![0.; 512 + 64];
            a[start..].iter_mut().step_by(step).for_each(|x| *x = 0.98 * U);
            a[start..][..step].fill(1.99 * U);
            // Both factors are the root of the term, so that FP16 parts hold them.
            let mut a: Vec<f32> = a.into_iter().map(f32::sqrt).collect();
            a[start] = first;
            // The sums of a row end their runs in different steps.
            let b: Vec<f32> = a.iter().flat_map(|&x| [x; 128]).collect();
            // A second row picks the path.
            let mut rows = [a.clone(), vec![0.; a.len()]].concat();
            rows[a.len()] = 1.;
            rows[a.len() + 1] = if path == WideParts { power(-20) } else { 0. };
            let (product, taken, patches) = observed(rig, [2, 128, a.len()], &rows, &b);
            assert_eq!((taken, patches), (path, 0), "{rig:?}");
            product[..128].iter().map(|&got| error_of(got, &a, &a)).fold(0., f64::max)
        };
        let worst = (0..run + 64 / step).map(|steps| error_from(steps * step)).fold(0., f64::max);
        assert!((attained * f64::from(U)..2e-6).contains(&worst), "{rig:?}, {path:?}: {worst:e}");
    }
}
