//! The stand-in for `cublasLtMatmul`, which reads the call from its descriptors.

use std::ffi::c_void;
use std::mem;

use gemm_ladder::Activation;
use gemm_ladder::foreign::blas::{Bias, Fused, listed, strided};
use gemm_ladder_run::call::data_type::is_complex;
use gemm_ladder_run::call::{Call, Name, Outcome, digest, routine};

use crate::api::{Opaque, Status, compute};
use crate::arithmetic::scale_type;
use crate::descriptors::{Layout, Matmul};
use crate::dispatch::dispatch;
use crate::lt_api::{Algorithm, LtApi};
use crate::memo::Memo;
use crate::original::{Api, Original};
use crate::passed;
use crate::product::{NO_EPILOGUE, Operands};

type Pointer = *const c_void;

/// The bits of `cublasLtEpilogue_t`. Its GELU is the one with tanh.
const RELU: i32 = 2;
const BIAS: i32 = 4;
const GELU: i32 = 32;

const CONJUGATE_TRANSPOSE: i32 = 2;
const ROW_MAJOR: i32 = 1;
const POINTER_ARRAY: i32 = 1;
const TYPE_OF_D: i32 = -1;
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
    // SAFETY: the original has this signature, and the caller vouches for the arguments.
    unsafe {
        let real = mem::transmute::<usize, Real>(original.address);
        let pass_on = move || real(
            handle, of_matmul, alpha, a, of_a, b, of_b, beta, c, of_c, d, of_d,
            algorithm, workspace, workspace_bytes, stream,
        );
        let Api::Lt(api) = &original.api else { return pass_on() };
        let layouts = [of_a, of_b, of_c, of_d];
        if passed::count_again(&read_call(original.name, api, of_matmul, layouts)) {
            return pass_on();
        }
        let arguments = Arguments {
            handle, of_matmul, scalars: [alpha, beta], matrices: [a, b, c, d], layouts,
            algorithm, workspace, workspace_bytes, stream,
        };
        arguments.dispatch(original.name, api, &{ pass_on })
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
    /// It reads the call again, so that [`matmul`] need not store one that it passes on.
    #[inline(never)]
    unsafe fn dispatch(&self, name: Name, api: &LtApi, pass_on: &dyn Fn() -> Status) -> Status {
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            let call = read_call(name, api, self.of_matmul, self.layouts);
            let [a, b, ..] = self.matrices;
            dispatch(&call, a == b, &|| self.operands(&call, api), pass_on)
        }
    }

    unsafe fn operands(&self, call: &Call, api: &LtApi) -> Result<Operands, Outcome> {
        if [self.handle, self.of_matmul].iter().chain(&self.layouts).any(|each| each.is_null()) {
            return Err(Outcome::Invalid);
        }
        // SAFETY: the caller vouches for the arguments, and no descriptor is null.
        let (matmul, layouts) = unsafe {
            let matmul = api.of_matmul.read(self.of_matmul);
            let layouts = self.layouts.map(|layout| api.of_layout.read(layout));
            check(&matmul, &layouts)?;
            let is_known = api.of_matmul.has_no_others(self.of_matmul)
                && self.layouts.iter().all(|&layout| api.of_layout.has_no_others(layout));
            is_known.then_some(()).ok_or(Outcome::Attribute)?;
            self.is_accepted(api, form(call, &matmul, &layouts))
                .then_some(())
                .ok_or(Outcome::Invalid)?;
            (matmul, layouts)
        };
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| match (self.matrices[index], layouts[index]) {
            (array, Layout { ld, batch_mode: POINTER_ARRAY, .. }) => listed(array, ld),
            (first, Layout { ld, stride, .. }) => strided(first, ld, stride),
        });
        let Matmul { epilogue, bias, bias_stride: stride, pointer_mode, .. } = matmul;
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
            pointer_mode,
            matrices: if layouts[3].order == ROW_MAJOR { [b, a, d] } else { [a, b, d] },
            fused: Some(Fused { c, bias, activation }),
            stream: self.stream,
        })
    }

    /// By cuBLASLt, though its workspace and its algorithm are not used here. It is asked once for each form of call.
    unsafe fn is_accepted(&self, api: &LtApi, form: u64) -> bool {
        static ACCEPTED: Memo<3, bool> = Memo::new();
        let Self { handle, of_matmul, layouts, workspace, workspace_bytes, .. } = *self;
        // SAFETY: the caller vouches for the handle, the descriptors and the algorithm.
        unsafe {
            let algorithm = (!self.algorithm.is_null()).then(|| self.algorithm.read_unaligned());
            let key = [form, algorithm.map_or(1, |words| digest(&words)), workspace_bytes as u64];
            let ask = || {
                Ok::<_, ()>(api.accepts([handle, of_matmul], layouts, algorithm, workspace_bytes))
            };
            let is_placed =
                !workspace.is_null() && workspace.addr().is_multiple_of(WORKSPACE_ALIGNMENT);
            (workspace_bytes == 0 || is_placed) && ACCEPTED.get(key, ask) == Ok(true)
        }
    }
}

