//! GEMM, alone and in strided batches.

use std::ffi::{c_int, c_void};

use gemm_ladder::Op;
use gemm_ladder::foreign::Dtype::{self, Bf16, F16, F32, F64};
use gemm_ladder::foreign::Request;

use crate::arguments::{at_least, columns, ladderOperation_t, matrix, named, operation, scalars, size};
use crate::handle::{ladderHandle_t, multiply};
use crate::status::{Failure, LADDER_STATUS_NOT_SUPPORTED, Result, ladderStatus_t};

/// One of LADDER_R_*, or the CUDA_R_* of the same name.
pub type ladderDataType_t = c_int;

pub const LADDER_R_32F: ladderDataType_t = 0;
pub const LADDER_R_64F: ladderDataType_t = 1;
pub const LADDER_R_16F: ladderDataType_t = 2;
pub const LADDER_R_16BF: ladderDataType_t = 14;

/// The type of the sums, of alpha and of beta: one of LADDER_COMPUTE_*.
pub type ladderComputeType_t = c_int;

pub const LADDER_COMPUTE_32F: ladderComputeType_t = 68;
pub const LADDER_COMPUTE_64F: ladderComputeType_t = 70;

/// One of LADDER_GEMM_*, which mean the same: the library chooses the kernel.
pub type ladderGemmAlgo_t = c_int;

pub const LADDER_GEMM_DEFAULT: ladderGemmAlgo_t = -1;
pub const LADDER_GEMM_DEFAULT_TENSOR_OP: ladderGemmAlgo_t = 99;

/// Of A and B, of C, and of alpha and beta.
type GemmTypes = [Dtype; 3];

/// A pointer, a leading dimension and a stride.
type Placed<T> = (*const T, i64, i64);

/// It checks the arguments in the order of BLAS.
///
/// # Safety
/// As the header says.
#[allow(clippy::too_many_arguments, reason = "they are those of BLAS")]
unsafe fn gemm<T>(
    handle: ladderHandle_t,
    types: impl FnOnce() -> Result<GemmTypes>,
    [transa, transb]: [ladderOperation_t; 2],
    [m, n, k, count]: [i64; 4],
    [alpha, beta]: [*const T; 2],
    (a, lda, stride_a): Placed<T>,
    (b, ldb, stride_b): Placed<T>,
    (c, ldc, stride_c): Placed<T>,
) -> ladderStatus_t {
    let request = || {
        let [of_inputs, of_c, of_scalars] = types()?;
        let (transa, transb) = (operation("transa", transa)?, operation("transb", transb)?);
        let (m, n, k) = (size("m", m)?, size("n", n)?, size("k", k)?);
        let count = size("count", count)?;
        let extent = |op, (rows, cols), ld, (name, stride)| -> Result<_> {
            let one = match op {
                Op::Plain => columns((rows, cols), ld)?,
                _ => columns((cols, rows), ld)?.transposed(),
            };
            Ok(one.batched(count, at_least(name, if count > 1 { stride } else { 0 }, 0)?)?)
        };
        let in_a = extent(transa, (m, k), ("lda", lda), ("stride_a", stride_a))?;
        let in_b = extent(transb, (k, n), ("ldb", ldb), ("stride_b", stride_b))?;
        let in_c = extent(Op::Plain, (m, n), ("ldc", ldc), ("stride_c", stride_c))?;
        // SAFETY: the caller vouches for both.
        let [alpha, beta] = unsafe { scalars(alpha, beta, of_scalars) }?.map(|z| z.re);
        let reads = alpha != 0.0 && m > 0 && n > 0;
        let a = matrix(("a", a.cast()), of_inputs, in_a, reads)?;
        let b = matrix(("b", b.cast()), of_inputs, in_b, reads)?;
        Ok(Request::gemm(alpha, a, b, beta, matrix(("c", c.cast()), of_c, in_c, true)?))
    };
    // SAFETY: the caller vouches for the handle and the matrices.
    unsafe { multiply(handle, request) }
}

