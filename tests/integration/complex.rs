//! Complex GEMM.

use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use gemm_ladder::lab::case::Dtype::{C32, C64, F32};
use gemm_ladder::lab::device::{DeviceArray, LabDevice, Request};
use gemm_ladder::{Activation, Complex, GemmOptions, Ladder, MatMut, MatRef, Precision, VecRef};

use crate::harness::Hopper;
use crate::library::download;
use crate::structure::{assert_right_in_panels, assert_same_bits, assert_suite_passes, rigs};
use crate::support::{AsF32, dense, refused};

crate::tests! {
    Gpu => [
        known_values_come_out_with_each_conjugate,
        what_has_no_meaning_is_refused,
        the_typed_api_conjugates_and_replays_from_a_graph,
    ],
    Hopper => [every_case_passes, every_run_gives_the_same_bits, it_is_right_under_a_budget],
}

fn every_case_passes(Hopper(ref device): Hopper) {
    assert_suite_passes(device, |case| case.types.input.is_complex() && case.rank_k.is_none());
}

/// A is 2x2 and B is 2x2, with the parts of each element side by side.
const A: [f32; 8] = [1., 2., 3., -1., 0., 1., 2., 0.];
const B: [f32; 8] = [2., 1., 0., 1., 1., -3., 1., 0.];

/// `i * A * B + (1 - i) * C`, where each element of C is `1 + i`.
const PRODUCTS: [([bool; 2], [f32; 8]); 4] = [
    ([false, false], [7., 0., 2., 1., 6., 1., 2., 1.]),
    ([true, false], [13., 10., 0., 5., 10., 3., 2., 3.]),
    ([false, true], [-9., 10., 4., 5., -6., 3., 2., 3.]),
    ([true, true], [-3., 0., 2., 1., -2., 1., 2., 1.]),
];

fn known_values_come_out_with_each_conjugate(device: &LabDevice) {
    for rig in [C32, C64].into_iter().flat_map(|dtype| rigs(device, dtype)) {
        for (conjugates, product) in PRODUCTS {
            let [a, b, mut c] = [A, B, [1.; 8]].map(|values| rig.holding(&values));
            let [a, b] = [&a, &b].map(|x| x.view(dense(2, 2)).unwrap());
            let (alpha, beta) = (Complex::new(0., 1.), Complex::new(1., -1.));
            let mut request = Request::gemm(alpha, a, b, beta, c.view_mut(dense(2, 2)).unwrap());
            request.structure.conjugates = conjugates;
            rig.engine.observe(request, None.into(), false).unwrap();
            assert_eq!(c.to_vec().unwrap(), product, "{rig:?}, {conjugates:?}");
        }
    }
}

fn what_has_no_meaning_is_refused(device: &LabDevice) {
    let arrays = [C32, C64, F32].map(|dtype| DeviceArray::holding(device, dtype, &A).unwrap());
    let [narrow, wide, real] = arrays.each_ref().map(|x| x.view(dense(2, 2)).unwrap());
    let mut c = DeviceArray::holding(device, C32, &B).unwrap();
    for argument in ["b", "bias", "activation", "alpha", "a"] {
        let mut request = Request::gemm(1., narrow, narrow, 0., c.view_mut(dense(2, 2)).unwrap());
        let mut kernel = "auto";
        match argument {
            "b" => request.b.column = real,
            "bias" => request.epilogue.bias = Some(arrays[0].view(dense(1, 2)).unwrap()),
            "activation" => request.epilogue.activation = Activation::Relu,
            "alpha" => request.epilogue.device_alpha = Some(arrays[1].view(dense(1, 1)).unwrap()),
            _ => kernel = "dmma-32x32",
        }
        let engine = device.engine(kernel.parse().unwrap()).unwrap();
        assert_eq!(refused(engine.observe(request, None.into(), false)), argument);
    }
    let engine = device.engine("auto".parse().unwrap()).unwrap();
    assert_eq!(
        refused(engine.gemm(1., wide, wide, 0., c.view_mut(dense(2, 2)).unwrap(), None)),
        "c"
    );
    assert_eq!(c.to_vec().unwrap(), B);
}

fn every_run_gives_the_same_bits(Hopper(ref device): Hopper) {
    let shape = if device.is_emulator() { "140x40x70" } else { "2400x1100x500" };
    for dtype in [C32, C64] {
        assert_same_bits(
            device,
            &format!("{shape},TN,dtype={dtype},beta=0.3,imaginary=0.7:0,conj=b"),
        );
    }
}

fn it_is_right_under_a_budget(Hopper(ref device): Hopper) {
    for (kernel, case) in [
        ("cp-async", "300x270x20,TN,dtype=c32,imaginary=1:2,conj=a"),
        ("split-fp16", "300x700x40,dtype=c32,beta=2,conj=b"),
        ("dmma-32x32", "70x50x30,NT,dtype=c64,batch=5,batching=pointers,imaginary=0:1"),
    ] {
        assert_right_in_panels(device, kernel, case);
    }
}

/// The second replay has another alpha in device memory, and the same plan.
fn the_typed_api_conjugates_and_replays_from_a_graph() {
    for (precision, n) in [(Precision::Ieee, 3), (Precision::Ieee, 1500), (Precision::Split, 2500)]
    {
        let ladder = Ladder::open(0).unwrap().precision(precision).unwrap();
        let (stream, z) = (ladder.stream(), Complex::<f64>::new);
        let [a, b, mut c] = [z(1., 2.), z(2., -1.), z(f64::NAN, 0.)]
            .map(|x| stream.clone_htod(&vec![x; n * n]).unwrap());
        let mut alpha = stream.clone_htod(&[z(1., 0.)]).unwrap();
        let [a, b] = [&a, &b].map(|x| MatRef::row_major(x, n, n).unwrap());
        let all = |re: f64, im: f64| vec![z(re * n as f64, im * n as f64); n * n];

        ladder.gemm(z(0., 1.), a, b, z(0., 0.), MatMut::row_major(&mut c, n, n).unwrap()).unwrap();
        assert!(download(&c) == all(-3., 4.), "{precision}, {n}");
        let (out, options) = (MatMut::row_major(&mut c, n, n).unwrap(), GemmOptions::new());
        ladder.gemm_ex(z(1., 0.), a, b.t(), z(0., 0.), out, options.conjugate_b()).unwrap();
        assert!(download(&c) == all(0., 5.), "{precision}, {n}");

        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let options =
            GemmOptions::new().conjugate_a().device_alpha(VecRef::new(&alpha, 1).unwrap());
        let out = MatMut::row_major(&mut c, n, n).unwrap();
        ladder.gemm_ex(z(9., 9.), a.t(), b, z(0., 0.), out, options).unwrap();
        let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        graph.launch().unwrap();
        assert!(download(&c) == all(0., -5.), "{precision}, {n}");
        stream.memcpy_htod(&[z(0., 2.)], &mut alpha).unwrap();
        graph.launch().unwrap();
        assert!(download(&c) == all(10., 0.), "{precision}, {n}");
    }
}