/// A digest of descriptors that have passed [`check`]. Of the bias's address, only how it is aligned counts.
fn form(call: &Call, matmul: &Matmul, layouts: &[Layout; 4]) -> u64 {
    let Matmul { pointer_mode, operations: [transa, transb], bias, bias_stride, .. } = *matmul;
    let of = |values: [i64; 4]| digest(&values.map(i64::cast_unsigned));
    let [a, b, c, d] = layouts.map(|x| of([x.order.into(), x.ld, x.stride, x.batch_mode.into()]));
    let modes = of([pointer_mode, transa, transb, 0].map(i64::from));
    digest(&[
        call.digest(),
        modes,
        bias as u64 % WORKSPACE_ALIGNMENT as u64,
        bias_stride as u64,
        a,
        b,
        c,
        d,
    ])
}

fn sides_after(&Layout { sides: [rows, cols], .. }: &Layout, operation: i32) -> [i64; 2] {
    if operation == 0 { [rows, cols] } else { [cols, rows] }
}

/// A row-major matrix is the transpose of a column-major one. So is a row-major product, of the
/// transposes in the other order.
///
/// # Safety
/// Each descriptor must be null or live.
#[inline(always)]
unsafe fn read_call(
    function: Name,
    api: &LtApi,
    of_matmul: Opaque,
    [a, b, _, d]: [Opaque; 4],
) -> Call {
    if of_matmul.is_null() | a.is_null() | b.is_null() | d.is_null() {
        // It counts as an empty product of f32.
        return Call {
            function,
            compute_type: compute::F32,
            epilogue: NO_EPILOGUE,
            ..Call::default()
        };
    }
    // SAFETY: they are live.
    let Matmul { compute_type, operations: [transa, transb], epilogue, .. } =
        unsafe { api.of_matmul.read(of_matmul) };
    // SAFETY: as above.
    let [a, b, d] =
        unsafe { [api.of_layout.read(a), api.of_layout.read(b), api.of_layout.read(d)] };
    let ([m, n], [_, k]) = (d.sides, sides_after(&a, transa));
    let (sizes, [(a, transa), (b, transb)]) = match d.order {
        ROW_MAJOR => ([n, m, k, d.count.into()], [(b, transb), (a, transa)]),
        _ => ([m, n, k, d.count.into()], [(a, transa), (b, transb)]),
    };
    let operation = |layout: Layout, code| match code {
        0..=2 if layout.order != d.order => i32::from(code == 0),
        _ => code,
    };
    Call {
        function,
        sizes,
        leading_dimensions: [a.ld, b.ld, d.ld],
        types: [a.dtype, b.dtype, d.dtype],
        compute_type,
        operations: [operation(a, transa), operation(b, transb)],
        epilogue,
        math_mode: 0,
        routine: routine::GEMM,
        fill_mode: 0,
    }
}

/// Whether the descriptors go together, and ask only for what the library has.
fn check(matmul: &Matmul, all @ [a, b, c, d]: &[Layout; 4]) -> Result<(), Outcome> {
    let &Matmul { operations: [transa, transb], epilogue, bias, bias_stride, .. } = matmul;
    let ([m, k], [rows_of_b, n]) = (sides_after(a, transa), sides_after(b, transb));
    if rows_of_b != k || [c.sides, d.sides] != [[m, n]; 2] || all.iter().any(|x| x.count != d.count)
    {
        return Err(Outcome::Invalid);
    }
    let has_other_bias = epilogue & BIAS != 0 && ![TYPE_OF_D, d.dtype].contains(&matmul.bias_type);
    if c.dtype != d.dtype
        || has_other_bias
        || matmul.scale_type != scale_type(matmul.compute_type, d.dtype)
    {
        return Err(Outcome::Types);
    }
    let is_known = |x: &Layout| {
        (0..=ROW_MAJOR).contains(&x.order)
            && (0..=POINTER_ARRAY).contains(&x.batch_mode)
            && x.batch_mode == d.batch_mode
    };
    // cuBLASLt has epilogues only for a real, column-major D with strides.
    let can_fuse = [BIAS, RELU, GELU, BIAS | RELU, BIAS | GELU].contains(&epilogue)
        && !is_complex(d.dtype)
        && d.order != ROW_MAJOR
        && d.batch_mode != POINTER_ARRAY;
    // In the other order than D's that would leave a conjugate with no transpose, which BLAS lacks.
    let is_only_conjugated = |x: &Layout, operation| {
        is_complex(x.dtype) && operation == CONJUGATE_TRANSPOSE && x.order != d.order
    };
    let is_plain = all.iter().all(is_known)
        && !is_only_conjugated(a, transa)
        && !is_only_conjugated(b, transb)
        && c.order == d.order
        && (epilogue == NO_EPILOGUE || can_fuse);
    is_plain.then_some(()).ok_or(Outcome::Attribute)?;
    // cuBLASLt refuses a bias that the epilogue does not use.
    (epilogue & BIAS != 0 || (bias, bias_stride) == (0, 0)).then_some(()).ok_or(Outcome::Invalid)
}
