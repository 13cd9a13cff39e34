//! Turns the arguments that all GEMMs share into a request.

use gemm_ladder::foreign::blas::{BlasGemm, Fused, GemmTypes, Placed};

use crate::arguments::{ladderOperation_t, operation};
use crate::handle::{ladderHandle_t, multiply};
use crate::status::{Result, ladderStatus_t};

/// The body of every GEMM. `form` reads its types, and its epilogue if it has one.
///
/// # Safety
/// As the header says.
pub unsafe fn fused_gemm<T>(
    handle: ladderHandle_t,
    form: impl FnOnce() -> Result<(GemmTypes, Option<Fused>)>,
    [transa, transb]: [ladderOperation_t; 2],
    sizes: [i64; 4],
    scalars: [*const T; 2],
    matrices: [Placed; 3],
) -> ladderStatus_t {
    let request = |mode| {
        let ((types, fused), scalars) = (form()?, scalars.map(<*const T>::cast));
        let ops = [operation("transa", transa)?, operation("transb", transb)?];
        // SAFETY: the caller vouches for the scalars.
        Ok(unsafe {
            BlasGemm { types, ops, sizes, scalars, matrices, fused, triangle: None }.request(mode)
        }?)
    };
    // SAFETY: the caller vouches for the handle and the matrices.
    unsafe { multiply(handle, request) }
}

/// The body of each GEMM of cuBLAS.
///
/// # Safety
/// As the header says.
pub unsafe fn gemm<T>(
    handle: ladderHandle_t,
    types: impl FnOnce() -> Result<GemmTypes>,
    ops: [ladderOperation_t; 2],
    sizes: [i64; 4],
    scalars: [*const T; 2],
    matrices: [Placed; 3],
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { fused_gemm(handle, || Ok((types()?, None)), ops, sizes, scalars, matrices) }
}
