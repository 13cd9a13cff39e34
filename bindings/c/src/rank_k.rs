//! SYRK and HERK.

use std::ffi::c_void;

use gemm_ladder::foreign::Dtype::{self, C32, C64, F32, F64};
use gemm_ladder::foreign::blas::RankK::{self, Herk, Syrk};
use gemm_ladder::foreign::blas::{BlasGemm, Placed, single};

use crate::arguments::{ladderFillMode_t, ladderOperation_t, operation, triangle};
use crate::gemm_types::{ladderDataType_t, of_syrk};
use crate::handle::{ladderHandle_t, multiply};
use crate::status::{Result, ladderStatus_t};

/// # Safety
/// As the header says.
unsafe fn rank_k<T>(
    handle: ladderHandle_t,
    routine: RankK,
    types: impl FnOnce() -> Result<[Dtype; 2]>,
    (uplo, trans): (ladderFillMode_t, ladderOperation_t),
    sizes: [i64; 2],
    scalars: [*const T; 2],
    matrices: [Placed; 2],
) -> ladderStatus_t {
    let request = |mode| {
        let (types, form) = (types()?, (triangle(uplo)?, operation("trans", trans)?));
        let product = BlasGemm::rank_k(routine, types, form, sizes, scalars.map(<*const T>::cast), matrices)?;
        // SAFETY: the caller vouches for the scalars.
        Ok(unsafe { product.request(mode) }?)
    };
    // SAFETY: the caller vouches for the handle and the matrices.
    unsafe { multiply(handle, request) }
}

/// C = alpha * op(A) * op(A)^T + beta * C in the triangle `uplo` of C, where op(A) is n x k. The other
/// triangle is neither read nor written. Otherwise the rules are those of a GEMM.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSsyrk(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const f32, a: *const f32, lda: i64, beta: *const f32, c: *mut f32, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Syrk, || Ok([F32; 2]), (uplo, trans), [n, k], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDsyrk(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const f64, a: *const f64, lda: i64, beta: *const f64, c: *mut f64, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Syrk, || Ok([F64; 2]), (uplo, trans), [n, k], [alpha, beta], matrices) }
}

/// Nothing is conjugated, so as in BLAS `trans` may not be LADDER_OP_C.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCsyrk(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, beta: *const c_void, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Syrk, || Ok([C32; 2]), (uplo, trans), [n, k], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZsyrk(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, beta: *const c_void, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Syrk, || Ok([C64; 2]), (uplo, trans), [n, k], [alpha, beta], matrices) }
}

/// A SYRK of any type, with the arguments of cublasCsyrkEx. C has the type of A, or is f32 if that has
/// 16 bits. alpha and beta have the type of A, or for 16 bits are floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSyrkEx(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, type_a: ladderDataType_t, lda: i64,
    beta: *const c_void, c: *mut c_void, type_c: ladderDataType_t, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Syrk, || of_syrk(type_a, type_c), (uplo, trans), [n, k], [alpha, beta], matrices) }
}

/// C = alpha * op(A) * op(A)^H + beta * C in the triangle `uplo`, with a real alpha and beta. As in BLAS,
/// `trans` may not be LADDER_OP_T, and the imaginary parts of C's diagonal count as 0 and are set to 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCherk(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const f32, a: *const c_void, lda: i64, beta: *const f32, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Herk, || Ok([C32; 2]), (uplo, trans), [n, k], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZherk(
    handle: ladderHandle_t, uplo: ladderFillMode_t, trans: ladderOperation_t, n: i64, k: i64,
    alpha: *const f64, a: *const c_void, lda: i64, beta: *const f64, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { rank_k(handle, Herk, || Ok([C64; 2]), (uplo, trans), [n, k], [alpha, beta], matrices) }
}
