//! The library as a program on a GPU uses it: cudarc's buffers, streams, threads and graphs.

use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::*;
use gemm_ladder::cudarc::driver::{CudaGraph, CudaSlice, DeviceRepr};
use gemm_ladder::half::{bf16, f16};
use gemm_ladder::{Element, Error, Ladder, MatMut, MatRef, Precision, ProductOf, Workspace};

use crate::support::refused;

crate::tests! {
    Nothing => [a_missing_gpu_is_an_error],
    Gpu => [
        transposed_views_and_submatrices,
        half_types_go_into_their_own_or_into_f32,
        a_batch_of_f64_views_replays_from_a_graph,
        a_half_graph_packs_again_and_outlives_its_workspace,
        another_contexts_buffer_and_an_unknown_rung_are_refused,
        every_kernel_replays_from_a_graph_on_new_data,
        a_graph_outlives_its_handle_and_other_graphs,
        a_call_waits_for_another_streams_writes,
        one_handle_serves_several_threads,
        each_thread_may_have_its_own_handle,
        one_handle_serves_each_threads_own_stream,
        a_used_handle_may_be_dropped_during_a_capture,
    ],
    Hopper => [
        the_callers_workspace_may_be_dirty_and_misaligned,
        a_precision_is_taken_only_by_name,
        one_graph_of_a_split_product_takes_the_path_that_its_data_needs,
    ],
    Request => [a_handle_recovers_from_running_out_of_memory, a_dropped_handle_gives_its_workspace_back],
}

/// More tiles than an H100 has SMs, so that the top rung packs, cuts tiles and uses its scratch.
const LARGE: [usize; 3] = [2304, 2304, 512];

/// A handle for each rung that the card runs and for the library's own choice, all on one stream.
fn every_kernel<T: Element>(auto: &Ladder) -> Vec<Ladder> {
    let by_name =
        gemm_ladder::rungs().filter(|rung| rung.takes::<T>()).filter_map(|rung| {
            match auto.rung(rung.name()) {
                Err(Error::Unsupported { .. }) if !rung.is_portable() => None,
                ladder => Some(ladder.unwrap()),
            }
        });
    by_name.chain([auto.clone()]).collect()
}

fn upload(ladder: &Ladder, values: &[f32]) -> CudaSlice<f32> {
    ladder.stream().clone_htod(values).unwrap()
}

pub fn download<T: DeviceRepr>(buffer: &CudaSlice<T>) -> Vec<T> {
    let values = buffer.stream().clone_dtoh(buffer).unwrap();
    buffer.stream().synchronize().unwrap();
    values
}

/// Multiplies a matrix full of `value` by one of ones, into an output that starts as NaN.
#[track_caller]
fn assert_multiplies(ladder: &Ladder, [m, n, k]: [usize; 3], value: f32) {
    let [a, b, mut c] = [(value, m * k), (1., k * n), (f32::NAN, m * n)]
        .map(|(x, len)| upload(ladder, &vec![x; len]));
    let (a, b) = (MatRef::row_major(&a, m, k).unwrap(), MatRef::row_major(&b, k, n).unwrap());
    ladder.gemm(1.0, a, b, 0.0, MatMut::row_major(&mut c, m, n).unwrap()).unwrap();
    assert!(download(&c) == vec![value * k as f32; m * n], "{ladder:?}");
}

/// A graph that adds `A * A.T` to C.
fn capture<T: Element<Scalar = f32>>(
    ladder: &Ladder,
    a: &CudaSlice<T>,
    c: &mut CudaSlice<impl ProductOf<T>>,
) -> CudaGraph {
    let side = c.len().isqrt();
    let a = MatRef::row_major(a, side, a.len() / side).unwrap();
    ladder.stream().begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    ladder.gemm(1.0, a, a.t(), 1.0, MatMut::row_major(c, side, side).unwrap()).unwrap();
    ladder.stream().end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap()
}

fn a_missing_gpu_is_an_error() {
    assert!(matches!(Ladder::open(usize::MAX), Err(Error::NoDevice { .. })));
}

