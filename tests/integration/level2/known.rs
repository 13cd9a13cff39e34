//! Inputs whose results are known without the checker, and calls that must be refused.

use gemm_ladder::Triangle::{Lower, Upper};
use gemm_ladder::lab::case::Dtype::{self, C32, C64, F32, F64};
use gemm_ladder::lab::case::Routine::{self, Gemv, Hemv, Symv};
use gemm_ladder::lab::device::{
    AnyMut, AnyRef, DeviceArray, DeviceId, Extent, Kernel, KernelEngine, LabDevice, MatVecArgs,
    Shards, Strided,
};
use gemm_ladder::{Op, VecRef, Workspace};

use crate::support::{AsF32, dense, raw_mut, refused};

crate::tests! {
    Nothing => [a_zero_increment_is_refused],
    Gpu => [
        symv_reads_only_its_triangle,
        each_complex_routine_conjugates_what_it_should,
        a_negative_increment_starts_at_the_far_end,
        an_infinity_stays_one,
        an_empty_gemv_leaves_y_alone_but_a_gemm_scales_it,
        bad_calls_name_the_argument_and_leave_y_alone,
        bad_lists_and_lengths_are_not_scattered,
    ],
    Memory(18) => [lines_and_increments_past_2_to_the_31, the_longest_dot_product],
}

const NAN: f32 = f32::NAN;

fn engine(device: &LabDevice, name: &str) -> KernelEngine {
    device.engine(name.parse::<Kernel>().unwrap()).unwrap()
}

/// The library's choice, and for a triangle each rung too.
fn engines(device: &LabDevice, routine: Routine) -> Vec<KernelEngine> {
    let names = ["auto", "symv-plain", "symv-once", "symv-buffered"];
    names[..if routine.triangle().is_some() { 4 } else { 1 }]
        .iter()
        .map(|name| engine(device, name))
        .collect()
}

/// `y = A * x + beta * y`.
fn call<'x, 'y>(routine: Routine, x: AnyRef<'x>, beta: f64, y: AnyMut<'y>) -> MatVecArgs<'x, 'y> {
    let (x, y) =
        (Strided { column: x, is_backwards: false }, Strided { column: y, is_backwards: false });
    MatVecArgs { routine, alpha: 1.0.into(), x, beta: beta.into(), y }
}

/// Of a square row-major matrix, on each engine and into NaN. A complex element is two values.
#[track_caller]
fn assert_gives(device: &LabDevice, routine: Routine, dtype: Dtype, [a, x, want]: [&[f32]; 3]) {
    let n = x.len() / dtype.parts();
    for engine in engines(device, routine) {
        let [a, x, mut y] = [a, x, &vec![NAN; x.len()]]
            .map(|values| DeviceArray::holding(device, dtype, values).unwrap());
        let (x, column) = (x.view(dense(n, 1)).unwrap(), y.view_mut(dense(n, 1)).unwrap());
        engine.level2(a.view(dense(n, n)).unwrap(), call(routine, x, 0.0, column), None).unwrap();
        assert_eq!(y.to_vec().unwrap(), want, "{routine} in {dtype} by {}", engine.kernel);
    }
}

fn symv_reads_only_its_triangle(device: &LabDevice) {
    let want: Vec<_> = (0..9).map(|i| (9 * i + 36) as f32).collect();
    for (triangle, is_stored) in [(Upper, usize::le as fn(&_, &_) -> _), (Lower, usize::ge)] {
        let element = |at: usize| {
            if is_stored(&(at / 9), &(at % 9)) { (at / 9 + at % 9) as f32 } else { NAN }
        };
        assert_gives(
            device,
            Symv(triangle),
            F64,
            [&(0..81).map(element).collect::<Vec<_>>(), &[1.; 9], &want],
        );
    }
}

/// With x = [1, i].
fn each_complex_routine_conjugates_what_it_should(device: &LabDevice) {
    let whole = [1., 2., 3., 4., 5., 6., 7., 8.];
    for (routine, a, want) in [
        (Gemv(Op::Plain), whole, [-3., 5., -3., 13.]),
        (Gemv(Op::Transposed), whole, [-5., 7., -5., 11.]),
        (Gemv(Op::ConjugateTransposed), whole, [7., 3., 11., 3.]),
        (Symv(Upper), [1., 2., 3., 4., NAN, NAN, 7., 8.], [-3., 5., -5., 11.]),
        (Hemv(Upper), [1., NAN, 3., 4., NAN, NAN, 7., NAN], [-3., 3., 3., 3.]),
        (Hemv(Lower), [1., NAN, NAN, NAN, 5., 6., 7., NAN], [7., 5., 5., 13.]),
    ] {
        for dtype in [C32, C64] {
            assert_gives(device, routine, dtype, [&a, &[1., 0., 0., 1.], &want]);
        }
    }
}

