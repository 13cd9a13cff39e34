//! SYRK and HERK, and the other products that compute one triangle.

use gemm_ladder::Triangle::{Lower, Upper};
use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use gemm_ladder::lab::case::Dtype::{self, C32, C64};
use gemm_ladder::lab::check::Scope;
use gemm_ladder::lab::device::{Fill, Kernel, LabDevice, Request, Structure};
use gemm_ladder::{Complex, GemmOptions, Ladder, MatMut, MatRef, Op, Precision};

use crate::harness::Hopper;
use crate::library::download;
use crate::structure::{assert_right_in_panels, assert_same_bits, assert_suite_passes, rigs};
use crate::suite::assert_passes;
use crate::support::{AsF32, Rig, dense, ladder, refused};

crate::tests! {
    Nothing => [explain_finds_about_half_the_work_of_a_gemm],
    Gpu => [
        known_real_values_come_out_in_each_fill,
        known_complex_values_come_out_with_a_real_diagonal,
        what_has_no_triangle_or_no_mirror_image_is_refused,
        the_typed_api_fills_one_triangle,
        it_replays_from_a_graph_on_new_data,
    ],
    Hopper => [every_case_passes, every_run_gives_the_same_bits, it_is_right_under_a_budget, the_largest_tiles_go_through_several_bands],
}

fn every_case_passes(Hopper(ref device): Hopper) {
    assert_suite_passes(device, |case| case.rank_k.is_some());
}

/// `A * B + C` for 2x2 matrices, where B is A transposed unless it is given.
fn product(rig: &Rig, structure: Structure, a: &[f32], b: Option<&[f32]>, c: &[f32]) -> Vec<f32> {
    let (a, b, mut c) = (rig.holding(a), b.map(|b| rig.holding(b)), rig.holding(c));
    let b = b.as_ref().map_or(a.view(dense(2, 2).transposed()), |b| b.view(dense(2, 2))).unwrap();
    let plain =
        Request::gemm(1., a.view(dense(2, 2)).unwrap(), b, 1., c.view_mut(dense(2, 2)).unwrap());
    rig.engine.observe(Request { structure, ..plain }, None.into(), false).unwrap();
    c.to_vec().unwrap()
}

fn known_real_values_come_out_in_each_fill(device: &LabDevice) {
    let (a, other, c) = ([1., 2., 3., 4.], [1., 0., 2., 1.], [10., 20., 30., 40.]);
    for rig in Dtype::REAL.into_iter().flat_map(|dtype| rigs(device, dtype)) {
        for (fill, b, wanted) in [
            (Fill::One(Upper), None, [15., 31., 30., 65.]),
            (Fill::One(Lower), None, [15., 20., 41., 65.]),
            (Fill::Mirrored, None, [15., 31., 41., 65.]),
            (Fill::One(Upper), Some(&other[..]), [15., 22., 30., 44.]),
            (Fill::One(Lower), Some(&other[..]), [15., 20., 41., 44.]),
        ] {
            let structure = Structure { fill, ..Structure::default() };
            assert_eq!(product(&rig, structure, &a, b, &c), wanted, "{rig:?}, {fill:?}");
        }
    }
}

/// Each element of C is `1 + i`, whose imaginary part HERK alone drops from the diagonal.
fn known_complex_values_come_out_with_a_real_diagonal(device: &LabDevice) {
    let a = [1., 2., 3., -1., 0., 1., 2., 0.];
    for rig in [C32, C64].into_iter().flat_map(|dtype| rigs(device, dtype)) {
        for (fill, conjugates, wanted) in [
            (Fill::One(Upper), [false, false], [6., -1., 5., 0., 1., 1., 4., 1.]),
            (Fill::One(Upper), [false, true], [16., 0., 9., -2., 1., 1., 6., 0.]),
            (Fill::One(Lower), [false, true], [16., 0., 1., 1., 9., 4., 6., 0.]),
            (Fill::One(Lower), [true, false], [16., 0., 1., 1., 9., -2., 6., 0.]),
            (Fill::Mirrored, [false, true], [16., 1., 9., -2., 9., 4., 6., 1.]),
        ] {
            let got = product(&rig, Structure::rank_k(fill, conjugates), &a, None, &[1.; 8]);
            assert_eq!(got, wanted, "{rig:?}, {fill:?}, {conjugates:?}");
        }
    }
}

fn what_has_no_triangle_or_no_mirror_image_is_refused(device: &LabDevice) {
    let rig = Rig::new(device, Kernel::AUTO);
    let (a, mut c) = (rig.holding(&[1.; 6]), rig.holding(&[7.; 6]));
    for (fill, cols, argument) in [(Fill::One(Lower), 3, "c"), (Fill::Mirrored, 2, "b")] {
        let [a, b] = [2, cols].map(|cols| a.view(dense(2, cols)).unwrap());
        let plain = Request::gemm(1., a, b, 0., c.view_mut(dense(2, cols)).unwrap());
        let request = Request { structure: Structure::rank_k(fill, [false; 2]), ..plain };
        assert_eq!(refused(rig.engine.observe(request, None.into(), false)), argument);
    }
    assert_eq!(c.to_vec().unwrap(), [7.; 6]);
}

fn every_run_gives_the_same_bits(Hopper(ref device): Hopper) {
    let shape = if device.is_emulator() { "140x140x70" } else { "2400x2400x500" };
    for form in ["op=syrk-m", "op=syrk-u,TN,dtype=bf16,out=f32", "op=herk-l,dtype=c64,beta=0.3"] {
        assert_same_bits(device, &format!("{shape},{form}"));
    }
}

