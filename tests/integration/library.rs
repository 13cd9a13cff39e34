//! The library as a program uses it: views, errors, workspaces, streams and graphs.

use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use gemm_ladder::{Error, Ladder, MatMut, MatRef, Workspace};

use crate::Needs;
use crate::support::{download, every_kernel, pointer, product, refused, upload};

crate::tests! {
    Needs::Nothing => [a_missing_gpu_is_an_error, raw_views_are_checked],
    Needs::Gpu => [
        transposed_views_and_submatrices,
        a_refused_call_leaves_the_output_alone,
        a_graph_outlives_its_handle_and_other_graphs,
        a_call_waits_for_another_streams_writes,
        one_handle_serves_several_threads,
    ],
    Needs::Hopper => [the_callers_workspace_may_be_dirty_and_misaligned],
}

/// More tiles than an H100 has SMs, so that the top rung packs, cuts tiles and uses its scratch.
const LARGE: [usize; 3] = [2304, 2304, 512];

fn a_missing_gpu_is_an_error() {
    assert!(matches!(Ladder::open(usize::MAX), Err(Error::NoDevice { .. })));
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

fn transposed_views_and_submatrices() {
    for ladder in every_kernel() {
        let (a, ones) = (upload(&ladder, &[1., 2., 3., 4., 5., 6.]), upload(&ladder, &[1.; 9]));
        let mut c = upload(&ladder, &[-1.; 12]);
        let a = MatRef::strided(&a, 3, 2, 1, 3).unwrap();
        let b = MatRef::row_major(&ones, 3, 3).unwrap().submatrix(1.., 1..).unwrap();
        let inside = MatMut::row_major(&mut c, 3, 4).unwrap().submatrix(.., 1..3).unwrap();
        ladder.gemm(1.0, a, b, 0.0, inside).unwrap();
        assert_eq!(
            download(&c),
            [-1., 5., 5., -1., -1., 7., 7., -1., -1., 9., 9., -1.],
            "{ladder:?}"
        );
    }
}

fn a_refused_call_leaves_the_output_alone() {
    let ladder = Ladder::open(0).unwrap();
    let (ones, mut c_buf) = (upload(&ladder, &[1.; 16]), upload(&ladder, &[7.; 16]));
    let elsewhere = upload(&Ladder::open(0).unwrap(), &[1.; 16]);
    let square = MatRef::row_major(&ones, 4, 4).unwrap();
    // SAFETY: the view lies within `c_buf`, and the one call that takes it is refused.
    let alias = unsafe { MatRef::from_raw(pointer(&c_buf), 4, 4, 4, 1) }.unwrap();

    assert_eq!(refused(MatRef::row_major(&ones, 4, 5)), "buffer");
    assert!(matches!(ladder.rung("fastest"), Err(Error::UnknownRung { .. })));
    let mut c = MatMut::row_major(&mut c_buf, 4, 4).unwrap();
    let mut call = |a, b| refused(ladder.gemm(1.0, a, b, 0.0, c.reborrow()));
    assert_eq!(call(square, square.submatrix(..3, ..).unwrap()), "b");
    assert_eq!(call(square.submatrix(..3, ..).unwrap(), square), "c");
    assert_eq!(call(square, alias), "c");
    assert_eq!(call(MatRef::row_major(&elsewhere, 4, 4).unwrap(), square), "a");
    assert_eq!(download(&c_buf), [7.; 16]);
}

fn a_graph_outlives_its_handle_and_other_graphs() {
    let [m, n, k] = LARGE;
    let other = Ladder::open(0).unwrap();
    let stream = other.stream();
    let (ones, mut c_buf) = (upload(&other, &vec![1.; m * k]), upload(&other, &vec![0.; m * n]));
    let mut capture = || {
        let ladder = Ladder::new(stream.clone()).unwrap();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let a = MatRef::row_major(&ones, m, k).unwrap();
        ladder.gemm(1.0, a, a.t(), 1.0, MatMut::row_major(&mut c_buf, m, n).unwrap()).unwrap();
        stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap()
    };
    let graph = capture();
    drop(capture());

    let twos = vec![2.; m * 2 * k];
    assert!(product(&other, [m, n, 2 * k], &twos, &twos) == vec![8. * k as f32; m * n]);
    graph.launch().unwrap();
    graph.launch().unwrap();
    assert!(download(&c_buf) == vec![2. * k as f32; m * n]);
}

fn a_call_waits_for_another_streams_writes() {
    let side = 1024;
    let slow = Ladder::open(0).unwrap().rung("naive").unwrap();
    let fast = Ladder::new(slow.stream().context().new_stream().unwrap()).unwrap();
    // Loading a kernel may wait for the whole card, which would hide a missing wait.
    let all_ones = vec![1.; side * side];
    product(&fast, [side; 3], &all_ones, &all_ones);

    let [ones, mut first, mut second] =
        [1., 0., 0.].map(|value| upload(&slow, &vec![value; side * side]));
    let ones = MatRef::row_major(&ones, side, side).unwrap();
    slow.gemm(1.0, ones, ones, 0.0, MatMut::row_major(&mut first, side, side).unwrap()).unwrap();
    let first = MatRef::row_major(&first, side, side).unwrap();
    fast.gemm(1.0, first, ones, 0.0, MatMut::row_major(&mut second, side, side).unwrap()).unwrap();
    assert!(download(&second) == vec![(side * side) as f32; side * side]);
}

fn one_handle_serves_several_threads() {
    let (ladder, [m, n, k]) = (&Ladder::open(0).unwrap(), LARGE);
    std::thread::scope(|scope| {
        for value in [1.0, 2.0, 3.0, 4.0] {
            scope.spawn(move || {
                let got = product(ladder, LARGE, &vec![value; m * k], &vec![1.; k * n]);
                assert!(got == vec![value * k as f32; m * n]);
            });
        }
    });
}

fn the_callers_workspace_may_be_dirty_and_misaligned() {
    let (ladder, [m, n, k]) = (Ladder::open(0).unwrap().rung("stream-k").unwrap(), LARGE);
    let (ones, mut c_buf) = (upload(&ladder, &vec![1.; m * k]), upload(&ladder, &vec![0.; m * n]));
    let a = MatRef::row_major(&ones, m, k).unwrap();
    let mut c = MatMut::row_major(&mut c_buf, m, n).unwrap();
    let bytes = ladder.workspace_bytes(a, a.t(), &c).unwrap();
    assert_eq!(ladder.rung("cp-async").unwrap().workspace_bytes(a, a.t(), &c).unwrap(), 0);

    let mut scratch = ladder.stream().clone_htod(&vec![0xffu8; 1 + bytes + 256]).unwrap();
    let mut call = |bytes| {
        let mut part = scratch.slice_mut(1..1 + bytes);
        ladder.gemm_with(1.0, a, a.t(), 1.0, c.reborrow(), Workspace::new(&mut part))
    };
    assert_eq!(refused(call(bytes - 1)), "workspace");
    call(bytes).unwrap();
    call(bytes).unwrap();
    assert!(download(&c_buf) == vec![2. * k as f32; m * n]);
    let after = ladder.stream().clone_dtoh(&scratch).unwrap();
    assert!(after[..1].iter().chain(&after[1 + bytes..]).all(|&byte| byte == 0xff));
}
