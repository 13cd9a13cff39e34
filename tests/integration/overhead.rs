//! What a call costs the host.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use gemm_ladder::half::bf16;
use gemm_ladder::{Ladder, MatMut, MatRef};

use crate::support::ladder;

crate::tests! {
    Request => [a_repeated_call_costs_under_4_us_beyond_its_launches],
}

const IDLE: &str = ".version 7.0\n.target sm_80\n.address_size 64\n\
    .entry idle(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }";

/// The least of several rounds, each of calls that the stream can queue.
fn host_seconds(stream: &CudaStream, mut call: impl FnMut()) -> f64 {
    const CALLS: u32 = 100;
    let round = |_| {
        stream.synchronize().unwrap();
        let start = Instant::now();
        (0..CALLS).for_each(|_| call());
        start.elapsed() / CALLS
    };
    (0..30).map(round).min().unwrap().as_secs_f64()
}

/// Beside cudarc's own launches of an idle kernel on the same buffers. The workspace is the pool's.
fn beyond_its_launches(stream: &Arc<CudaStream>, [m, n, k]: [usize; 3]) -> f64 {
    let handle = Ladder::new(stream.clone()).unwrap();
    let module = stream.context().load_module(Ptx::from_src(IDLE)).unwrap();
    let idle = module.load_function("idle").unwrap();
    let [a, b, mut c] = [m * k, k * n, m * n].map(|len| stream.alloc_zeros::<bf16>(len).unwrap());
    let bare = host_seconds(stream, || {
        let config = LaunchConfig::for_num_elems(1);
        // SAFETY: the kernel takes three pointers, and uses none.
        unsafe { stream.launch_builder(&idle).arg(&a).arg(&b).arg(&mut c).launch(config) }.unwrap();
    });
    let (a, b) = (MatRef::row_major(&a, m, k).unwrap(), MatRef::row_major(&b, k, n).unwrap());
    let mut c = MatMut::row_major(&mut c, m, n).unwrap();
    let call = host_seconds(stream, || handle.gemm(1.0, a, b, 0.0, c.reborrow()).unwrap());

    let line = format!("explain --device emulator --dtype bf16 --shape {m}x{n}x{k} --json");
    let launches = ladder(&line).json()["launches"].as_array().unwrap().len();
    println!("{m}x{n}x{k}: {:.2} µs a call, {launches} x {:.2} µs bare", call * 1e6, bare * 1e6);
    call - launches as f64 * bare
}

/// From one launch to three. On a second stream, cudarc has every buffer wait for its events.
fn a_repeated_call_costs_under_4_us_beyond_its_launches() {
    let shapes = [[64; 3], [512; 3], [64, 64, 8192], [1001; 3], [255, 257, 20_001]];
    let context = CudaContext::new(0).unwrap();
    let alone = shapes.map(|shape| beyond_its_launches(&context.default_stream(), shape));
    let second = context.new_stream().unwrap();
    let tracked = shapes.map(|shape| beyond_its_launches(&second, shape));
    assert!(alone.iter().chain(&tracked).all(|&seconds| seconds < 4e-6));
}
