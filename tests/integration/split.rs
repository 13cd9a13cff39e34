//! What the split rungs promise beyond the checker's suite: their paths, their patches, and their
//! error beside that of `ieee` on any k.

use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::check::Trial;
use gemm_ladder::lab::device::{Choice, Device, Setup};
use gemm_ladder::lab::kernel::Kernel;
use gemm_ladder::lab::route::Path::{self, Fp16Parts, Plain, Tf32Parts};

use crate::harness::Hopper;
use crate::support::{Rig, dense, trial};

crate::tests! {
    Hopper => [
        each_kind_of_data_takes_its_path,
        the_promise_holds_from_the_least_k_to_65536,
        a_row_has_room_for_eight_patches_and_a_matrix_for_few,
        infinities_and_nans_meet_as_in_ieee,
        the_largest_and_the_least_floats_come_through,
        a_large_term_before_many_equal_ones_gets_short_runs,
        alpha_does_not_overflow_what_a_patch_would_mend,
        data_built_against_every_rounding_stays_within_the_proof,
        tf32_rounds_to_the_nearest_and_a_tie_to_even,
    ],
    Request => [the_emulator_gives_the_bits_of_the_gpu_on_hard_data, each_slab_of_a_tall_product_is_guarded],
}

const U: f32 = f32::EPSILON / 2.;

fn rig(device: &Device, name: &str) -> Rig {
    Rig::new(device, name.parse().unwrap())
}

fn split_rigs(device: &Device) -> [Rig; 2] {
    ["split-fp16", "split-tf32"].map(|name| rig(device, name))
}

/// The product of dense matrices, its path, and the elements that were patched.
fn observed(rig: &Rig, [m, n, k]: [usize; 3], a: &[f32], b: &[f32]) -> (Vec<f32>, Path, u32) {
    let [a, b, mut c] = [a, b, &vec![f32::NAN; m * n]].map(|values| rig.holding(values));
    let (a, b) = (a.view(dense(m, k)).unwrap(), b.view(dense(k, n)).unwrap());
    let route =
        rig.engine.gemm_observed((1., a, b, 0., c.view_mut(dense(m, n)).unwrap()), None).unwrap();
    (c.to_vec().unwrap(), route.path.unwrap(), route.patched)
}

/// The plain path gives the bits of `ieee`.
fn each_kind_of_data_takes_its_path(Hopper(ref device): Hopper) {
    use Data::*;
    let ieee = Rig::new(device, Kernel::AUTO);
    for data in Data::hard() {
        let (paths, patches) = match data {
            HugeColumn | Softmax | Opposed | Subnormal => ([Tf32Parts; 2], [0; 2]),
            NearOverflow | Wild => ([Plain; 2], [0; 2]),
            Strays => ([Fp16Parts, Tf32Parts], [4, 0]),
            Infinity | Nan => ([Fp16Parts, Tf32Parts], [1; 2]),
            _ => ([Fp16Parts, Tf32Parts], [0; 2]),
        };
        let trial = &mut trial(device, &format!("40x24x300,data={data}"));
        for (index, rig) in split_rigs(device).iter().enumerate() {
            let (bits, route) = (rig.checked(trial), trial.route().unwrap());
            assert_eq!(
                (route.path, route.patched),
                (Some(paths[index]), patches[index]),
                "{rig:?}, {data}"
            );
            assert!(paths[index] != Plain || bits == ieee.checked(trial), "{rig:?}, {data}");
        }
    }
}

fn worst_ratio(rig: &Rig, trial: &mut Trial) -> f64 {
    rig.checked(trial);
    trial.worst_ratio().unwrap()
}

