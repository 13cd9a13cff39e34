//! The stand-in for `cublasLtMatmul`, which reads the call from its descriptors.
//!
//! Each attribute takes a call of cuBLASLt. So it first reads only those that the log lists.

use std::ffi::c_void;
use std::mem;

use gemm_ladder::Activation;
use gemm_ladder::foreign::blas::{Bias, Fused, listed, strided};
use gemm_ladder_run::call::{Call, Name, Outcome, digest};

use crate::api::{Opaque, Status};
use crate::arithmetic::scale_type;
use crate::dispatch::dispatch;
use crate::lt_api::{Algorithm, LtApi};
use crate::memo::Memo;
use crate::original::{Api, Original};
use crate::product::{NO_EPILOGUE, Operands};

type Pointer = *const c_void;

/// `cublasLtMatmulDescAttributes_t`. A call is passed on if any other is not at its default.
const COMPUTE_TYPE: usize = 0;
const SCALE_TYPE: usize = 1;
const POINTER_MODE: usize = 2;
const TRANSA: usize = 3;
const TRANSB: usize = 4;
const EPILOGUE: usize = 7;
const BIAS_POINTER: usize = 8;
const BIAS_STRIDE: usize = 10;
const BIAS_TYPE: usize = 26;
const FIRST_OF_MATMUL: [usize; 4] = [COMPUTE_TYPE, TRANSA, TRANSB, EPILOGUE];
const REST_OF_MATMUL: [usize; 5] = [SCALE_TYPE, POINTER_MODE, BIAS_POINTER, BIAS_STRIDE, BIAS_TYPE];

/// `cublasLtMatrixLayoutAttribute_t`, of which the same holds.
const TYPE: usize = 0;
const ORDER: usize = 1;
const ROWS: usize = 2;
const COLS: usize = 3;
const LD: usize = 4;
const COUNT: usize = 5;
const STRIDE: usize = 6;
const BATCH_MODE: usize = 8;
/// They are read in this order, and at first only so many of A, B, C and D.
const OF_LAYOUT: [usize; 8] = [TYPE, ORDER, LD, ROWS, COLS, COUNT, STRIDE, BATCH_MODE];
const FIRST_OF_LAYOUTS: [usize; 4] = [5, 3, 0, 6];

/// Its attributes, by their numbers.
type Layout = [i64; BATCH_MODE + 1];

/// The bits of `cublasLtEpilogue_t`. Its GELU is the one with tanh.
const RELU: i32 = 2;
const BIAS: i32 = 4;
const GELU: i32 = 32;

const ROW_MAJOR: i64 = 1;
const POINTER_ARRAY: i64 = 1;
const TYPE_OF_D: i64 = -1;
const WORKSPACE_ALIGNMENT: usize = 256;

/// The function number `F` of a copy of cuBLASLt.
///
/// # Safety
/// The arguments must be as the cuBLAS manual says, or else wrong in a way that cuBLAS refuses.
#[rustfmt::skip]
#[allow(clippy::too_many_arguments, reason = "they are those of cuBLAS")]
pub unsafe extern "C" fn matmul<const F: usize, const COPY: usize>(
    handle: Opaque, of_matmul: Opaque, alpha: Pointer, a: Pointer, of_a: Opaque, b: Pointer, of_b: Opaque,
    beta: Pointer, c: Pointer, of_c: Opaque, d: Pointer, of_d: Opaque,
    algorithm: *const Algorithm, workspace: Pointer, workspace_bytes: usize, stream: Opaque,
) -> Status {
    type Real = unsafe extern "C" fn(
        Opaque, Opaque, Pointer, Pointer, Opaque, Pointer, Opaque, Pointer, Pointer, Opaque, Pointer, Opaque,
        *const Algorithm, Pointer, usize, Opaque,
    ) -> Status;
    let original = Original::get(F, COPY);
    let arguments = Arguments {
        handle, of_matmul, scalars: [alpha, beta], matrices: [a, b, c, d], layouts: [of_a, of_b, of_c, of_d],
        algorithm, workspace, workspace_bytes, stream,
    };
    // SAFETY: the original has this signature, and the caller vouches for the arguments.
    unsafe {
        let real = mem::transmute::<usize, Real>(original.address);
        arguments.dispatch(original, &|| real(
            handle, of_matmul, alpha, a, of_a, b, of_b, beta, c, of_c, d, of_d,
            algorithm, workspace, workspace_bytes, stream,
        ))
    }
}

