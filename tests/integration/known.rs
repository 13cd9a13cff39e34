//! Inputs that have broken other GEMM libraries, on every kernel. What is too large for the
//! emulator runs there at a smaller size.

use gemm_ladder::lab::case::{Dtype, TypePair};
use gemm_ladder::lab::device::{DeviceArray, Extent, LabDevice};

use crate::support::{AsF32, Rig, dense, every_kernel, kernels_for, trial};

crate::tests! {
    Gpu => [
        ragged_edges_and_a_single_tile,
        an_odd_width_with_a_padded_pitch,
        a_misaligned_base,
        a_view_of_a_larger_matrix,
        a_transposed_view,
        no_plan_or_tensor_map_goes_stale,
        beta_zero_does_not_read_c,
        alpha_zero_does_not_read_a,
        k_zero_scales_c_as_a_term_of_zero_does,
        no_hidden_tf32,
        f64_keeps_its_bits_and_its_range,
        sums_are_kept_in_f32_and_rounded_once,
        a_result_past_the_range_of_f16_is_infinite,
        infinities_stay_infinite,
        a_nan_spoils_only_its_own_row,
        subnormals_are_not_flushed,
        a_reused_stage_never_races,
    ],
}

const NAN: f32 = f32::NAN;

/// Each handle takes the cases one after another. All stay in memory, so each has its own buffers.
fn assert_exact(device: &LabDevice, cases: &[&str]) {
    for TypePair { input, output } in TypePair::all_of(&Dtype::REAL) {
        let typed = |case| format!("{case},dtype={input},out={output},data=integers");
        let mut trials: Vec<_> = cases.iter().map(|case| trial(device, &typed(case))).collect();
        for rig in kernels_for(device, input) {
            for trial in &mut trials {
                // The checker holds a 16-bit result to the exact one, rounded.
                let error = trial.check(&rig.engine).unwrap_or_else(|why| panic!("{why}"));
                assert!(error == 0.0 || output.is_half(), "{rig:?}");
            }
        }
    }
}

fn ragged_edges_and_a_single_tile(device: &LabDevice) {
    assert_exact(device, &["35x79x19", "128x128x64"]);
}

fn an_odd_width_with_a_padded_pitch(device: &LabDevice) {
    let shape = if device.is_emulator() { "16x1953x40" } else { "1024x1953x2048" };
    assert_exact(device, &[&format!("{shape},TN,pad=0:{}:0", 7920 - 1953)]);
}

fn a_misaligned_base(device: &LabDevice) {
    assert_exact(device, &["128,offset=1:0:0", "128,offset=0:1:0", "128,offset=0:0:1"]);
}

fn a_view_of_a_larger_matrix(device: &LabDevice) {
    assert_exact(device, &[&format!("64x256x256,NT,offset=256:0:0,pad={}:0:0", 1792 - 256)]);
}

fn a_transposed_view(device: &LabDevice) {
    for rig in every_kernel(device) {
        let [a, b, mut c] = [[1., 2., 3., 4., 5., 6.], [1.; 6], [NAN; 6]].map(|x| rig.holding(&x));
        let (a, b) =
            (a.view(Extent::new(3, 2, 1, 3).unwrap()).unwrap(), b.view(dense(2, 2)).unwrap());
        rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(dense(3, 2)).unwrap(), None).unwrap();
        assert_eq!(c.to_vec().unwrap(), [5., 5., 7., 7., 9., 9.], "{rig:?}");
    }
}

fn no_plan_or_tensor_map_goes_stale(device: &LabDevice) {
    let shape = if device.is_emulator() { "256x64x128" } else { "65536x64x128" };
    // In layout TN, TMA takes both operands as they lie.
    let cases =
        ["NN", "NN,pad=2:0:0,seed=2", "TN,seed=3", "TN,pad=4:4:0,seed=4", "TN,pad=8:8:0,seed=5"];
    assert_exact(device, &cases.map(|case| format!("{shape},{case}")).each_ref().map(|x| &**x));
}

