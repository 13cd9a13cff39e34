//! A bad call is refused by its argument's name before any launch, with the output untouched.

use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{DeviceArray, DeviceId, Kernel, LabDevice};
use gemm_ladder::{MatRef, Workspace};

use crate::support::{AsF32, assert_says, dense, every_kernel, kernels_for, raw_mut, refused};

crate::tests! {
    Nothing => [raw_views_are_checked],
    Gpu => [
        shapes_that_do_not_fit,
        a_type_that_the_rung_does_not_take,
        an_output_that_overlaps_an_input,
        an_output_with_too_many_tiles,
        a_workspace_that_is_short_or_overlaps,
        memory_of_the_other_backend,
    ],
}

fn raw_views_are_checked() {
    // SAFETY: no call is made with these views.
    let view = |address: usize, rows, cols, down, right| unsafe {
        MatRef::<f32>::from_raw(address as _, rows, cols, down, right)
    };
    assert_eq!(refused(view(0, 2, 2, 2, 1)), "pointer");
    assert_eq!(refused(view(258, 2, 2, 2, 1)), "pointer");
    assert_eq!(refused(view(256, 3, 2, usize::MAX, 1)), "pointer");
    assert_eq!(refused(view(256, 1 << 31, 1, 1, 1)), "rows");
    assert_eq!(refused(view(256, 2, 5, 4, 1)), "row_stride");
    assert_eq!(refused(view(256, 2, 2, 4, 2)), "col_stride");
    assert!(view(0, 0, 5, 0, 0).is_ok());

    let whole = view(256, 4, 6, 6, 1).unwrap();
    let part = whole.t().submatrix(1..=3, 2..).unwrap();
    assert_eq!((part.rows(), part.cols()), (3, 2));
    assert_eq!(refused(whole.submatrix(..5, ..)), "rows");
    assert_eq!(refused(whole.submatrix(.., ..=usize::MAX)), "cols");
}

fn shapes_that_do_not_fit(device: &LabDevice) {
    for rig in every_kernel(device) {
        let [ones, mut c] = [1., 7.].map(|value| rig.holding(&[value; 16]));
        assert_eq!(refused(ones.view(dense(4, 5)).map(drop)), "buffer");
        let [square, short] = [4, 3].map(|rows| ones.view(dense(rows, 4)).unwrap());
        // Also where alpha leaves nothing to multiply.
        for alpha in [1.0, 0.0] {
            let mut call = |a, b| rig.engine.gemm(alpha, a, b, 0., c.view_mut(dense(4, 4))?, None);
            assert_eq!([refused(call(square, short)), refused(call(short, square))], ["b", "c"]);
        }
        assert_eq!(c.to_vec().unwrap(), [7.; 16]);
    }
}

fn a_type_that_the_rung_does_not_take(device: &LabDevice) {
    for rig in every_kernel(device).iter().filter(|rig| rig.kernel.rung().is_some()) {
        let other = if rig.dtype.is_half() { Dtype::F32 } else { Dtype::Bf16 };
        let [a, mut c] =
            [1., 7.].map(|value| DeviceArray::holding(device, other, &[value]).unwrap());
        let a = a.view(dense(1, 1)).unwrap();
        let call = rig.engine.gemm(1., a, a, 0., c.view_mut(dense(1, 1)).unwrap(), None);
        assert_eq!((refused(call), c.to_vec().unwrap()), ("a", vec![7.]), "{rig:?}");
    }
}

fn an_output_that_overlaps_an_input(device: &LabDevice) {
    for rig in every_kernel(device) {
        let buffer = rig.holding(&[7.; 64]);
        // All three as one, then C's first element as the last of A, and its last as the first of
        // B.
        for [a, b, c] in [[0, 0, 0], [0, 48, 15], [0, 48, 33]] {
            let input = |offset| buffer.view(dense(4, 4).at(offset)).unwrap();
            // SAFETY: the view lies within the buffer, and the call is refused.
            let c = unsafe { raw_mut(&buffer, c, [4, 4, 4, 1], (1, 0)) };
            assert_eq!(
                refused(rig.engine.gemm(1.0, input(a), input(b), 0.0, c, None)),
                "c",
                "{rig:?}"
            );
        }
        assert_eq!(buffer.to_vec().unwrap(), [7.; 64]);
    }
}

