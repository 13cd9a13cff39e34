//! The stand-in for `cublasLtMatmul`, which reads the call from its descriptors.

use std::ffi::c_void;
use std::{array, mem};

use gemm_ladder::Activation;
use gemm_ladder::foreign::blas::{Bias, Fused, Placed, listed, strided};
use gemm_ladder_run::call::{Call, Name, Outcome, digest};

use crate::api::{Opaque, Status};
use crate::dispatch::dispatch;
use crate::lt_api::{Algorithm, LtApi};
use crate::memo::Memo;
use crate::original::{Api, Original};
use crate::product::{Asked, NO_EPILOGUE};

type Pointer = *const c_void;

/// The numbers of the attributes that are read, in the order of [`Matmul`]'s fields and of [`Layout`]'s.
/// A call is passed on if any other has been changed.
const OF_MATMUL: [usize; 9] = [0, 1, 2, 3, 4, 7, 8, 10, 26];
const OF_LAYOUT: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 8];

/// The bits of `cublasLtEpilogue_t`. Its GELU is the one with tanh.
const RELU: i32 = 2;
const BIAS: i32 = 4;
const GELU: i32 = 32;

const ROW_MAJOR: i32 = 1;
const POINTER_ARRAY: i32 = 1;
const TYPE_OF_D: i32 = -1;
const WORKSPACE_ALIGNMENT: usize = 256;

struct Matmul {
    compute_type: i32,
    scale_type: i32,
    pointer_mode: i32,
    operations: [i32; 2],
    epilogue: i32,
    bias: Pointer,
    bias_stride: i64,
    bias_type: i32,
}

#[derive(Clone, Copy)]
struct Layout {
    dtype: i32,
    order: i32,
    sides: [i64; 2],
    ld: i64,
    count: i64,
    stride: i64,
    batch_mode: i32,
}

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
        let mut is_read = !self.handle.is_null();
        let mut or_note = |value: Option<i64>| {
            is_read &= value.is_some();
            value.unwrap_or(0)
        };
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            let of_matmul =
                OF_MATMUL.map(|number| or_note(api.of_matmul.read(self.of_matmul, number)));
            let of_layouts = (self.layouts)
                .map(|layout| OF_LAYOUT.map(|number| or_note(api.of_layout.read(layout, number))));
            let (matmul, layouts) = (Matmul::new(of_matmul), of_layouts.map(Layout::new));
            let objection =
                if is_read { matmul.objection(layouts) } else { Some(Outcome::Invalid) };
            let asked = self.asked(original.name, &matmul, layouts);
            let examine = || self.examine(api, of_matmul, of_layouts.as_flattened());
            dispatch(&asked, objection, &examine, pass_on)
        }
    }

    fn asked(&self, function: Name, matmul: &Matmul, layouts: [Layout; 4]) -> Asked {
        let Matmul { compute_type, scale_type, pointer_mode, epilogue, .. } = *matmul;
        let ([m, n], count) = (layouts[3].sides, layouts[3].count);
        let k = layouts[0].sides_after(matmul.operations[0])[1];
        let [a, b, c, d] = array::from_fn(|i| layouts[i].placed(self.matrices[i]));
        // A row-major matrix is the transpose of a column-major one. So is the product, of the
        // transposes in the other order.
        let is_transposed = layouts[3].order == ROW_MAJOR;
        let [mut first, mut second] = [(0, a), (1, b)].map(|(i, placed)| {
            let (code, layout) = (matmul.operations[i], layouts[i]);
            let flips = (layout.order == ROW_MAJOR) != is_transposed && (0..=2).contains(&code);
            (placed, layout.dtype, if flips { i32::from(code == 0) } else { code })
        });
        if is_transposed {
            mem::swap(&mut first, &mut second);
        }
        let matrices = [first.0, second.0, d];
        let call = Call {
            function,
            sizes: if is_transposed { [n, m, k, count] } else { [m, n, k, count] },
            leading_dimensions: matrices.map(|matrix| matrix.ld),
            types: [first.1, second.1, layouts[3].dtype],
            compute_type,
            operations: [first.2, second.2],
            epilogue,
            math_mode: 0,
        };
        let bias = Bias { pointer: matmul.bias, stride: matmul.bias_stride, is_per_row: true };
        let activation = match epilogue & !BIAS {
            RELU => Activation::Relu,
            GELU => Activation::GeluTanh,
            _ => Activation::None,
        };
        let fused = Some(Fused { c, bias: (epilogue & BIAS != 0).then_some(bias), activation });
        let Self { scalars, stream, .. } = *self;
        Asked { call, scale_type, scalars, pointer_mode, matrices, fused, stream }
    }

    /// What takes too long to ask of every call: whether any other attribute is set, and whether
    /// cuBLASLt would have refused it, though its workspace and its algorithm are not used here.
    unsafe fn examine(
        &self,
        api: &LtApi,
        mut attributes: [i64; OF_MATMUL.len()],
        of_layouts: &[i64],
    ) -> Result<(), Outcome> {
        static ACCEPTED: Memo<4, bool> = Memo::new();
        let Self { handle, of_matmul, layouts, workspace, workspace_bytes, .. } = *self;
        // SAFETY: the caller vouches for the handle, the descriptors and the algorithm.
        unsafe {
            if !api.of_matmul.has_only(of_matmul, &OF_MATMUL)
                || !layouts.iter().all(|&layout| api.of_layout.has_only(layout, &OF_LAYOUT))
            {
                return Err(Outcome::Attribute);
            }
            let algorithm = (!self.algorithm.is_null()).then(|| self.algorithm.read_unaligned());
            // Of the bias's address, only how it is aligned.
            let [.., bias, _, _] = &mut attributes;
            *bias %= WORKSPACE_ALIGNMENT as i64;
            let [x, y] =
                [&attributes, of_layouts].map(|values| digest(bytemuck::cast_slice(values)));
            let key = [x, y, algorithm.map_or(1, |words| digest(&words)), workspace_bytes as u64];
            let ask = || Ok(api.accepts([handle, of_matmul], layouts, algorithm, workspace_bytes));
            let is_placed =
                !workspace.is_null() && workspace.addr().is_multiple_of(WORKSPACE_ALIGNMENT);
            let is_valid =
                (workspace_bytes == 0 || is_placed) && ACCEPTED.get::<Outcome>(key, ask)?;
            is_valid.then_some(()).ok_or(Outcome::Invalid)
        }
    }
}

