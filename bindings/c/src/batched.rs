//! Batches of GEMMs, with strides or as arrays of pointers.

use std::ffi::c_void;

use gemm_ladder::foreign::Dtype::{C32, C64, F16, F32, F64};
use gemm_ladder::foreign::blas::{listed, strided};

use crate::arguments::ladderOperation_t;
use crate::gemm_request::gemm;
use crate::gemm_types::{ladderComputeType_t, ladderDataType_t, ladderGemmAlgo_t, mixed};
use crate::handle::ladderHandle_t;
use crate::status::ladderStatus_t;

/// `count` GEMMs, whose matrices lie a stride of elements apart. A stride of 0 repeats an input.
/// The matrices of C may interleave, but not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f32, a: *const f32, lda: i64, stride_a: i64,
    b: *const f32, ldb: i64, stride_b: i64,
    beta: *const f32, c: *mut f32, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(c, ldc, stride_c)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F32; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f64, a: *const f64, lda: i64, stride_a: i64,
    b: *const f64, ldb: i64, stride_b: i64,
    beta: *const f64, c: *mut f64, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(c, ldc, stride_c)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F64; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderHgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, stride_a: i64,
    b: *const c_void, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(c, ldc, stride_c)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F16; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, stride_a: i64,
    b: *const c_void, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(c, ldc, stride_c)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([C32; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, stride_a: i64,
    b: *const c_void, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(c, ldc, stride_c)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([C64; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGemmStridedBatchedEx(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, type_a: ladderDataType_t, lda: i64, stride_a: i64,
    b: *const c_void, type_b: ladderDataType_t, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *mut c_void, type_c: ladderDataType_t, ldc: i64, stride_c: i64,
    count: i64, compute_type: ladderComputeType_t, algo: ladderGemmAlgo_t,
) -> ladderStatus_t {
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(c, ldc, stride_c)];
    let types = || mixed([type_a, type_b, type_c], compute_type, algo);
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, types, [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

/// `count` GEMMs, where `a`, `b` and `c` are arrays in GPU memory with a pointer to each matrix. They
/// are read when the product runs, so nothing checks their pointers: each must be aligned to an
/// element, and no matrix of C may overlap any other matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSgemmBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f32, a: *const *const f32, lda: i64, b: *const *const f32, ldb: i64,
    beta: *const f32, c: *const *mut f32, ldc: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [listed(a, lda), listed(b, ldb), listed(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F32; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDgemmBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f64, a: *const *const f64, lda: i64, b: *const *const f64, ldb: i64,
    beta: *const f64, c: *const *mut f64, ldc: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [listed(a, lda), listed(b, ldb), listed(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F64; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

/// `a`, `b` and `c` are arrays of pointers to __half.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderHgemmBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *const c_void, ldc: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [listed(a, lda), listed(b, ldb), listed(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F16; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

/// `a`, `b` and `c` are arrays of pointers to cuComplex.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCgemmBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *const c_void, ldc: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [listed(a, lda), listed(b, ldb), listed(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([C32; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

/// `a`, `b` and `c` are arrays of pointers to cuDoubleComplex.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZgemmBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *const c_void, ldc: i64, count: i64,
) -> ladderStatus_t {
    let matrices = [listed(a, lda), listed(b, ldb), listed(c, ldc)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([C64; 3]), [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGemmBatchedEx(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const *const c_void, type_a: ladderDataType_t, lda: i64,
    b: *const *const c_void, type_b: ladderDataType_t, ldb: i64,
    beta: *const c_void, c: *const *mut c_void, type_c: ladderDataType_t, ldc: i64,
    count: i64, compute_type: ladderComputeType_t, algo: ladderGemmAlgo_t,
) -> ladderStatus_t {
    let matrices = [listed(a, lda), listed(b, ldb), listed(c, ldc)];
    let types = || mixed([type_a, type_b, type_c], compute_type, algo);
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, types, [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}