fn it_is_right_under_a_budget(Hopper(ref device): Hopper) {
    for (kernel, case) in [
        ("stream-k", "700x700x20,op=syrk-u,beta=2"),
        ("split-fp16", "800x800x20,op=syrk-m,TN,beta=1"),
        ("wgmma-64x64", "200x200x70,op=syrk-l,dtype=f16,batch=3,source=1:1,beta=1"),
        ("fma-32x32", "100x100x20,op=herk-m,dtype=c32,beta=1,imaginary=1:1"),
        ("dmma-32x32", "100x100x20,op=herk-u,TN,dtype=c64,beta=0.5"),
    ] {
        assert_right_in_panels(device, kernel, case);
    }
}

/// The emulator gives these kernels only their quick cases. A lowered complex triangle has another slope.
fn the_largest_tiles_go_through_several_bands(Hopper(ref device): Hopper) {
    for (kernel, case) in [
        ("wgmma-128x256-cluster", "2400x2400x16,op=syrk-l,dtype=bf16"),
        ("wgmma-192x192", "3300x3300x16,op=syrk-m,dtype=f16"),
        ("fma-128x256", "4100x4100x3,op=syrk-l"),
        ("fma-64x56", "1100x1100x5,op=herk-u,dtype=c32"),
        ("split-parts-128x128", "2200x2200x8,op=herk-m,dtype=c32"),
        ("dmma-128x128", "2200x2200x4,op=syrk-u,dtype=f64"),
    ] {
        let scope = Scope::Only(vec![format!("{case},data=integers").parse().unwrap()]);
        assert_passes(device, &[kernel.parse().unwrap()], &scope, 1);
    }
}

fn explain_finds_about_half_the_work_of_a_gemm() {
    for (op, dtype, problem) in [("syrk-l", "f32", "syrk-l 8192"), ("herk-u", "c64", "herk-u 8192")]
    {
        let line = format!("explain --device emulator --shape 8192 --dtype {dtype} --json");
        let [whole, half] = ["--layout NT", &format!("--op {op}")]
            .map(|form| ladder(&format!("{line} {form}")).json());
        assert!(half["problem"].as_str().unwrap().starts_with(problem), "{half}");
        for figure in ["/kernels/0/estimated_seconds", "/limits/compute_seconds"] {
            let [whole, half] =
                [&whole, &half].map(|told| told.pointer(figure).unwrap().as_f64().unwrap());
            assert!((0.45..0.65).contains(&(half / whole)), "{op}, {figure}: {half} and {whole}");
        }
        for told in [&whole, &half] {
            assert!((0.0..0.1).contains(&told["kernels"][0]["waste"].as_f64().unwrap()), "{told}");
        }
    }
    let line = "explain --device emulator --shape 4096 --op herk-l --dtype c64 --precision split";
    for kernel in ladder(&format!("{line} --json")).json()["kernels"].as_array().unwrap() {
        assert!((0.0..0.15).contains(&kernel["waste"].as_f64().unwrap()), "{kernel}");
    }
    ladder("explain --device emulator --shape 8x9x8 --op syrk-l").failed(2, &["a shape NxNxK"]);
}

fn the_typed_api_fills_one_triangle() {
    let (ladder, z) = (Ladder::open(0).unwrap(), Complex::<f32>::new);
    let a = ladder.stream().clone_htod(&[z(1., 2.), z(3., -1.), z(0., 1.), z(2., 0.)]).unwrap();
    let a = MatRef::row_major(&a, 2, 2).unwrap();
    let after = |call: &dyn Fn(MatMut<Complex<f32>>) -> gemm_ladder::Result<()>| {
        let mut c = ladder.stream().clone_htod(&[z(1., 1.); 4]).unwrap();
        call(MatMut::row_major(&mut c, 2, 2).unwrap()).unwrap();
        Vec::from_iter(download(&c).iter().flat_map(|x| [x.re, x.im]))
    };
    let (one, zero) = (z(1., 0.), z(0., 0.));
    assert_eq!(after(&|c| ladder.syrk(Upper, one, a, one, c)), [6., -1., 5., 0., 1., 1., 4., 1.]);
    let herk = |triangle, op| after(&|c| ladder.herk(triangle, op, 1., a, 1., c));
    assert_eq!(herk(Lower, Op::Plain), [16., 0., 1., 1., 9., 4., 6., 0.]);
    assert_eq!(herk(Upper, Op::ConjugateTransposed), [7., 0., 2., -8., 1., 1., 15., 0.]);
    let squared =
        |c: MatMut<_>| ladder.gemm_ex(one, a, a, zero, c, GemmOptions::new().triangle(Lower));
    assert_eq!(after(&squared), [-2., 7., 1., 1., -2., 3., 5., 3.]);
}

fn it_replays_from_a_graph_on_new_data() {
    let (n, k) = (3000, 2000);
    for precision in [Precision::Ieee, Precision::Split] {
        let ladder = Ladder::open(0).unwrap().precision(precision).unwrap();
        let stream = ladder.stream();
        let [mut a, mut c] = [n * k, n * n].map(|len| stream.clone_htod(&vec![1f64; len]).unwrap());
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let (x, out) =
            (MatRef::row_major(&a, k, n).unwrap(), MatMut::row_major(&mut c, n, n).unwrap());
        ladder.syrk(Lower, 1., x.t(), 1., out).unwrap();
        let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        graph.launch().unwrap();
        stream.memcpy_htod(&vec![2.; n * k], &mut a).unwrap();
        graph.launch().unwrap();
        let wanted = (0..n * n).map(|i| if i / n >= i % n { 1. + 5. * k as f64 } else { 1. });
        assert!(download(&c).into_iter().eq(wanted), "{precision}");
    }
}
