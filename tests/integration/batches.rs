//! Batches with known answers, and bad ones, on every kernel.

use gemm_ladder::Workspace;
use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{Extent, Kernel, LabDevice};

use crate::support::{AsF32, Rig, dense, every_kernel, kernels_for, raw_mut, refused, trial};

crate::tests! {
    Gpu => [
        a_stride_of_zero_and_a_single_matrix_broadcast,
        the_matrices_of_an_input_may_overlap,
        heads_side_by_side_keep_to_their_own_columns,
        quick_returns_cover_the_whole_batch,
        a_bad_batch_leaves_the_output_untouched,
        the_automatic_choice_takes_more_products_than_a_rung,
    ],
}

const NAN: f32 = f32::NAN;

/// Dense matrices, `stride` apart.
fn stack(count: usize, [rows, cols]: [usize; 2], stride: usize) -> Extent {
    dense(rows, cols).batched(count, stride).unwrap()
}

/// All of C's buffer after the call.
fn gemm(rig: &Rig, (alpha, beta): (f64, f64), matrices: [(&[f32], Extent); 3]) -> Vec<f32> {
    let [(a, of_a), (b, of_b), (mut c, of_c)] =
        matrices.map(|(values, of)| (rig.holding(values), of));
    let (a, b) = (a.view(of_a).unwrap(), b.view(of_b).unwrap());
    rig.engine.gemm(alpha, a, b, beta, c.view_mut(of_c).unwrap(), None).unwrap();
    c.to_vec().unwrap()
}

fn a_stride_of_zero_and_a_single_matrix_broadcast(device: &LabDevice) {
    let count = if device.is_emulator() { 4 } else { 32 };
    let each = |value: fn(f32) -> f32| -> Vec<_> {
        (0..count * 1024).map(|i| value((i / 1024 + 1) as f32)).collect()
    };
    let (b, c, all) = (each(|x| x), each(|_| NAN), stack(count, [32, 32], 1024));
    for rig in every_kernel(device) {
        for of_a in [stack(count, [32, 32], 0), dense(32, 32)] {
            let product = gemm(&rig, (1., 0.), [(&[1.; 1024], of_a), (&b, all), (&c, all)]);
            assert!(product == each(|x| 32. * x), "{rig:?}, {of_a:?}");
        }
    }
}

/// A window that slides over a signal.
fn the_matrices_of_an_input_may_overlap(device: &LabDevice) {
    let signal = [1., 2., 3., 5., 8., 13.];
    for rig in every_kernel(device) {
        let (a, b) = ((&signal[..], stack(3, [2, 2], 1)), (&[1., -2.][..], dense(2, 1)));
        let product = gemm(&rig, (1., 0.), [a, b, (&[NAN; 6], stack(3, [2, 1], 2))]);
        assert_eq!(product, [-3., -7., -4., -11., -7., -18.], "{rig:?}");
    }
}

fn heads_side_by_side_keep_to_their_own_columns(device: &LabDevice) {
    let strides = "batch=3,stride=interleaved:interleaved:interleaved,data=integers";
    for dtype in Dtype::REAL {
        for form in ["40x24x16,NT", "9x7x5,TN,beta=2,pad=0:1:2,c=col"] {
            let trial = &mut trial(device, &format!("{form},{strides},dtype={dtype}"));
            for rig in kernels_for(device, dtype) {
                let error = trial.check(&rig.engine).unwrap_or_else(|why| panic!("{why}"));
                assert_eq!(error, 0.0, "{rig:?}");
            }
        }
    }
}

fn quick_returns_cover_the_whole_batch(device: &LabDevice) {
    for rig in every_kernel(device) {
        let with = |alpha, count, k| {
            let [a, b] = [dense(1, k), dense(k, 2)].map(|of| (&[NAN; 2][..], of));
            gemm(&rig, (alpha, 10.), [a, b, (&[1., 2., 3., 4., 5.], stack(count, [1, 2], 3))])
        };
        assert_eq!([with(0., 2, 1), with(1., 2, 0)], [[10., 20., 3., 40., 50.]; 2], "{rig:?}");
        assert_eq!(with(1., 0, 1), [1., 2., 3., 4., 5.], "{rig:?}");
    }
}

fn a_bad_batch_leaves_the_output_untouched(device: &LabDevice) {
    let squares = |count, stride| stack(count, [4, 4], stride);
    for rig in every_kernel(device) {
        let [ones, mut c] = [1., 7.].map(|value| rig.holding(&[value; 64]));
        assert_eq!(refused(ones.view(squares(4, 17)).map(drop)), "buffer");
        for ([of_a, of_b, of_c], argument) in [
            ([squares(2, 16), squares(3, 16), squares(3, 16)], "a"),
            ([squares(1, 0), squares(3, 0), squares(1, 0)], "b"),
            ([squares(3, 16), squares(3, 16), squares(3, 15)], "c"),
            ([squares(3, 16), squares(3, 16), squares(3, 0)], "c"),
        ] {
            let (a, b) = (ones.view(of_a).unwrap(), ones.view(of_b).unwrap());
            let call = rig.engine.gemm(1., a, b, 0., c.view_mut(of_c).unwrap(), None);
            assert_eq!(refused(call), argument, "{rig:?}");
        }
        assert_eq!(c.to_vec().unwrap(), [7.; 64]);

        // Only the last matrix of A meets C.
        let (a, b) = (c.view(squares(2, 40)).unwrap(), ones.view(dense(4, 4)).unwrap());
        // SAFETY: the batch lies within the buffer, and the call is refused.
        let within = unsafe { raw_mut(&c, 16, [4, 4, 4, 1], (2, 16)) };
        assert_eq!(refused(rig.engine.gemm(1., a, b, 0., within, None)), "c", "{rig:?}");
        assert_eq!(c.to_vec().unwrap(), [7.; 64]);
    }

    // Only the last matrix of C meets the workspace.
    let rig = Rig { dtype: Dtype::F16, ..Rig::new(device, "mma".parse().unwrap()) };
    let [ones, mut c] = [1., 7.].map(|value| rig.holding(&[value; 4096]));
    let (a, of_c) = (ones.view(dense(4, 4)).unwrap(), squares(2, 4080));
    // SAFETY: the bytes lie within the buffer, and the call is refused.
    let workspace = unsafe { Workspace::from_raw((c.address() + 8192 - 400) as *mut u8, 400) };
    let call = rig.engine.gemm(1., a, a, 0., c.view_mut(of_c).unwrap(), workspace.ok());
    assert!(call.unwrap_err().to_string().contains("`workspace`: it overlaps"));
    assert!(c.to_vec().unwrap() == [7.; 4096]);
}

fn the_automatic_choice_takes_more_products_than_a_rung(device: &LabDevice) {
    let trial = &mut trial(device, "2x3x4,batch=65537,stride=dense:broadcast:+1,data=integers");
    let naive = device.engine("naive".parse().unwrap()).unwrap();
    assert!(trial.check(&naive).unwrap_err().to_string().contains("at most 65536"));
    // So many blocks take the emulator too long.
    if !device.is_emulator() {
        assert_eq!(trial.check(&device.engine(Kernel::AUTO).unwrap()).unwrap(), 0.0);
    }
}