fn mixed(
    codes: [ladderDataType_t; 3],
    compute_type: ladderComputeType_t,
    algo: ladderGemmAlgo_t,
) -> Result<GemmTypes> {
    named("algo", algo, &[(LADDER_GEMM_DEFAULT, ()), (LADDER_GEMM_DEFAULT_TENSOR_OP, ())])?;
    let dtypes =
        [(LADDER_R_32F, F32), (LADDER_R_64F, F64), (LADDER_R_16F, F16), (LADDER_R_16BF, Bf16)];
    let accumulators = [(LADDER_COMPUTE_32F, F32), (LADDER_COMPUTE_64F, F64)];
    let accumulator = named("compute_type", compute_type, &accumulators);
    match (codes.map(|code| named("type", code, &dtypes)), accumulator) {
        ([Ok(a), Ok(b), Ok(c)], Ok(accumulator))
            if a.check_product(("b", b), ("c", c)).is_ok() && a.accumulator() == accumulator =>
        {
            Ok([a, c, accumulator])
        }
        _ => {
            let words = format!(
                "there is no kernel for the types {codes:?} with compute_type {compute_type}: a and b \
                 must have one real type, c that or for 16 bits LADDER_R_32F, and compute_type must \
                 be LADDER_COMPUTE_32F, or for LADDER_R_64F LADDER_COMPUTE_64F"
            );
            Err(Failure(LADDER_STATUS_NOT_SUPPORTED, words))
        }
    }
}

/// C = alpha * op(A) * op(B) + beta * C, where op(A) is m x k and op(B) is k x n. As in BLAS, beta = 0
/// never reads C, and alpha = 0 never reads A or B. C may not overlap them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f32, a: *const f32, lda: i64, b: *const f32, ldb: i64,
    beta: *const f32, c: *mut f32, ldc: i64,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, 0), (b, ldb, 0), (c.cast_const(), ldc, 0));
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F32; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], a, b, c) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f64, a: *const f64, lda: i64, b: *const f64, ldb: i64,
    beta: *const f64, c: *mut f64, ldc: i64,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, 0), (b, ldb, 0), (c.cast_const(), ldc, 0));
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F64; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], a, b, c) }
}

/// Of __half, as are alpha and beta. The sums are f32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderHgemm(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, b: *const c_void, ldb: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, 0), (b, ldb, 0), (c.cast_const(), ldc, 0));
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F16; 3]), [transa, transb], [m, n, k, 1], [alpha, beta], a, b, c) }
}

/// A and B have one type. C has the same, or is f32 if they have 16 bits. alpha and beta are floats,
/// or with LADDER_COMPUTE_64F doubles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGemmEx(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, type_a: ladderDataType_t, lda: i64,
    b: *const c_void, type_b: ladderDataType_t, ldb: i64,
    beta: *const c_void, c: *mut c_void, type_c: ladderDataType_t, ldc: i64,
    compute_type: ladderComputeType_t, algo: ladderGemmAlgo_t,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, 0), (b, ldb, 0), (c.cast_const(), ldc, 0));
    let types = || mixed([type_a, type_b, type_c], compute_type, algo);
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, types, [transa, transb], [m, n, k, 1], [alpha, beta], a, b, c) }
}

/// `count` GEMMs, whose matrices lie a stride of elements apart. A stride of 0 repeats an input.
/// The matrices of C may interleave, but not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f32, a: *const f32, lda: i64, stride_a: i64,
    b: *const f32, ldb: i64, stride_b: i64,
    beta: *const f32, c: *mut f32, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, stride_a), (b, ldb, stride_b), (c.cast_const(), ldc, stride_c));
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F32; 3]), [transa, transb], [m, n, k, count], [alpha, beta], a, b, c) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const f64, a: *const f64, lda: i64, stride_a: i64,
    b: *const f64, ldb: i64, stride_b: i64,
    beta: *const f64, c: *mut f64, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, stride_a), (b, ldb, stride_b), (c.cast_const(), ldc, stride_c));
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F64; 3]), [transa, transb], [m, n, k, count], [alpha, beta], a, b, c) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderHgemmStridedBatched(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, lda: i64, stride_a: i64,
    b: *const c_void, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *mut c_void, ldc: i64, stride_c: i64, count: i64,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, stride_a), (b, ldb, stride_b), (c.cast_const(), ldc, stride_c));
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, || Ok([F16; 3]), [transa, transb], [m, n, k, count], [alpha, beta], a, b, c) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGemmStridedBatchedEx(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, type_a: ladderDataType_t, lda: i64, stride_a: i64,
    b: *const c_void, type_b: ladderDataType_t, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *mut c_void, type_c: ladderDataType_t, ldc: i64, stride_c: i64,
    count: i64, compute_type: ladderComputeType_t, algo: ladderGemmAlgo_t,
) -> ladderStatus_t {
    let (a, b, c) = ((a, lda, stride_a), (b, ldb, stride_b), (c.cast_const(), ldc, stride_c));
    let types = || mixed([type_a, type_b, type_c], compute_type, algo);
    // SAFETY: the caller vouches for the arguments.
    unsafe { gemm(handle, types, [transa, transb], [m, n, k, count], [alpha, beta], a, b, c) }
}
