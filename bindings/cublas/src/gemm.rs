//! The stand-ins for the functions that take a `cublasHandle_t`: one for each form of arguments.
//!
//! Each is the function number `F` of a copy of cuBLAS, with sizes of the type `I`.
//!
//! # Safety
//! Their arguments must be as the cuBLAS manual says, or else wrong in a way that cuBLAS refuses.

use std::ffi::c_void;
use std::{mem, ptr};

use gemm_ladder::foreign::blas::{self, Placed, listed, single};
use gemm_ladder_run::call::data_type::{C_64F, R_16F, R_64F, is_complex};
use gemm_ladder_run::call::{Call, Outcome, routine};

use crate::api::{Opaque, SUCCESS, Status, compute};
use crate::dispatch::dispatch;
use crate::original::{Api, Original};
use crate::passed;
use crate::product::{NO_EPILOGUE, Operands};

type Pointer = *const c_void;

/// `CUBLAS_GEMM_DEFAULT`, and `CUBLAS_GEMM_DEFAULT_TENSOR_OP`. Any other names a kernel of cuBLAS.
const DEFAULT_ALGORITHMS: [i32; 2] = [-1, 99];

/// The types of A, B and C, the compute type and the algorithm.
type Form = ([i32; 3], i32, i32);

/// Of a function whose name tells the type.
const fn typed(dtype: i32) -> Form {
    let compute_type = match dtype {
        R_16F => compute::F16,
        R_64F | C_64F => compute::F64,
        _ => compute::F32,
    };
    ([dtype; 3], compute_type, DEFAULT_ALGORITHMS[0])
}

/// Of a function whose name tells the type of alpha and beta, and whose arguments those of the matrices.
const fn scaled(of_scalars: i32, types: [i32; 3]) -> Form {
    let fits = is_complex(of_scalars) == is_complex(types[0]);
    (types, if fits { compute::F32 } else { compute::NONE }, DEFAULT_ALGORITHMS[0])
}

/// Defines the stand-in for a GEMM from its parameters after the seven that all have, and from what they mean.
macro_rules! stand_in {
    ($name:ident $(<$dtype:ident>)? ($($parameter:ident: $kind:ty),*) => $beta:ident, $count:expr, $matrices:expr, $form:expr) => {
        #[allow(clippy::too_many_arguments, reason = "they are those of cuBLAS")]
        pub unsafe extern "C" fn $name<const F: usize, const COPY: usize, I: Copy + Into<i64>, $(const $dtype: i32)?>(
            handle: Opaque, transa: i32, transb: i32, m: I, n: I, k: I, alpha: Pointer, $($parameter: $kind),*
        ) -> Status {
            type Real<I> = unsafe extern "C" fn(Opaque, i32, i32, I, I, I, Pointer, $($kind),*) -> Status;
            let (original, sizes) = (Original::get(F, COPY), [m.into(), n.into(), k.into(), $count]);
            // SAFETY: the original has this signature, and the caller vouches for the arguments.
            unsafe {
                let real = mem::transmute::<usize, Real<I>>(original.address);
                let pass_on = || real(handle, transa, transb, m, n, k, alpha, $($parameter),*);
                product((original, handle), (routine::GEMM, 0), [transa, transb], sizes, [alpha, $beta], $matrices, $form, &pass_on)
            }
        }
    };
}

stand_in!(plain<TYPE>(a: Pointer, lda: I, b: Pointer, ldb: I, beta: Pointer, c: Pointer, ldc: I)
    => beta, 1, [single(a, lda.into()), single(b, ldb.into()), single(c, ldc.into())], typed(TYPE));

stand_in!(strided<TYPE>(a: Pointer, lda: I, stride_a: i64, b: Pointer, ldb: I, stride_b: i64,
    beta: Pointer, c: Pointer, ldc: I, stride_c: i64, count: I)
    => beta, count.into(), with_strides([(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)]), typed(TYPE));

stand_in!(batched<TYPE>(a: Pointer, lda: I, b: Pointer, ldb: I, beta: Pointer, c: Pointer, ldc: I, count: I)
    => beta, count.into(), [listed(a, lda.into()), listed(b, ldb.into()), listed(c, ldc.into())], typed(TYPE));

stand_in!(typed_ex<TYPE>(a: Pointer, type_a: i32, lda: I, b: Pointer, type_b: i32, ldb: I,
    beta: Pointer, c: Pointer, type_c: i32, ldc: I)
    => beta, 1, [single(a, lda.into()), single(b, ldb.into()), single(c, ldc.into())],
    scaled(TYPE, [type_a, type_b, type_c]));