impl Matmul {
    fn new(values: [i64; OF_MATMUL.len()]) -> Self {
        let [compute_type, scale_type, pointer_mode, transa, transb, epilogue, _, _, bias_type] =
            values.map(|value| value as i32);
        let ([.., bias, bias_stride, _], operations) = (values, [transa, transb]);
        let bias = bias as Pointer;
        Self {
            compute_type,
            scale_type,
            pointer_mode,
            operations,
            epilogue,
            bias,
            bias_stride,
            bias_type,
        }
    }

    /// Why a call with these layouts cannot be taken, whatever its size.
    fn objection(&self, all @ [a, b, c, d]: [Layout; 4]) -> Option<Outcome> {
        let ([m, k], [rows_of_b, n]) =
            (a.sides_after(self.operations[0]), b.sides_after(self.operations[1]));
        let (is_fused, has_bias) = (self.epilogue != NO_EPILOGUE, self.epilogue & BIAS != 0);
        if rows_of_b != k
            || [c.sides, d.sides] != [[m, n]; 2]
            || all.iter().any(|x| x.count != d.count)
        {
            Some(Outcome::Invalid)
        } else if c.dtype != d.dtype
            || (has_bias && ![TYPE_OF_D, d.dtype].contains(&self.bias_type))
        {
            Some(Outcome::Types)
        } else {
            let is_known = |x: &Layout| {
                (0..=ROW_MAJOR).contains(&x.order)
                    && (0..=POINTER_ARRAY).contains(&x.batch_mode)
                    && x.batch_mode == d.batch_mode
            };
            // cuBLASLt has epilogues only for a column-major D with strides.
            let can_fuse = [BIAS, RELU, GELU, BIAS | RELU, BIAS | GELU].contains(&self.epilogue)
                && d.order != ROW_MAJOR
                && d.batch_mode != POINTER_ARRAY;
            (!all.iter().all(is_known) || c.order != d.order || (is_fused && !can_fuse))
                .then_some(Outcome::Attribute)
        }
    }
}

impl Layout {
    fn new(
        [dtype, order, rows, cols, ld, count, stride, batch_mode]: [i64; OF_LAYOUT.len()],
    ) -> Self {
        let [dtype, order, count, batch_mode] = [dtype, order, count, batch_mode].map(|x| x as i32);
        Self { dtype, order, sides: [rows, cols], ld, count: count.into(), stride, batch_mode }
    }

    fn sides_after(self, operation: i32) -> [i64; 2] {
        let [rows, cols] = self.sides;
        if operation == 0 { [rows, cols] } else { [cols, rows] }
    }

    fn placed(self, pointer: Pointer) -> Placed {
        match self.batch_mode {
            POINTER_ARRAY => listed(pointer, self.ld),
            _ => strided(pointer, self.ld, self.stride),
        }
    }
}
