//! Calls beside another thread's capture, and beside other contexts.

use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use gemm_ladder::cudarc::driver::{CudaContext, result};
use gemm_ladder::{Ladder, MatMut, MatRef, Op, Spread, VecMut, VecRef};

use crate::library::download;

crate::tests! {
    Gpu => [no_call_breaks_another_threads_capture, a_spread_product_ends_in_the_first_context],
}

/// Meanwhile a handle is made, loads its kernels, allocates, outgrows its workspace and is dropped.
fn no_call_breaks_another_threads_capture() {
    let ([capturing, other], side, k) =
        ([0; 2].map(|index| Ladder::open(index).unwrap()), 64, 1 << 16);
    let stream = other.stream();
    let [ones, mut c, mut y] =
        [side * k, side * side, side].map(|len| stream.clone_htod(&vec![1f32; len]).unwrap());
    let mut captured = capturing.stream().alloc_zeros::<f32>(4).unwrap();
    let twos = capturing.stream().clone_htod(&[2f32; 4]).unwrap();

    capturing.stream().begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let twos = MatRef::row_major(&twos, 2, 2).unwrap();
    capturing.gemm(1., twos, twos, 0., MatMut::row_major(&mut captured, 2, 2).unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            drop(Ladder::open(0).unwrap());
            let ladders = [0; 2].map(|_| Ladder::new(stream.clone()).unwrap());
            for k in [4096, k] {
                let (a, c) = (
                    MatRef::row_major(&ones, side, k).unwrap(),
                    MatMut::row_major(&mut c, side, side),
                );
                ladders[0].gemm(1., a, a.t(), 0., c.unwrap()).unwrap();
            }
            let mut host = vec![1.; side * side];
            let spread = Spread::scatter(&ladders, &host, side, side, 8).unwrap();
            let (x, y) = (VecRef::new(&ones, side).unwrap(), VecMut::new(&mut y, side).unwrap());
            spread.gemv(Op::Plain, 1., x, 0., y).unwrap();
            spread.gather(&mut host).unwrap();
        });
    });
    let graph = capturing.stream().end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
    graph.launch().unwrap();
    assert_eq!(download(&captured), [8.; 4]);
    assert!(download(&c) == vec![k as f32; side * side] && download(&y) == vec![side as f32; side]);
}

/// Two contexts of one card stand for two cards. Without events, nothing after the last launch changes
/// which is current.
fn a_spread_product_ends_in_the_first_context() {
    let n = 300;
    let ladders = [0; 2].map(|index| {
        let context = CudaContext::new_non_primary(index, 0).unwrap();
        // SAFETY: each context has one stream, and the library orders the work between the two.
        unsafe { context.disable_event_tracking() };
        Ladder::new(context.new_stream().unwrap()).unwrap()
    });
    let (a, first) =
        (Spread::scatter(&ladders, &vec![1f64; n * n], n, n, 16).unwrap(), ladders[0].stream());
    let (x, mut y) =
        (first.clone_htod(&vec![1.; n]).unwrap(), first.alloc_zeros::<f64>(n).unwrap());
    a.gemv(Op::Plain, 1., VecRef::new(&x, n).unwrap(), 0., VecMut::new(&mut y, n).unwrap())
        .unwrap();
    assert_eq!(result::ctx::get_current().unwrap(), Some(first.context().cu_ctx()));
    assert_eq!(download(&y), vec![n as f64; n]);
}