fn beta_zero_does_not_read_c(device: &LabDevice) {
    for rig in every_kernel(device) {
        for side in [1, 129] {
            let ones = vec![1.; side * side];
            assert!(
                rig.product([side; 3], &ones, &ones) == vec![side as f32; side * side],
                "{rig:?}"
            );
        }
    }
}

/// Only the last call reaches the kernel itself, and shows that this one would have read A.
fn alpha_zero_does_not_read_a(device: &LabDevice) {
    for rig in every_kernel(device) {
        let with = |scalars, c: f32| rig.gemm([2, 4, 4], scalars, [&[NAN; 8], &[1.; 16], &[c; 8]]);
        assert_eq!(
            [with((0., 1.), 3.), with((0., 2.), 3.), with((0., 0.), NAN)],
            [[3.; 8], [6.; 8], [0.; 8]],
            "{rig:?}"
        );
        assert!(with((f32::MIN_POSITIVE, 1.), 3.).iter().all(|x| x.is_nan()), "{rig:?}");
    }
}

/// With no terms the scaling kernel runs, and with one of zero the kernel's own epilogue.
fn k_zero_scales_c_as_a_term_of_zero_does(device: &LabDevice) {
    let c: Vec<f32> = (0..144).map(|i| (i % 13) as f32).collect();
    let want: Vec<f32> = c.iter().map(|x| 10. * x).collect();
    for rig in every_kernel(device) {
        for k in [0, 1] {
            let zeros = vec![0.; 12 * k];
            assert_eq!(
                rig.gemm([12, 12, k], (1., 10.), [&zeros, &zeros, &c]),
                want,
                "{rig:?}, k = {k}"
            );
        }
    }
}

fn no_hidden_tf32(device: &LabDevice) {
    let identity: Vec<f32> = (0..256 * 256).map(|i| f32::from(i % 257 == 0)).collect();
    let a = vec![1024.5; 256 * 256];
    for rig in kernels_for(device, Dtype::F32) {
        let want = if rig.is_tf32() { 1024. } else { 1024.5 };
        assert!(rig.product([256; 3], &a, &identity) == vec![want; a.len()], "{rig:?}");
    }
}

/// Each of these is lost in f32: as an input, in a sum, as alpha or beta, or by its size.
fn f64_keeps_its_bits_and_its_range(device: &LabDevice) {
    kernels_for(device, Dtype::F64).iter().for_each(assert_keeps_f64);
}

fn assert_keeps_f64(Rig { device, engine, .. }: &Rig) {
    let gemm = |alpha, a: [f64; 2], beta, c: f64| {
        let [a, b, mut c] = [a, [1., 2.], [c; 2]]
            .map(|values| DeviceArray::copy_of(device, Dtype::F64, &values).unwrap());
        let (a, b) = (a.view(dense(1, 2)).unwrap(), b.view(dense(2, 1)).unwrap());
        engine.gemm(alpha, a, b, beta, c.view_mut(dense(1, 1)).unwrap(), None).unwrap();
        let mut result = [0f64];
        c.download(0, &mut result).unwrap();
        result[0]
    };
    let (last, least) = (f64::EPSILON, f64::from_bits(1));
    assert_eq!(gemm(1., [1. + last, last], 0., f64::NAN), 1. + 3. * last);
    assert_eq!(gemm(1. + last, [1., 0.], 0., f64::NAN), 1. + last);
    assert_eq!([1., 0.].map(|alpha| gemm(alpha, [0., 0.], 0.1, 1. + last)), [0.1 * (1. + last); 2]);
    assert_eq!(gemm(1., [least, least], 0., f64::NAN), 3. * least);
    assert_eq!(gemm(1e-300, [1e300, 0.], 0., f64::NAN), 1e-300 * 1e300);
    assert_eq!(gemm(0., [f64::NAN; 2], 1e-300, 2.), 2e-300);
}