/// Its methods need what [`matmul`] does of these.
struct Arguments {
    handle: Opaque,
    of_matmul: Opaque,
    scalars: [Pointer; 2],
    /// A, B, C and D.
    matrices: [Pointer; 4],
    layouts: [Opaque; 4],
    algorithm: *const Algorithm,
    workspace: Pointer,
    workspace_bytes: usize,
    stream: Opaque,
}

impl Arguments {
    unsafe fn dispatch(&self, original: &Original, pass_on: &dyn Fn() -> Status) -> Status {
        let Api::Lt(api) = &original.api else { return pass_on() };
        let (mut matmul, mut layouts) = ([0; FIRST_OF_MATMUL.len()], [Layout::default(); 4]);
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            let mut is_read = !self.handle.is_null();
            for (value, number) in matmul.iter_mut().zip(FIRST_OF_MATMUL) {
                is_read &= api.of_matmul.read(self.of_matmul, number, value);
            }
            for (index, layout) in layouts.iter_mut().enumerate() {
                for &number in &OF_LAYOUT[..FIRST_OF_LAYOUTS[index]] {
                    is_read &= api.of_layout.read(self.layouts[index], number, &mut layout[number]);
                }
            }
            let call = call(original.name, matmul, &layouts);
            let operands =
                || is_read.then(|| self.operands(api, matmul, layouts)).ok_or(Outcome::Invalid)?;
            dispatch(&call, &operands, pass_on)
        }
    }

    /// It is given what has been read so far.
    unsafe fn operands(
        &self,
        api: &LtApi,
        first: [i64; 4],
        mut layouts: [Layout; 4],
    ) -> Result<Operands, Outcome> {
        let (mut rest, mut is_read, mut is_known) = ([0; REST_OF_MATMUL.len()], true, true);
        let is_c_as_d = self.layouts[2] == self.layouts[3];
        // SAFETY: the caller vouches for the descriptors.
        unsafe {
            for (value, number) in rest.iter_mut().zip(REST_OF_MATMUL) {
                is_read &= api.of_matmul.read(self.of_matmul, number, value);
            }
            is_known &= api
                .of_matmul
                .has_only(self.of_matmul, const { mask(&FIRST_OF_MATMUL) | mask(&REST_OF_MATMUL) });
            for index in (0..4).filter(|&index| index != 2 || !is_c_as_d) {
                for &number in &OF_LAYOUT[FIRST_OF_LAYOUTS[index]..] {
                    is_read &= api.of_layout.read(
                        self.layouts[index],
                        number,
                        &mut layouts[index][number],
                    );
                }
                is_known &= api.of_layout.has_only(self.layouts[index], const { mask(&OF_LAYOUT) });
            }
        }
        if is_c_as_d {
            layouts[2] = layouts[3];
        }
        is_read.then_some(()).ok_or(Outcome::Invalid)?;
        check(first, rest, &layouts)?;
        is_known.then_some(()).ok_or(Outcome::Attribute)?;

        let ([.., epilogue], [_, pointer_mode, bias, stride, _]) =
            (first.map(|value| value as i32), rest);
        // Of the bias's address, only how it is aligned.
        let form = [first, [pointer_mode, bias % WORKSPACE_ALIGNMENT as i64, stride, 0]];
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.is_accepted(api, [form.as_flattened(), layouts.as_flattened()]) }
            .then_some(())
            .ok_or(Outcome::Invalid)?;

        let [a, b, c, d] = [0, 1, 2, 3].map(|index| match (self.matrices[index], layouts[index]) {
            (array, layout) if layout[BATCH_MODE] == POINTER_ARRAY => listed(array, layout[LD]),
            (first, layout) => strided(first, layout[LD], layout[STRIDE]),
        });
        let bias = (epilogue & BIAS != 0).then_some(Bias {
            pointer: bias as Pointer,
            stride,
            is_per_row: true,
        });
        let activation = match epilogue & !BIAS {
            RELU => Activation::Relu,
            GELU => Activation::GeluTanh,
            _ => Activation::None,
        };
        Ok(Operands {
            scalars: self.scalars,
            pointer_mode: pointer_mode as i32,
            matrices: if layouts[3][ORDER] == ROW_MAJOR { [b, a, d] } else { [a, b, d] },
            fused: Some(Fused { c, bias, activation }),
            stream: self.stream,
        })
    }

    /// By cuBLASLt, though its workspace and its algorithm are not used here. It is asked once for each form of call.
    unsafe fn is_accepted(&self, api: &LtApi, form: [&[i64]; 2]) -> bool {
        static ACCEPTED: Memo<4, bool> = Memo::new();
        let Self { handle, of_matmul, layouts, workspace, workspace_bytes, .. } = *self;
        // SAFETY: the caller vouches for the handle, the descriptors and the algorithm.
        unsafe {
            let algorithm = (!self.algorithm.is_null()).then(|| self.algorithm.read_unaligned());
            let [x, y] = form.map(|values| digest(bytemuck::cast_slice(values)));
            let key = [x, y, algorithm.map_or(1, |words| digest(&words)), workspace_bytes as u64];
            let ask = || {
                Ok::<_, ()>(api.accepts([handle, of_matmul], layouts, algorithm, workspace_bytes))
            };
            let is_placed =
                !workspace.is_null() && workspace.addr().is_multiple_of(WORKSPACE_ALIGNMENT);
            (workspace_bytes == 0 || is_placed) && ACCEPTED.get(key, ask) == Ok(true)
        }
    }
}

