//! alpha and beta in device memory, and batches that are arrays of pointers.

use gemm_ladder::cudarc::driver::DevicePtr;
use gemm_ladder::cudarc::driver::sys::CUgraphInstantiate_flags;
use gemm_ladder::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use gemm_ladder::foreign::{Epilogue, Routine};
use gemm_ladder::lab::case::Dtype;
use gemm_ladder::lab::device::{
    AnyMut, AnyRef, CallOptions, DeviceArray, Kernel, LabDevice, Request, Strided,
};
use gemm_ladder::{Activation, GemmOptions, Ladder, MatMut, MatRef, Op, Triangle, VecRef};

use crate::epilogue::{integers, rigs, submit, sum_at};
use crate::library::download;
use crate::support::{AsF32, Rig, dense, refused};

crate::tests! {
    Gpu => [
        device_scalars_keep_the_rules_for_zero,
        products_with_a_vector_take_device_scalars,
        each_pointer_may_have_its_own_alignment,
        what_the_host_can_tell_of_pointers_is_checked,
        a_graph_reads_scalars_and_pointers_when_it_runs,
    ],
}

/// The epilogue that takes its scalars from these two elements.
fn on_device(scalars: &DeviceArray) -> Epilogue<AnyRef<'_>> {
    let [device_alpha, device_beta] = [0, 1].map(|i| scalars.view(dense(1, 1).at(i)).ok());
    Epilogue { device_alpha, device_beta, ..Epilogue::default() }
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|x| x.to_bits()).collect()
}

/// The host's own are 0 and 1, with which the call would do nothing.
fn device_scalars_keep_the_rules_for_zero(device: &LabDevice) {
    for rig in rigs(device) {
        for sizes @ [m, n, k] in [[33, 72, 20], [40, 1, 20]] {
            let (a, b, mut c) = (integers(m * k, 3), integers(k * n, 2), integers(m * n, 1));
            c[0] = -0.0;
            let run = |scalars: [f32; 2], a: &[f32], c: &[f32]| {
                let scalars =
                    DeviceArray::holding(device, rig.dtype.accumulator(), &scalars).unwrap();
                let [a, b, mut c] = [a, &b, c].map(|values| rig.holding(values));
                let product = (0.0, a.view(dense(m, k)).unwrap(), b.view(dense(k, n)).unwrap());
                let output = (1.0, c.view_mut(dense(m, n)).unwrap());
                submit(&rig, product, output, on_device(&scalars)).unwrap();
                c.to_vec().unwrap()
            };
            let expected = |alpha: f32, beta: f32| -> Vec<f32> {
                (0..m * n)
                    .map(|i| alpha * sum_at(sizes, &a, &b, (i / n, i % n)) + beta * c[i])
                    .collect()
            };
            let (no_a, no_c) = (vec![f32::NAN; m * k], vec![f32::NAN; m * n]);
            assert_eq!(run([2.0, -3.0], &a, &c), expected(2.0, -3.0), "{rig:?}");
            assert_eq!(run([2.0, 0.0], &a, &no_c), expected(2.0, 0.0), "{rig:?}");
            assert_eq!(run([0.0, 2.0], &no_a, &c), expected(0.0, 2.0), "{rig:?}");
            assert_eq!(run([0.0, 0.0], &no_a, &no_c), expected(0.0, 0.0), "{rig:?}");
            for zero in [0.0, -0.0] {
                assert_eq!(bits(&run([zero, 1.0], &no_a, &c)), bits(&c), "{rig:?}");
            }
        }
    }
}