fn a_negative_increment_starts_at_the_far_end(device: &LabDevice) {
    let held = [&[1., 2., 3., 4.][..], &[10., NAN, 1.], &[0., -1., -1., 0.]];
    let [a, x, mut y] = held.map(|values| DeviceArray::holding(device, F32, values).unwrap());
    let every = |step| Extent::new(2, 1, step, 1).unwrap();
    let mut call =
        call(Gemv(Op::Plain), x.view(every(2)).unwrap(), 0.0, y.view_mut(every(3)).unwrap());
    (call.x.is_backwards, call.y.is_backwards) = (true, true);
    engine(device, "auto").level2(a.view(dense(2, 2)).unwrap(), call, None).unwrap();
    assert_eq!(y.to_vec().unwrap(), [43., -1., -1., 21.]);
}

/// A zero in the place of what is not read would make NaN of it.
fn an_infinity_stays_one(device: &LabDevice) {
    let infinite = vec![f32::INFINITY; 77 * 77];
    for routine in [Gemv(Op::Plain), Gemv(Op::Transposed), Symv(Upper), Symv(Lower)] {
        assert_gives(device, routine, F32, [&infinite, &infinite[..77], &infinite[..77]]);
    }
}

fn an_empty_gemv_leaves_y_alone_but_a_gemm_scales_it(device: &LabDevice) {
    let (auto, [none, mut y]) = (
        engine(device, "auto"),
        [&[][..], &[1.; 3]].map(|values| DeviceArray::holding(device, F32, values).unwrap()),
    );
    let (a, x) = (none.view(dense(3, 0)).unwrap(), none.view(dense(0, 1)).unwrap());
    auto.level2(a, call(Gemv(Op::Plain), x, 10.0, y.view_mut(dense(3, 1)).unwrap()), None).unwrap();
    assert_eq!(y.to_vec().unwrap(), [1.; 3]);
    auto.gemm(1.0, a, x, 10.0, y.view_mut(dense(3, 1)).unwrap(), None).unwrap();
    assert_eq!(y.to_vec().unwrap(), [10.; 3]);
}

fn a_zero_increment_is_refused() {
    // SAFETY: no call gets the view.
    let vector = |len, increment| unsafe { VecRef::from_raw(4096 as *const f32, len, increment) };
    assert_eq!([0, 1, 5].map(|len| refused(vector(len, 0))), ["increment"; 3]);
    assert_eq!([refused(vector(1 << 31, 1)), refused(vector(3, isize::MIN))], ["len", "pointer"]);
    assert_eq!(vector(5, -7).unwrap().len(), 5);
}

fn bad_calls_name_the_argument_and_leave_y_alone(device: &LabDevice) {
    let all = DeviceArray::holding(device, F32, &[7.; 4096]).unwrap();
    // A starts at 0, x at 100, and y and the workspace where they are told.
    let attempt =
        |name, routine, a: Extent, [x, y, y_at]: [usize; 3], workspace: Option<(u64, usize)>| {
            // SAFETY: all of it lies within `all`, and each call is refused.
            let (y, workspace) = unsafe {
                let lent = |(at, bytes)| {
                    Workspace::from_raw((all.address() + 4 * at) as *mut u8, bytes).unwrap()
                };
                (raw_mut(&all, y_at, [y, 1, 1, 1], (1, 0)), workspace.map(lent))
            };
            let call = call(routine, all.view(dense(x, 1).at(100)).unwrap(), 0.0, y);
            refused(engine(device, name).level2(all.view(a).unwrap(), call, workspace))
        };
    let (plain, lower, wide, square) = (Gemv(Op::Plain), Symv(Lower), dense(3, 4), dense(4, 4));
    assert_eq!(attempt("auto", plain, wide, [3, 3, 200], None), "x");
    assert_eq!(attempt("auto", Gemv(Op::Transposed), wide, [3, 3, 200], None), "y");
    assert_eq!([11, 103].map(|at| attempt("auto", plain, wide, [4, 3, at], None)), ["y"; 2]);
    assert_eq!(attempt("auto", lower, wide, [4, 3, 200], None), "a");
    assert_eq!(attempt("auto", plain, wide.batched(2, 12).unwrap(), [4, 3, 200], None), "a");
    assert_eq!(
        ["naive", "symv-once"].map(|name| attempt(name, plain, wide, [4, 3, 200], None)),
        ["a"; 2]
    );
    for (name, workspace) in [("symv-once", (300, 8)), ("auto", (150, 4096))] {
        assert_eq!(attempt(name, lower, square, [4, 4, 200], Some(workspace)), "workspace");
    }
    assert_eq!(all.to_vec().unwrap(), [7.; 4096]);
}