const fn mask(numbers: &[usize]) -> u128 {
    match numbers {
        [first, others @ ..] => 1 << *first | mask(others),
        [] => 0,
    }
}

fn sides_after(layout: &Layout, operation: i64) -> [i64; 2] {
    if operation == 0 { [layout[ROWS], layout[COLS]] } else { [layout[COLS], layout[ROWS]] }
}

/// A row-major matrix is the transpose of a column-major one. So is a row-major product, of the
/// transposes in the other order.
fn call(
    function: Name,
    [compute_type, transa, transb, epilogue]: [i64; 4],
    [a, b, _, d]: &[Layout; 4],
) -> Call {
    let ([m, n], [_, k]) = (sides_after(d, 0), sides_after(a, transa));
    let (sizes, factors) = match d[ORDER] {
        ROW_MAJOR => ([n, m, k, d[COUNT]], [(b, transb), (a, transa)]),
        _ => ([m, n, k, d[COUNT]], [(a, transa), (b, transb)]),
    };
    let operations = factors.map(|(layout, code)| match code {
        0..=2 if layout[ORDER] != d[ORDER] => i32::from(code == 0),
        _ => code as i32,
    });
    let three = [factors[0].0, factors[1].0, d];
    let (leading_dimensions, types) = (three.map(|x| x[LD]), three.map(|x| x[TYPE] as i32));
    let (compute_type, epilogue) = (compute_type as i32, epilogue as i32);
    Call {
        function,
        sizes,
        leading_dimensions,
        types,
        compute_type,
        operations,
        epilogue,
        math_mode: 0,
    }
}

/// Whether the descriptors go together, and ask only for what the library has.
fn check(
    [compute_type, transa, transb, epilogue]: [i64; 4],
    [scale, _, bias, bias_stride, bias_type]: [i64; 5],
    all @ [a, b, c, d]: &[Layout; 4],
) -> Result<(), Outcome> {
    let ([m, k], [rows_of_b, n], epilogue) =
        (sides_after(a, transa), sides_after(b, transb), epilogue as i32);
    if rows_of_b != k
        || [c, d].map(|x| sides_after(x, 0)) != [[m, n]; 2]
        || all.iter().any(|x| x[COUNT] != d[COUNT])
    {
        return Err(Outcome::Invalid);
    }
    let has_other_bias = epilogue & BIAS != 0 && ![TYPE_OF_D, d[TYPE]].contains(&bias_type);
    if c[TYPE] != d[TYPE] || has_other_bias || scale != i64::from(scale_type(compute_type as i32)) {
        return Err(Outcome::Types);
    }
    let is_known = |x: &Layout| {
        (0..=ROW_MAJOR).contains(&x[ORDER])
            && (0..=POINTER_ARRAY).contains(&x[BATCH_MODE])
            && x[BATCH_MODE] == d[BATCH_MODE]
    };
    // cuBLASLt has epilogues only for a column-major D with strides.
    let can_fuse = [BIAS, RELU, GELU, BIAS | RELU, BIAS | GELU].contains(&epilogue)
        && d[ORDER] != ROW_MAJOR
        && d[BATCH_MODE] != POINTER_ARRAY;
    let is_plain =
        all.iter().all(is_known) && c[ORDER] == d[ORDER] && (epilogue == NO_EPILOGUE || can_fuse);
    is_plain.then_some(()).ok_or(Outcome::Attribute)?;
    // cuBLASLt refuses a bias that the epilogue does not use.
    (epilogue & BIAS != 0 || (bias, bias_stride) == (0, 0)).then_some(()).ok_or(Outcome::Invalid)
}