/// All of A is 1, and all of x is 1 + i. y runs backwards.
fn products_with_a_vector_take_device_scalars(device: &LabDevice) {
    let (n, rig) = (70, Rig { dtype: Dtype::C32, ..Rig::new(device, Kernel::AUTO) });
    let routines = [
        Routine::Gemv(Op::Transposed),
        Routine::Symv(Triangle::Lower),
        Routine::Hemv(Triangle::Upper),
    ];
    for routine in routines {
        let run = |scalars: [f32; 4], of_a: f32, y: &[f32], activation| {
            let (a, x) =
                (rig.holding(&[of_a, 0.0].repeat(n * n)), rig.holding(&[1.0; 2].repeat(n)));
            let (scalars, mut y) = (rig.holding(&scalars), rig.holding(y));
            let (a, x) = (a.view(dense(n, n)).unwrap(), x.view(dense(n, 1)).unwrap());
            let plain = Request::gemm(0.0, a, x, 1.0, y.view_mut(dense(n, 1)).unwrap());
            let request = Request {
                routine: Some(routine),
                epilogue: Epilogue { activation, ..on_device(&scalars) },
                c: Strided { is_backwards: true, ..plain.c },
                ..plain
            };
            rig.engine
                .submit(request, CallOptions::default(), |_| Ok(()))
                .map(|()| y.to_vec().unwrap())
        };
        let (y, none) = (integers(2 * n, 1), Activation::None);
        let expected = y.chunks(2).flat_map(|y| [2.0 * y[0] - n as f32, 2.0 * y[1] + n as f32]);
        assert_eq!(run([0., 1., 2., 0.], 1.0, &y, none).unwrap(), Vec::from_iter(expected));
        assert_eq!(run([1., 0., 0., 0.], 1.0, &[f32::NAN; 140], none).unwrap(), [n as f32; 140]);
        let kept = [&[-0.0, f32::INFINITY, 1.0, -0.0], &y[4..]].concat();
        for zero in [0.0, -0.0] {
            let after = run([zero, 0., 1., 0.], f32::NAN, &kept, none).unwrap();
            assert_eq!(bits(&after), bits(&kept), "{routine:?}");
        }
        assert_eq!(refused(run([1., 0., 1., 0.], 1.0, &y, Activation::Relu)), "epilogue");
    }
}

/// Dense row-major matrices in one buffer, and an array of pointers to them.
struct Scattered {
    memory: DeviceArray,
    pointers: DeviceArray,
    starts: Vec<usize>,
    sides: [usize; 2],
}

macro_rules! through_pointers {
    ($view:ident, $batch:expr) => {{
        let (Scattered { pointers, starts, sides: [rows, cols], .. }, dtype) =
            ($batch, $batch.memory.dtype);
        macro_rules! of {
            ($element:ty) => {
                // SAFETY: the pointers are to matrices that lie apart, and that outlive each call.
                unsafe {
                    $view::<$element>::from_pointers(
                        pointers.address() as *const _,
                        *rows,
                        *cols,
                        *cols,
                        1,
                        starts.len(),
                    )
                }
                .unwrap()
                .into()
            };
        }
        match dtype {
            Dtype::F32 => of!(f32),
            Dtype::F16 => of!(half::f16),
            Dtype::Bf16 => of!(half::bf16),
            Dtype::F64 => of!(f64),
            Dtype::C32 | Dtype::C64 => panic!("GEMM takes no complex type"),
        }
    }};
}

impl Scattered {
    /// The last lies first, and each so many elements past an aligned address, with NaN in between.
    fn new(rig: &Rig, sides @ [rows, cols]: [usize; 2], values: &[f32], skews: &[usize]) -> Self {
        let room = (rows * cols + 8).next_multiple_of(8);
        let starts = Vec::from_iter(
            skews.iter().zip((0..skews.len()).rev()).map(|(skew, i)| i * room + skew),
        );
        let mut all = vec![f32::NAN; room * skews.len()];
        for (&start, matrix) in starts.iter().zip(values.chunks(rows * cols)) {
            all[start..][..matrix.len()].copy_from_slice(matrix);
        }
        let memory = rig.holding(&all);
        let address = |&start: &usize| memory.address() + start as u64 * rig.dtype.bytes();
        let pointers = Vec::from_iter(starts.iter().map(address));
        let pointers = DeviceArray::copy_of(&rig.device, Dtype::F64, &pointers).unwrap();
        Self { memory, pointers, starts, sides }
    }

    fn view(&self) -> AnyRef<'static> {
        through_pointers!(MatRef, self)
    }

    fn view_mut(&self) -> AnyMut<'static> {
        through_pointers!(MatMut, self)
    }

    /// Checks that nothing lies between the matrices.
    fn values(&self) -> Vec<f32> {
        let (all, len) = (self.memory.to_vec().unwrap(), self.sides[0] * self.sides[1]);
        assert_eq!(all.iter().filter(|x| !x.is_nan()).count(), len * self.starts.len());
        self.starts.iter().flat_map(|&start| &all[start..][..len]).copied().collect()
    }
}