fn transposed_views_and_submatrices() {
    for ladder in every_kernel::<f32>(&Ladder::open(0).unwrap()) {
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

fn half_types_go_into_their_own_or_into_f32() {
    fn check<T, C>(input: fn(f32) -> T, output: fn(f32) -> C)
    where
        T: Element<Scalar = f32> + DeviceRepr,
        C: ProductOf<T> + DeviceRepr + PartialEq + std::fmt::Debug,
    {
        for ladder in every_kernel::<T>(&Ladder::open(0).unwrap()) {
            let a = ladder.stream().clone_htod(&[1., 2., 3., 4., 5., 60.].map(input)).unwrap();
            let mut c = ladder.stream().clone_htod(&[output(1.); 4]).unwrap();
            let a = MatRef::row_major(&a, 2, 3).unwrap();
            ladder.gemm(0.5, a, a.t(), 2.0, MatMut::row_major(&mut c, 2, 2).unwrap()).unwrap();
            assert_eq!(download(&c), [9., 99., 99., 1822.5].map(output), "{ladder:?}");
        }
    }
    check(f16::from_f32, f16::from_f32);
    check(bf16::from_f32, bf16::from_f32);
    check(f16::from_f32, |x| x);
    check(bf16::from_f32, |x| x);
}

/// Two heads of 2x2 lie side by side, and each gives its own product with its transpose.
fn a_batch_of_f64_views_replays_from_a_graph() {
    let (ladder, fine) = (Ladder::open(0).unwrap(), 1. + f64::EPSILON);
    let tokens = ladder.stream().clone_htod(&[1f64, 2., 5., 6., 3., 4., 7., 8.]).unwrap();
    let mut scores = ladder.stream().clone_htod(&[f64::NAN; 8]).unwrap();
    let first = MatRef::row_major(&tokens, 2, 4).unwrap().submatrix(.., ..2).unwrap();
    assert_eq!(refused(first.batched(3, 2)), "buffer");
    assert_eq!(refused(first.batched(1 << 31, 0)), "count");
    let heads = first.batched(2, 2).unwrap();
    assert_eq!([first.batch(), heads.t().batch()], [1, 2]);

    let c = MatMut::col_major(&mut scores, 2, 2).unwrap().batched(2, 4).unwrap();
    ladder.stream().begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    ladder.gemm(fine, heads, heads.t(), 0.0, c).unwrap();
    let graph = ladder.stream().end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
    graph.launch().unwrap();
    assert_eq!(download(&scores), [5., 11., 11., 25., 61., 83., 83., 113.].map(|sum| fine * sum));
}

/// With the odd k, both operands are packed.
fn a_half_graph_packs_again_and_outlives_its_workspace() {
    let side = 640;
    for k in [32768, 32767] {
        for ladder in every_kernel::<bf16>(&Ladder::open(0).unwrap()) {
            let full =
                |value, len| ladder.stream().clone_htod(&vec![bf16::from_f32(value); len]).unwrap();
            let (mut a, mut c) = (full(0., side * k), upload(&ladder, &vec![0.; side * side]));
            let graph = capture(&ladder, &a, &mut c);
            drop(capture(&ladder, &a, &mut c));

            let (larger, mut other) = (full(2., 2 * side * k), full(0., 4 * side * side));
            let larger = MatRef::row_major(&larger, 2 * side, k).unwrap();
            let other = MatMut::row_major(&mut other, 2 * side, 2 * side).unwrap();
            ladder.gemm(1.0, larger, larger.t(), 0.0, other).unwrap();

            ladder.stream().memcpy_dtod(&full(1., side * k), &mut a).unwrap();
            graph.launch().unwrap();
            assert!(download(&c) == vec![k as f32; side * side], "{ladder:?}");
        }
    }
}

fn another_contexts_buffer_and_an_unknown_rung_are_refused() {
    let ladder = Ladder::open(0).unwrap();
    assert!(matches!(ladder.rung("fastest"), Err(Error::UnknownRung { .. })));
    let (elsewhere, mut c) =
        (upload(&Ladder::open(0).unwrap(), &[1.; 16]), upload(&ladder, &[7.; 16]));
    let a = MatRef::row_major(&elsewhere, 4, 4).unwrap();
    assert_eq!(refused(ladder.gemm(1.0, a, a, 0.0, MatMut::row_major(&mut c, 4, 4).unwrap())), "a");
    assert_eq!(download(&c), [7.; 16]);
}

/// A replay must pack again and clear its flags again.
fn every_kernel_replays_from_a_graph_on_new_data() {
    let [m, n, k] = LARGE;
    for ladder in every_kernel::<f32>(&Ladder::open(0).unwrap()) {
        let (mut a, mut c) = (upload(&ladder, &vec![0.; m * k]), upload(&ladder, &vec![5.; m * n]));
        let graph = capture(&ladder, &a, &mut c);
        let mut want = 5.;
        for value in [1., 2., 3.] {
            assert!(download(&c) == vec![want; m * n], "{ladder:?}");
            ladder.stream().memcpy_htod(&vec![value; m * k], &mut a).unwrap();
            graph.launch().unwrap();
            want += value * value * k as f32;
        }
        assert!(download(&c) == vec![want; m * n], "{ladder:?}");
    }
}

fn a_graph_outlives_its_handle_and_other_graphs() {
    let other = Ladder::open(0).unwrap();
    for [m, n, k] in [LARGE, [640, 640, 32768]] {
        let (ones, mut c) = (upload(&other, &vec![1.; m * k]), upload(&other, &vec![0.; m * n]));
        let mut on_a_new_handle = || {
            let auto = Ladder::new(other.stream().clone()).unwrap();
            // The top rung that the card runs has the most use for a workspace.
            capture(&every_kernel::<f32>(&auto).into_iter().nth_back(1).unwrap(), &ones, &mut c)
        };
        let graph = on_a_new_handle();
        drop(on_a_new_handle());

        every_kernel::<f32>(&other)
            .iter()
            .rev()
            .take(2)
            .for_each(|ladder| assert_multiplies(ladder, [m, n, 2 * k], 2.));
        graph.launch().unwrap();
        graph.launch().unwrap();
        assert!(download(&c) == vec![2. * k as f32; m * n]);
    }
}

fn a_call_waits_for_another_streams_writes() {
    let side = 1024;
    let slow = Ladder::open(0).unwrap().rung("naive").unwrap();
    let fast = Ladder::new(slow.stream().context().new_stream().unwrap()).unwrap();
    // Loading a kernel may wait for the whole card, which would hide a missing wait.
    assert_multiplies(&fast, [side; 3], 1.0);

    let [ones, mut first, mut second] =
        [1., 0., 0.].map(|value| upload(&slow, &vec![value; side * side]));
    let ones = MatRef::row_major(&ones, side, side).unwrap();
    slow.gemm(1.0, ones, ones, 0.0, MatMut::row_major(&mut first, side, side).unwrap()).unwrap();
    let first = MatRef::row_major(&first, side, side).unwrap();
    fast.gemm(1.0, first, ones, 0.0, MatMut::row_major(&mut second, side, side).unwrap()).unwrap();
    assert!(download(&second) == vec![(side * side) as f32; side * side]);
}

fn on_several_threads(work: impl Fn(f32) + Sync) {
    let work = &work;
    std::thread::scope(|scope| {
        for value in [1., 2., 3., 4., 5., 6.] {
            scope.spawn(move || work(value));
        }
    });
}

fn one_handle_serves_several_threads() {
    let ladder = Ladder::open(0).unwrap();
    on_several_threads(|value| assert_multiplies(&ladder, LARGE, value));
}

/// A long k, whose partial sums no other thread's call may overwrite.
const SLICED: [usize; 3] = [64, 64, 65536];

fn one_handle_serves_each_threads_own_stream() {
    let ladder = Ladder::new(Ladder::open(0).unwrap().stream().context().per_thread_stream());
    let ladder = ladder.unwrap();
    on_several_threads(|value| (0..20).for_each(|_| assert_multiplies(&ladder, SLICED, value)));
}

fn a_used_handle_may_be_dropped_during_a_capture() {
    let (ladder, [m, n, k]) = (Ladder::open(0).unwrap(), SLICED);
    assert_multiplies(&ladder, SLICED, 3.);
    let (ones, mut c) = (upload(&ladder, &vec![1.; m * k]), upload(&ladder, &vec![0.; m * n]));
    let (stream, a) = (ladder.stream().clone(), MatRef::row_major(&ones, m, k).unwrap());
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    ladder.gemm(1.0, a, a.t(), 0.0, MatMut::row_major(&mut c, m, n).unwrap()).unwrap();
    drop(ladder);
    stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap().launch().unwrap();
    assert!(download(&c) == vec![k as f32; m * n]);
}

/// Their streams run side by side, so blocks that wait for each other must share the card.
fn each_thread_may_have_its_own_handle() {
    on_several_threads(|value| {
        for ladder in every_kernel::<f32>(&Ladder::open(0).unwrap()) {
            (0..3).for_each(|_| assert_multiplies(&ladder, LARGE, value));
        }
    });
}

fn a_handle_recovers_from_running_out_of_memory() {
    let ladder = Ladder::open(0).unwrap().rung("stream-k").unwrap();
    // Packing both operands takes a workspace of 512 MiB.
    let (side, k) = (256, 1 << 18);
    let (ones, mut c_buf) =
        (upload(&ladder, &vec![1.; side * k]), upload(&ladder, &vec![7.; side * side]));
    let a = MatRef::row_major(&ones, side, k).unwrap();
    let call =
        |c: &mut CudaSlice<f32>| ladder.gemm(1., a, a.t(), 1., MatMut::row_major(c, side, side)?);

    // To the brim, since the driver can still take back what earlier tests' graphs have held.
    let stream = ladder.stream();
    let fill = |bytes| std::iter::from_fn(move || stream.alloc_zeros::<u8>(bytes).ok());
    let ballast: Vec<_> = fill(256 << 20).chain(fill(8 << 20)).collect();
    let outcome = call(&mut c_buf);
    assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
    assert!(download(&c_buf) == vec![7.; side * side]);

    drop(ballast);
    ladder.stream().synchronize().unwrap();
    call(&mut c_buf).unwrap();
    assert!(download(&c_buf) == vec![7. + k as f32; side * side]);
}

fn a_dropped_handle_gives_its_workspace_back() {
    let (ladder, side, k) = (Ladder::open(0).unwrap().rung("stream-k").unwrap(), 256, 1 << 18);
    let (ones, mut c) =
        (upload(&ladder, &vec![1.; side * k]), upload(&ladder, &vec![0.; side * side]));
    let (a, stream) = (MatRef::row_major(&ones, side, k).unwrap(), ladder.stream().clone());
    let mut call = || ladder.gemm(1., a, a.t(), 0., MatMut::row_major(&mut c, side, side)?);
    let free = || {
        stream.synchronize().unwrap();
        stream.context().mem_get_info().unwrap().0
    };
    call().unwrap();
    let before = free();
    call().unwrap();
    drop(ladder);
    assert!(free() >= before + (512 << 20));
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
    assert_eq!(refused(call(1000)), "workspace");
    call(bytes).unwrap();
    call(bytes).unwrap();
    assert!(download(&c_buf) == vec![2. * k as f32; m * n]);
    let after = ladder.stream().clone_dtoh(&scratch).unwrap();
    assert!(after[..1].iter().chain(&after[1 + bytes..]).all(|&byte| byte == 0xff));
}

/// 2049 is one bit too long for TF32.
fn a_precision_is_taken_only_by_name() {
    let auto = Ladder::open(0).unwrap();
    let [ieee, split, tf32] = [Precision::Ieee, Precision::Split, Precision::Tf32]
        .map(|precision| auto.precision(precision).unwrap());
    [&auto, &ieee, &split].into_iter().for_each(|ladder| assert_multiplies(ladder, LARGE, 2049.));
    let [m, _, k] = LARGE;
    let (a, mut c) = (upload(&auto, &vec![2049.; m * k]), upload(&auto, &vec![0.; m * m]));
    capture(&tf32, &a, &mut c).launch().unwrap();
    assert!(download(&c) == vec![2048. * 2048. * k as f32; m * m]);

    assert_eq!(refused(ieee.rung("split-fp16")), "precision");
    assert_eq!(refused(auto.rung("tf32").unwrap().precision(Precision::Split)), "precision");
    assert_multiplies(&split.rung("split-tf32").unwrap(), LARGE, 2049.);
}

/// Every other row of A has a one, and all have small elements, which alone meet the other rows'.
fn one_graph_of_a_split_product_takes_the_path_that_its_data_needs() {
    let (ladder, side, k) = (Ladder::open(0).unwrap().rung("split-fp16").unwrap(), 300, 64);
    let (mut a, mut c) =
        (upload(&ladder, &vec![0.; side * k]), upload(&ladder, &vec![0.; side * side]));
    let graph = capture(&ladder, &a, &mut c);
    // For FP16 parts, TF32 parts, those with patches, and FP16 parts again.
    let power = |exponent| 2f32.powi(exponent);
    for (large, small) in [(1., 0.5), (1., power(-40)), (power(63), power(-40)), (1., 0.25)] {
        let element =
            |i: usize| if i.is_multiple_of(k) { large * (i / k % 2) as f32 } else { small };
        ladder
            .stream()
            .memcpy_htod(&(0..side * k).map(element).collect::<Vec<_>>(), &mut a)
            .unwrap();
        ladder.stream().memset_zeros(&mut c).unwrap();
        graph.launch().unwrap();
        let both_large = |i: usize| (i / side % 2 * (i % 2)) as f32;
        let want = (0..side * side).map(|i| both_large(i) * large * large + 63. * small * small);
        assert!(download(&c).into_iter().eq(want), "{large} beside {small}");
    }
}