/// Against the errors that `ieee` really makes, of which the checker takes only a sample.
fn the_promise_holds_from_the_least_k_to_65536(Hopper(ref device): Hopper) {
    let every_kind: Vec<_> = [Data::Uniform].into_iter().chain(Data::hard()).collect();
    let mut cases = vec![(2, &every_kind[..]), (33, &every_kind)];
    if device.is_emulator() {
        cases.push((8200, &[Data::Constant]));
    } else {
        cases.extend([1, 7, 64, 1000, 1025, 5000, 65536].map(|k| (k, &every_kind[..])));
    }
    let (rigs, ieee) = (split_rigs(device), rig(device, "tile-1d"));
    let side = if device.is_emulator() { 6 } else { 100 };
    for (k, kinds) in cases {
        for data in kinds {
            let trial = &mut trial(device, &format!("{side}x{side}x{k},data={data}"));
            let promised = (2. * worst_ratio(&ieee, trial)).max(2e-6);
            for rig in &rigs {
                let worst = worst_ratio(rig, trial);
                assert!(worst <= promised, "{rig:?}, {data}, k = {k}: {worst:e}");
            }
        }
    }
}

/// B is the identity, so a tiny element that is lost shows.
fn a_row_has_room_for_eight_patches_and_a_matrix_for_few(Hopper(ref device): Hopper) {
    let [m, k] = [20, 40];
    let identity: Vec<f32> = (0..k * k).map(|i| f32::from(i % (k + 1) == 0)).collect();
    let rig = rig(device, "split-fp16");
    let with_tiny = |count: usize, apart: usize| {
        let mut a = vec![3.; m * k];
        (0..count).for_each(|i| a[i * apart] = (i + 1) as f32 / 2f32.powi(50));
        let (product, path, patched) = observed(&rig, [m, k, k], &a, &identity);
        assert_eq!(product, a);
        (path, patched)
    };
    assert_eq!([with_tiny(8, 3), with_tiny(9, 3)], [(Fp16Parts, 8), (Tf32Parts, 0)]);
    assert_eq!([with_tiny(8, k + 1), with_tiny(9, k + 1)], [(Fp16Parts, 8), (Tf32Parts, 0)]);
}