/// With a k of 0 it is the scaling kernel's limit, and with 1 each kernel's own.
fn an_output_with_too_many_tiles(device: &LabDevice) {
    const SIDE: usize = 1 << 26;
    for dtype in Dtype::REAL {
        // C starts at its last element, and so runs into neither input.
        let mut all = DeviceArray::zeros(device, dtype, SIDE + 1).unwrap();
        all.write(SIDE, &[7.]).unwrap();
        for (rig, k) in kernels_for(device, dtype).iter().flat_map(|rig| [(rig, 0), (rig, 1)]) {
            let (a, b) = (all.view(dense(SIDE, k)).unwrap(), all.view(dense(k, SIDE)).unwrap());
            // SAFETY: the call is refused, so nothing is accessed through the view.
            let c = unsafe { raw_mut(&all, SIDE, [SIDE, SIDE, SIDE, 1], (1, 0)) };
            let refusal = rig.engine.gemm(1.0, a, b, 0.0, c, None).unwrap_err().to_string();
            assert_says(&refusal, &["`c`", "has more than 1073741824 tiles"]);
        }
        let mut first = [0.];
        all.read(SIDE, &mut first).unwrap();
        assert_eq!(first, [7.]);
    }
}

fn a_workspace_that_is_short_or_overlaps(device: &LabDevice) {
    const LEN: usize = 32768;
    for rig in every_kernel(device) {
        let [ones, mut c, spare] = [1., 7., 0.].map(|x| rig.holding(&[x; LEN]));
        let (a, overlapping) = (ones.view(dense(4, 4)).unwrap(), [ones.address(), c.address()]);
        let bytes = rig.engine.workspace_bytes(a, a, c.view(dense(4, 4)).unwrap()).unwrap();
        let Kernel::Rung(rung) = rig.kernel else { continue };
        let reads_in_place = rung.is_portable() && rung.takes::<f32>();
        assert!(!rig.is_rung() || (bytes == 0) == reads_in_place, "{rig:?}");
        if bytes == 0 {
            continue;
        }
        assert!(bytes <= LEN);
        // A rung has no smaller plan for one tile, but a tile kernel may.
        let short = rig.is_rung().then_some((spare.address(), bytes - 1));
        for (address, bytes) in overlapping.map(|at| (at, bytes)).into_iter().chain(short) {
            // SAFETY: the bytes lie within a buffer, and the call is refused.
            let workspace = unsafe { Workspace::from_raw(address as *mut u8, bytes) }.ok();
            let call = rig.engine.gemm(1.0, a, a, 0.0, c.view_mut(dense(4, 4)).unwrap(), workspace);
            assert_eq!(refused(call), "workspace", "{rig:?}");
        }
        assert!(c.to_vec().unwrap() == [7.; LEN]);
    }
}

fn memory_of_the_other_backend() {
    let devices =
        [DeviceId::Gpu(0), DeviceId::Emulator].map(|choice| LabDevice::open(choice).unwrap());
    for (home, other) in [(&devices[0], &devices[1]), (&devices[1], &devices[0])] {
        let [a, mut c] =
            [other, home].map(|device| DeviceArray::holding(device, Dtype::F32, &[7.]).unwrap());
        let (a, engine) = (a.view(dense(1, 1)).unwrap(), home.engine(Kernel::AUTO).unwrap());
        assert_eq!(refused(engine.gemm(1., a, a, 0., c.view_mut(dense(1, 1)).unwrap(), None)), "a");
        assert_eq!(c.to_vec().unwrap(), [7.]);
    }
}
