//! The level-2 calls as a program on a GPU makes them.

use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use gemm_ladder::half::bf16;
use gemm_ladder::{Complex, Ladder, MatRef, Op, Spread, Triangle, VecMut, VecRef, Workspace};

use crate::library::download;
use crate::support::refused;

crate::tests! {
    Gpu => [
        each_call_takes_its_types_and_the_callers_workspace,
        a_spread_matrix_multiplies_replays_and_comes_back,
        calls_in_a_chain_see_each_others_results,
    ],
}

fn each_call_takes_its_types_and_the_callers_workspace() {
    let ladder = Ladder::open(0).unwrap();
    let stream = ladder.stream();
    let (z, one, zero) = (Complex::new, Complex::from(1.0), Complex::default());
    let a = stream.clone_htod(&[z(1f64, 2.), z(3., 4.), z(5., 6.), z(7., 8.)]).unwrap();
    let x = stream.clone_htod(&[z(0., 1.), zero, one]).unwrap();
    let (a, x) = (MatRef::row_major(&a, 2, 2).unwrap(), VecRef::strided(&x, 2, -2).unwrap());
    let mut y = stream.alloc_zeros::<Complex<f64>>(12).unwrap();
    let bytes = ladder
        .symv_workspace_bytes(a)
        .unwrap()
        .max(ladder.gemv_workspace_bytes(Op::Plain, a).unwrap());
    let mut room = stream.clone_htod(&vec![0xffu8; bytes]).unwrap();

    let (op, up) = (Op::ConjugateTransposed, Triangle::Upper);
    for index in 0..6 {
        let (mut part, room) = (y.slice_mut(2 * index..), Workspace::new(&mut room));
        let y = VecMut::new(&mut part, 2).unwrap();
        match index {
            0 => ladder.gemv(op, one, a, x, zero, y),
            1 => ladder.symv(up, one, a, x, zero, y),
            2 => ladder.hemv(up, one, a, x, zero, y),
            3 => ladder.gemv_with(op, one, a, x, zero, y, room),
            4 => ladder.symv_with(up, one, a, x, zero, y, room),
            _ => ladder.rung("symv-once").unwrap().hemv_with(up, one, a, x, zero, y, room),
        }
        .unwrap();
    }
    let want = [z(7., 3.), z(11., 3.), z(-3., 5.), z(-5., 11.), z(-3., 3.), z(3., 3.)];
    assert_eq!(download(&y), want.repeat(2));

    let halves = stream.clone_htod(&[bf16::from_f32(3.); 257]).unwrap();
    let (row, mut sum) =
        (MatRef::row_major(&halves, 1, 257).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
    ladder
        .gemv(
            Op::Plain,
            1.,
            row,
            VecRef::new(&halves, 257).unwrap(),
            0.,
            VecMut::new(&mut sum, 1).unwrap(),
        )
        .unwrap();
    assert_eq!(download(&sum), [2313.]);
    assert_eq!(refused(VecRef::strided(&halves, 130, -2)), "buffer");
}

/// A[i][j] = i + j. Each handle has a context and a stream of its own, on whichever GPUs there are.
fn a_spread_matrix_multiplies_replays_and_comes_back() {
    let n = 1000;
    let host: Vec<_> = (0..n * n).map(|at| (at / n + at % n) as f64).collect();
    let want = |times: usize| {
        (0..n).map(|i| (times * (n * i + n * (n - 1) / 2)) as f64).collect::<Vec<_>>()
    };
    let second = usize::from(Ladder::open(1).is_ok());
    for list in [[0, second, 0], [0; 3]] {
        let ladders = list.map(|index| Ladder::open(index).unwrap());
        let (a, first) = (Spread::scatter(&ladders, &host, n, n, 48).unwrap(), ladders[0].stream());
        let (ones, mut y) =
            (first.clone_htod(&vec![1.; n]).unwrap(), first.alloc_zeros::<f64>(n).unwrap());
        let add_thrice = |mut y: VecMut<f64>| {
            let x = VecRef::new(&ones, n).unwrap();
            a.gemv(Op::Transposed, 1., x, 1., y.reborrow()).unwrap();
            a.symv(Triangle::Upper, 1., x, 1., y.reborrow()).unwrap();
            a.hemv(Triangle::Lower, 1., x, 1., y).unwrap();
        };
        add_thrice(VecMut::new(&mut y, n).unwrap());
        assert_eq!(download(&y), want(3));

        if list == [0; 3] {
            first.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
            add_thrice(VecMut::new(&mut y, n).unwrap());
            let graph = first.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
            (0..2).for_each(|_| graph.launch().unwrap());
            assert_eq!(download(&y), want(9));
        }

        let elsewhere = ladders[2].stream().clone_htod(&vec![1.; n]).unwrap();
        let (x, into) = (VecRef::new(&elsewhere, n).unwrap(), VecMut::new(&mut y, n).unwrap());
        assert_eq!(refused(a.gemv(Op::Plain, 1., x, 0., into)), "x");
        let mut back = vec![0.; a.rows() * a.cols()];
        a.gather(&mut back).unwrap();
        assert!(back == host);
    }
}

/// Each launch starts while the one before is running, and all share one workspace. A reverses a
/// vector and beta adds the one before, so the results follow Fibonacci.
fn calls_in_a_chain_see_each_others_results() {
    let (n, ladders) = (3000, [0; 2].map(|index| Ladder::open(index).unwrap()));
    let (ladder, stream) = (&ladders[0], ladders[0].stream());
    let host: Vec<_> = (0..n * n).map(|at| f64::from(at / n + at % n == n - 1)).collect();
    let (whole, spread) =
        (stream.clone_htod(&host).unwrap(), Spread::scatter(&ladders, &host, n, n, 64).unwrap());
    let a = MatRef::col_major(&whole, n, n).unwrap();
    let mut want = [(0..n).map(|i| i as f64).collect(), vec![1.; n]];
    let mut vectors = want.each_ref().map(|values| stream.clone_htod(values).unwrap());
    for round in 0..48 {
        let [x, y] = &mut vectors;
        let (x, y) = (VecRef::new(x, n).unwrap(), VecMut::new(y, n).unwrap());
        match round % 4 {
            0 => ladder.gemv(Op::Plain, 1., a, x, 1., y),
            1 => ladder.symv(Triangle::Lower, 1., a, x, 1., y),
            2 => ladder.gemv(Op::Transposed, 1., a, x, 1., y),
            _ => spread.symv(Triangle::Upper, 1., x, 1., y),
        }
        .unwrap();
        let [x, y] = &mut want;
        y.iter_mut().zip(x.iter().rev()).for_each(|(y, x)| *y += x);
        vectors.reverse();
        want.reverse();
    }
    assert!(vectors.each_ref().map(download) == want);
}