stand_in!(ex(a: Pointer, type_a: i32, lda: I, b: Pointer, type_b: i32, ldb: I,
    beta: Pointer, c: Pointer, type_c: i32, ldc: I, compute_type: i32, algorithm: i32)
    => beta, 1, [single(a, lda.into()), single(b, ldb.into()), single(c, ldc.into())],
    ([type_a, type_b, type_c], compute_type, algorithm));

stand_in!(strided_ex(a: Pointer, type_a: i32, lda: I, stride_a: i64, b: Pointer, type_b: i32, ldb: I, stride_b: i64,
    beta: Pointer, c: Pointer, type_c: i32, ldc: I, stride_c: i64, count: I, compute_type: i32, algorithm: i32)
    => beta, count.into(), with_strides([(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)]),
    ([type_a, type_b, type_c], compute_type, algorithm));

stand_in!(batched_ex(a: Pointer, type_a: i32, lda: I, b: Pointer, type_b: i32, ldb: I,
    beta: Pointer, c: Pointer, type_c: i32, ldc: I, count: I, compute_type: i32, algorithm: i32)
    => beta, count.into(), [listed(a, lda.into()), listed(b, ldb.into()), listed(c, ldc.into())],
    ([type_a, type_b, type_c], compute_type, algorithm));

/// A SYRK or a HERK.
#[allow(clippy::too_many_arguments, reason = "they are those of cuBLAS")]
pub unsafe extern "C" fn rank_k<const F: usize, const COPY: usize, I: Copy + Into<i64>, const TYPE: i32, const ROUTINE: i32>(
    handle: Opaque, uplo: i32, trans: i32, n: I, k: I, alpha: Pointer, a: Pointer, lda: I, beta: Pointer, c: Pointer, ldc: I,
) -> Status {
    type Real<I> = unsafe extern "C" fn(Opaque, i32, i32, I, I, Pointer, Pointer, I, Pointer, Pointer, I) -> Status;
    let (original, sizes) = (Original::get(F, COPY), [n.into(), n.into(), k.into(), 1]);
    let matrices = [single(a, lda.into()), single(a, lda.into()), single(c, ldc.into())];
    // SAFETY: the original has this signature, and the caller vouches for the arguments.
    unsafe {
        let real = mem::transmute::<usize, Real<I>>(original.address);
        let pass_on = || real(handle, uplo, trans, n, k, alpha, a, lda, beta, c, ldc);
        product((original, handle), (ROUTINE, uplo), [trans; 2], sizes, [alpha, beta], matrices, typed(TYPE), &pass_on)
    }
}

fn with_strides<I: Into<i64>>(matrices: [(Pointer, I, i64); 3]) -> [Placed; 3] {
    matrices.map(|(first, ld, stride)| blas::strided(first, ld.into(), stride))
}

/// # Safety
/// As for the stand-ins.
#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "it is inlined into each stand-in")]
unsafe fn product(
    (original, handle): (&Original, Opaque),
    (routine, fill_mode): (i32, i32),
    operations: [i32; 2],
    sizes: [i64; 4],
    scalars: [Pointer; 2],
    matrices: [Placed; 3],
    (types, compute_type, algorithm): Form,
    pass_on: &dyn Fn() -> Status,
) -> Status {
    let Api::Handles(api) = &original.api else { return pass_on() };
    let mut math_mode = 0;
    // SAFETY: the caller vouches for the handle, and the pointer is to a live variable.
    let is_read = !handle.is_null() && unsafe { (api.math_mode)(handle, &mut math_mode) } == SUCCESS;
    let (function, leading_dimensions) = (original.name, matrices.map(|matrix| matrix.ld));
    let call = Call { function, sizes, leading_dimensions, types, compute_type, operations, epilogue: NO_EPILOGUE, math_mode, routine, fill_mode };
    if passed::count_again(&call) {
        return pass_on();
    }
    let operands = || {
        let (mut stream, mut pointer_mode, mut sms) = (ptr::null_mut(), 0, 0);
        // SAFETY: as above.
        let is_read = is_read && unsafe {
            (api.stream)(handle, &mut stream) == SUCCESS
                && (api.pointer_mode)(handle, &mut pointer_mode) == SUCCESS
                && (api.sm_count_target)(handle, &mut sms) == SUCCESS
        };
        if !is_read {
            Err(Outcome::Invalid)
        } else if sms != 0 || !DEFAULT_ALGORITHMS.contains(&algorithm) {
            Err(Outcome::Attribute)
        } else {
            Ok(Operands { scalars, pointer_mode, matrices, fused: None, stream })
        }
    };
    // SAFETY: the caller vouches for the arguments.
    unsafe { dispatch(&call, matrices[0].pointer == matrices[1].pointer, &operands, pass_on) }
}