fn bad_lists_and_lengths_are_not_scattered(device: &LabDevice) {
    let auto = engine(device, "auto");
    let scatter = |devices, bytes: usize, block| {
        Shards::scatter(vec![&*auto; devices].into_iter(), (&vec![1; bytes], F32), (2, 3), block)
    };
    assert_eq!([0, 65].map(|devices| refused(scatter(devices, 24, 1).map(drop))), ["ladders"; 2]);
    assert_eq!(
        [refused(scatter(2, 20, 1).map(drop)), refused(scatter(2, 24, 0).map(drop))],
        ["elements", "block"]
    );
    let (shards, mut back) = (scatter(2, 24, usize::MAX).unwrap(), [0; 28]);
    assert_eq!(refused(shards.gather(&mut back)), "elements");
    shards.gather(&mut back[..24]).unwrap();
    assert_eq!(back[..25], [&[1; 24][..], &[0]].concat());
}

/// A, x and y lie side by side in the rows of one matrix, whose last ones are past 2^31.
fn lines_and_increments_past_2_to_the_31(device: &LabDevice) {
    const SIDE: usize = 264;
    const PITCH: usize = 1 << 23;
    let mut whole = DeviceArray::zeros(device, F32, SIDE * PITCH).unwrap();
    for row in 0..SIDE {
        let values: Vec<_> = (0..=SIDE).map(|col| (row + col) as f32).collect();
        whole.write(row * PITCH, &values).unwrap();
    }
    let a = whole.view(Extent::new(SIDE, SIDE, PITCH, 1).unwrap()).unwrap();
    let x = whole.view(Extent::new(SIDE, 1, PITCH, 1).unwrap()).unwrap();
    let routines = [Gemv(Op::Plain), Gemv(Op::Transposed), Symv(Upper), Symv(Lower)];
    let runs = routines.into_iter().flat_map(|routine| {
        engines(device, routine).into_iter().map(move |engine| (routine, engine))
    });
    for ((routine, engine), col) in runs.zip(SIDE + 1..) {
        // SAFETY: the column lies within `whole`, which outlives the reads below.
        let y = unsafe { raw_mut(&whole, col, [SIDE, 1, PITCH, 1], (1, 0)) };
        engine.level2(a, call(routine, x, 0.0, y), None).unwrap();
        for row in 0..SIDE {
            let (mut got, want) = ([0.], (0..SIDE).map(|k| (row + k) * k).sum::<usize>());
            whole.read(row * PITCH + col, &mut got).unwrap();
            assert_eq!(got, [want as f32], "{routine} by {}, row {row}", engine.kernel);
        }
    }
}

/// As one line, and as that many lines of one element. Ones mark its ends.
fn the_longest_dot_product() {
    let (device, longest) = (LabDevice::open(DeviceId::Gpu(0)).unwrap(), i32::MAX as usize);
    let mut long = DeviceArray::zeros(&device, F32, longest).unwrap();
    [0, longest - 1000].into_iter().for_each(|start| long.write(start, &[1.; 1000]).unwrap());
    let (a, x) = (long.view(dense(1, longest)).unwrap(), long.view(dense(longest, 1)).unwrap());
    for name in ["gemv-dot", "gemv-axpy"] {
        let mut y = DeviceArray::holding(&device, F32, &[NAN]).unwrap();
        engine(&device, name)
            .level2(a, call(Gemv(Op::Plain), x, 0.0, y.view_mut(dense(1, 1)).unwrap()), None)
            .unwrap();
        assert_eq!(y.to_vec().unwrap(), [2000.], "{name}");
    }
}