/// In 16 bits, the large first term would swallow the rest, and rounding before beta the last.
fn sums_are_kept_in_f32_and_rounded_once(device: &LabDevice) {
    let k = 1025;
    let (mut a, b) = (vec![1. / 1024.; k], vec![1.; k]);
    a[0] = 4096.;
    for rig in every_kernel(device) {
        assert_eq!(rig.gemm([1, 1, k], (1., -1.), [&a, &b, &[4096.]]), [1.], "{rig:?}");
    }
}

/// But only the result: the sum may pass through any value.
fn a_result_past_the_range_of_f16_is_infinite(device: &LabDevice) {
    let (a, b) = ([256., 256., -256., -256.], [256.; 2]);
    for rig in kernels_for(device, Dtype::F16) {
        let with = |alpha| rig.gemm([2, 1, 2], (alpha, 0.), [&a, &b, &[NAN; 2]]);
        assert_eq!(
            [with(1.), with(0.25)],
            [[f32::INFINITY, -f32::INFINITY], [32768., -32768.]],
            "{rig:?}"
        );
    }
}

/// The zeros that pad a ragged tile must never meet an infinity.
fn infinities_stay_infinite(device: &LabDevice) {
    for rig in every_kernel(device) {
        for side in [32, 33] {
            let all = vec![f32::INFINITY; side * side];
            assert!(rig.product([side; 3], &all, &all) == all, "{rig:?}");
        }
    }
}

fn a_nan_spoils_only_its_own_row(device: &LabDevice) {
    let side = 130;
    let (mut a, b) = (vec![1.0; side * side], vec![1.0; side * side]);
    a[7 * side] = NAN;
    for rig in every_kernel(device) {
        for (row, values) in rig.product([side; 3], &a, &b).chunks(side).enumerate() {
            let is_right = |value: &f32| if row == 7 { value.is_nan() } else { *value == 130.0 };
            assert!(values.iter().all(is_right), "{rig:?}, row {row}");
        }
    }
}

fn subnormals_are_not_flushed(device: &LabDevice) {
    for rig in every_kernel(device) {
        let least = match rig.dtype {
            Dtype::F32 if rig.is_tf32() => f32::from_bits(1 << 13),
            Dtype::F32 => f32::from_bits(1),
            Dtype::F16 => 1. / (1 << 24) as f32,
            Dtype::Bf16 => f32::from_bits(1 << 16),
            _ => continue,
        };
        let product = rig.product([2, 2, 3], &[least; 6], &[2.; 6]);
        assert_eq!(product, [6. * least; 4], "{rig:?}");
    }
}

/// The emulator finds such a race in one run, where a GPU may need a thousand.
fn a_reused_stage_never_races(device: &LabDevice) {
    let ([m, n, k], runs) =
        if device.is_emulator() { ([16, 264, 384], 1) } else { ([16, 2112, 6144], 1000) };
    let integers = |len: usize| -> Vec<f32> {
        (0..len)
            .map(|i| ((i * 2_654_435_761) >> 16) as u16 % 5)
            .map(|x| f32::from(x) - 2.)
            .collect()
    };
    let (a, b) = (integers(m * k), integers(n * k));
    let dot = |i: usize| a[i / n * k..][..k].iter().zip(&b[i % n * k..]).map(|(a, b)| a * b).sum();
    let want: Vec<f32> = (0..m * n).map(dot).collect();

    let unwritten = vec![NAN; m * n];
    for rig in every_kernel(device) {
        let [a, b, mut c] = [&a, &b, &unwritten].map(|x| rig.holding(x));
        let (a, b) = (a.view(dense(m, k)).unwrap(), b.view(dense(n, k).transposed()).unwrap());
        let want: Vec<_> = want.iter().map(|&exact| rig.dtype.round(exact)).collect();
        for run in 0..runs {
            c.write(0, &unwritten).unwrap();
            rig.engine.gemm(1.0, a, b, 0.0, c.view_mut(dense(m, n)).unwrap(), None).unwrap();
            assert!(c.to_vec().unwrap() == want, "{rig:?}, run {run}");
        }
    }
}