/// Each of these meets each in one term, with another infinity further on in the same sum or not.
fn infinities_and_nans_meet_as_in_ieee(Hopper(ref device): Hopper) {
    let odd = [f32::INFINITY, -f32::INFINITY, f32::NAN, 0., 2f32.powi(-40), -3.];
    let ([m, n, k], ieee) = ([odd.len(), odd.len(), 3], Rig::new(device, Kernel::AUTO));
    let canonical = |values: Vec<f32>| format!("{values:?}");
    for further in [2., f32::INFINITY] {
        let mut a: Vec<f32> = odd.iter().flat_map(|&own| [own, 1., 1.]).collect();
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

/// As a fraction of |A|·|B|, for a row times a column.
fn error_of_dot(rig: &Rig, a: &[f32], b: &[f32]) -> f64 {
    let terms = || a.iter().zip(b).map(|(&x, &y)| f64::from(x) * f64::from(y));
    let error = f64::from(rig.product([1, 1, a.len()], a, b)[0]) - terms().sum::<f64>();
    error.abs() / terms().map(f64::abs).sum::<f64>()
}

/// With these, every addition of a long run would round the same way, where `ieee` happens not to.
fn a_large_term_before_many_equal_ones_gets_short_runs(Hopper(ref device): Hopper) {
    for (first, rest, factor) in [(1., 1.10105e-5, 1.039_374_2), (0.916_739_94, 8.138_816e-5, 1.1)]
    {
        let mut a = vec![rest; 1024];
        a[0] = first;
        for rig in split_rigs(device) {
            assert!(error_of_dot(&rig, &a, &[factor; 1024]) < 2e-6, "{rig:?}, {rest}");
        }
    }
    let is_peaked = |rig: &Rig, data: &str| {
        let trial = &mut trial(device, &format!("9x9x1000,data={data}"));
        rig.checked(trial);
        trial.route().unwrap().is_peaked
    };
    for rig in split_rigs(device) {
        let found = ["uniform", "normal", "zero-rows", "smoothed", "softmax"]
            .map(|data| is_peaked(&rig, data));
        assert_eq!(found, [false, false, false, true, true], "{rig:?}");
    }
}

/// Without the term that is left out, alpha times the sum is beyond the largest float.
fn alpha_does_not_overflow_what_a_patch_would_mend(Hopper(ref device): Hopper) {
    let power = |exponent| 2f32.powi(exponent);
    for rig in split_rigs(device) {
        let with =
            |alpha, a: [f32; 2], b: [f32; 2]| rig.gemm([1, 1, 2], (alpha, 0.), [&a, &b, &[0.]]);
        assert_eq!(with(1e20, [f32::INFINITY, -1e10], [1., 1e10]), [f32::INFINITY]);
        assert_eq!(with(f32::INFINITY, [1., 1e-30], [0., 1.]), [f32::INFINITY]);
        assert_eq!(with(power(68), [power(40), -power(10)], [power(20), power(49)]), [power(127)]);
    }
}

/// One term is nearly all of the sum. Its parts lose the most that they can, the tensor cores cut
/// the most from the terms beside it, and each later addition of the run rounds down, while the
/// roundings of `ieee` are made to cancel. `docs/split.md` names this as the limit of the promise.
fn data_built_against_every_rounding_stays_within_the_proof(Hopper(ref device): Hopper) {
    let first = 1. + 2f32.powi(-11) - 2. * U;
    // Each with the terms that its tensor cores add up at a time.
    for (rig, at_once) in split_rigs(device).iter().zip([64, 32]) {
        // The large elements that follow meet zeros, and keep the guard from seeing a peak.
        let mut a = [[0.; 1024], [1.; 1024], [0.; 1024]].concat();
        let mut b = [[1.; 1024], [0.; 1024], [1.; 1024]].concat();
        a[..at_once].fill(1.99 * U);
        (a[0], b[0]) = (first, first);
        for (index, terms) in a[..1024].chunks_mut(at_once).enumerate().skip(1) {
            terms[..2].copy_from_slice(&[[0.98 * U, 0.], [1.3 * U, -0.32 * U]][index % 2]);
        }
        assert!(error_of_dot(&Rig::new(device, Kernel::AUTO), &a, &b) < 1e-6);
        let error = error_of_dot(rig, &a, &b);
        assert!((2e-6..4.1e-6).contains(&error), "{rig:?}: {error:e}");
    }
}

fn tf32_rounds_to_the_nearest_and_a_tie_to_even(Hopper(ref device): Hopper) {
    let rig = rig(device, "tf32");
    let a = [2049., 2049.5, 2051., -2051., f32::MAX];
    assert_eq!(rig.product([5, 1, 1], &a, &[1.]), [2048., 2050., 2052., -2052., f32::INFINITY]);
}

fn the_emulator_gives_the_bits_of_the_gpu_on_hard_data() {
    let open = |choice: Choice| Device::open(Setup { sms: Some(3), ..choice.into() }).unwrap();
    let devices = [Choice::Gpu(0), Choice::Emulator].map(open);
    for data in Data::hard() {
        let [on_gpu, emulated] = devices.each_ref().map(|device| {
            let trial = &mut trial(device, &format!("70x50x1100,data={data}"));
            // A NaN's other bits are the machine's own.
            let canonical = |bits: u32| if f32::from_bits(bits).is_nan() { u32::MAX } else { bits };
            let bits = split_rigs(device).into_iter().flat_map(|rig| rig.checked(trial));
            bits.map(canonical).collect::<Vec<_>>()
        });
        assert!(on_gpu == emulated, "{data}");
    }
}

/// The rows are split 2^19 at a time, and only the last slab has elements that trip the guard.
fn each_slab_of_a_tall_product_is_guarded() {
    let (device, [m, k]) = (Device::open(Choice::Gpu(0)).unwrap(), [(1 << 20) + 5, 12]);
    let identity: Vec<f32> = (0..k * k).map(|i| f32::from(i % (k + 1) == 0)).collect();
    for (tiny, wanted) in [(0, (Fp16Parts, 1)), (3, (Fp16Parts, 4)), (11, (Tf32Parts, 0))] {
        let mut a: Vec<f32> = (0..m * k).map(|i| (1 + i % 4099) as f32).collect();
        a[m * k - tiny..].fill(2f32.powi(-50));
        a[1] = 2f32.powi(-50);
        let (product, path, patched) =
            observed(&rig(&device, "split-fp16"), [m, k, k], &a, &identity);
        assert!(product == a && (path, patched) == wanted, "{tiny}: {path:?}, {patched}");
    }
}
