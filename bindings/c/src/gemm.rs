//! One GEMM.

use std::ffi::c_void;

use gemm_ladder::foreign::Dtype::{C32, C64, F16, F32, F64};
use gemm_ladder::foreign::blas::single;

use crate::arguments::ladderOperation_t;
use crate::gemm_request::gemm;
use crate::gemm_types::{ladderComputeType_t, ladderDataType_t, ladderGemmAlgo_t, mixed};
use crate::handle::ladderHandle_t;
use crate::status::ladderStatus_t;

/// C = alpha * op(A) * op(B) + beta * C, where op(A) is m x k and op(B) is k x n. As in BLAS, beta = 0
/// never reads C, and alpha = 0 never reads A or B. C may not overlap them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f32, a: *const f32, lda: i64, b: *const f32, ldb: i64,
    beta: *const f32, c: *mut f32, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(b, ldb), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F32; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f64, a: *const f64, lda: i64, b: *const f64, ldb: i64,
    beta: *const f64, c: *mut f64, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(b, ldb), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F64; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], matrices) }
}

/// Of __half, as are alpha and beta. The sums are f32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderHgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(b, ldb), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F16; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], matrices) }
}

/// Of cuComplex, or any other pair of floats, as are alpha and beta. On the GPU it must be aligned to
/// 8 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(b, ldb), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([C32; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], matrices) }
}

/// Of cuDoubleComplex, or any other pair of doubles. On the GPU it must be aligned to 16 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(b, ldb), single(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([C64; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], matrices) }
}

/// A and B have one type. C has the same, or is f32 if they have 16 bits. alpha and beta are floats,
/// or with LADDER_COMPUTE_64F doubles, and complex if the matrices are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGemmEx(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, type_a: ladderDataType_t, lda: i64,
    b: *const c_void, type_b: ladderDataType_t, ldb: i64,
    beta: *const c_void, c: *mut c_void, type_c: ladderDataType_t, ldc: i64,
    compute_type: ladderComputeType_t, algo: ladderGemmAlgo_t,
) -> ladderStatus_t {
    let matrices = [single(a, lda), single(b, ldb), single(c, ldc)];
    let types = || mixed([type_a, type_b, type_c], compute_type, algo);
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, types, [transa, transb], [m, n, k, 1], [alpha, beta], matrices) }
}