/// The lines are whole chunks of 16 bytes, so the pointers alone decide how they can be copied.
fn each_pointer_may_have_its_own_alignment(device: &LabDevice) {
    for rig in rigs(device) {
        for sizes @ [m, n, k] in [[40, 72, 24], [48, 1, 40]] {
            let (a, b, c) =
                (integers(3 * m * k, 3), integers(3 * k * n, 2), integers(3 * m * n, 1));
            let element = |i: usize| {
                let (index, place) = (i / (m * n), (i / n % m, i % n));
                sum_at(sizes, &a[index * m * k..], &b[index * k * n..], place) + 2.0 * c[i]
            };
            let expected = Vec::from_iter((0..c.len()).map(element));
            let a = Scattered::new(&rig, [m, k], &a, &[0, 1, 2]);
            let b = Scattered::new(&rig, [k, n], &b, &[2, 0, 3]);
            let c = Scattered::new(&rig, [m, n], &c, &[1, 4, 0]);
            let d = Scattered::new(&rig, [m, n], &[], &[0, 2, 1]);
            let apart = Epilogue { c: Some(c.view()), ..Epilogue::default() };
            for (output, epilogue) in [(&d, apart), (&c, Epilogue::default())] {
                submit(&rig, (1.0, a.view(), b.view()), (2.0, output.view_mut()), epilogue)
                    .unwrap();
                assert_eq!(output.values(), expected, "{rig:?}, {sizes:?}");
            }
        }
    }
}

fn what_the_host_can_tell_of_pointers_is_checked(device: &LabDevice) {
    let rig = Rig::new(device, Kernel::AUTO);
    let batch = |skews: &[usize]| Scattered::new(&rig, [4, 4], &vec![1.0; 16 * skews.len()], skews);
    let (one, two, c) = (batch(&[0]), batch(&[0, 0]), batch(&[0, 0]));
    for (argument, a, b) in [("a", &one, &two), ("b", &two, &one), ("c", &c, &two)] {
        let call =
            submit(&rig, (1.0, a.view(), b.view()), (0.0, c.view_mut()), Epilogue::default());
        assert_eq!(refused(call), argument);
        assert_eq!(c.values(), [1.0; 32]);
    }
    // SAFETY: no call gets the view.
    let at = |address: usize| unsafe {
        MatRef::<f32>::from_pointers(address as *const _, 4, 4, 4, 1, 2)
    };
    assert_eq!([0, 4100].map(|address| refused(at(address))), ["pointers"; 2]);
    assert_eq!(refused(at(4096).unwrap().batched(2, 16)), "stride");
}

/// Both are still null or zero while it is captured.
fn a_graph_reads_scalars_and_pointers_when_it_runs() {
    let (ladder, side) = (Ladder::open(0).unwrap(), 48);
    let (stream, len) = (ladder.stream(), side * side);
    let inputs = [1f32, 2.].map(|value| stream.clone_htod(&vec![value; len]).unwrap());
    let [ones, twos] = inputs.each_ref().map(|matrix| matrix.device_ptr(stream).0);
    let (mut pointers, mut alpha) =
        (stream.alloc_zeros::<u64>(2).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
    let mut d = stream.alloc_zeros::<f32>(2 * len).unwrap();
    let array = pointers.device_ptr(stream).0 as *const *const f32;
    // SAFETY: by each launch the array points to the inputs, which outlive the graph.
    let a = unsafe { MatRef::from_pointers(array, side, side, side, 1, 2) }.unwrap();

    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let output = MatMut::row_major(&mut d, side, side).unwrap().batched(2, len).unwrap();
    let options = GemmOptions::new().device_alpha(VecRef::new(&alpha, 1).unwrap());
    ladder.gemm_ex(0., a, a.t(), 0., output, options).unwrap();
    let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();

    for (order, factor, products) in
        [([ones, twos], 1f32, [48., 192.]), ([twos, ones], -0.5, [-96., -24.])]
    {
        stream.memcpy_htod(&order, &mut pointers).unwrap();
        stream.memcpy_htod(&[factor], &mut alpha).unwrap();
        graph.launch().unwrap();
        assert!(download(&d) == products.map(|value| vec![value; len]).concat());
    }
}
