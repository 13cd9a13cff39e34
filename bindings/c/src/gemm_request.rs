//! Turns the arguments that all GEMMs share into a request.

use std::ffi::c_void;

use gemm_ladder::Op;
use gemm_ladder::foreign::{Extent, Operand, Request};

use crate::arguments::{
    PointerMode, at_least, columns, ladderOperation_t, matrix, operation, size,
};
use crate::gemm_types::GemmTypes;
use crate::handle::{ladderHandle_t, multiply};
use crate::status::{Result, ladderStatus_t};

/// What the header calls a matrix, its leading dimension and its stride.
pub type Names = [&'static str; 3];

pub const NAMES_OF_C: Names = ["c", "ldc", "stride_c"];

/// Where the matrices of a batch lie.
#[derive(Clone, Copy)]
pub struct Placed {
    pub pointer: *const c_void,
    ld: i64,
    /// None if the pointer is to an array with a pointer to each.
    stride: Option<i64>,
}

pub fn strided<T>(first: *const T, ld: i64, stride: i64) -> Placed {
    Placed { pointer: first.cast(), ld, stride: Some(stride) }
}

pub fn single<T>(matrix: *const T, ld: i64) -> Placed {
    strided(matrix, ld, 0)
}

pub fn listed<T>(array: *const T, ld: i64) -> Placed {
    Placed { pointer: array.cast(), ld, stride: None }
}

impl Placed {
    /// Of `count` matrices that have these rows and columns once `op` is applied.
    pub fn extent(
        self,
        [_, ld, stride]: Names,
        op: Op,
        [rows, cols, count]: [usize; 3],
    ) -> Result<Extent> {
        let one = match op {
            Op::Plain => columns((rows, cols), (ld, self.ld))?,
            _ => columns((cols, rows), (ld, self.ld))?.transposed(),
        };
        Ok(match self.stride {
            Some(step) => {
                one.batched(count, at_least(stride, if count > 1 { step } else { 0 }, 0)?)?
            }
            None => one.through_pointers(count)?,
        })
    }
}

/// It checks the arguments in the order of BLAS.
///
/// # Safety
/// As for [`PointerMode::scalars`].
pub unsafe fn request<T>(
    mode: PointerMode,
    [of_inputs, of_output, of_scalars]: GemmTypes,
    [transa, transb]: [ladderOperation_t; 2],
    [m, n, k, count]: [i64; 4],
    [alpha, beta]: [*const T; 2],
    [a, b]: [Placed; 2],
    (names, output): (Names, Placed),
) -> Result<Request<Operand>> {
    let (transa, transb) = (operation("transa", transa)?, operation("transb", transb)?);
    let (m, n, k) = (size("m", m)?, size("n", n)?, size("k", k)?);
    let count = size("count", count)?;
    let in_a = a.extent(["a", "lda", "stride_a"], transa, [m, k, count])?;
    let in_b = b.extent(["b", "ldb", "stride_b"], transb, [k, n, count])?;
    let in_output = output.extent(names, Op::Plain, [m, n, count])?;
    // SAFETY: the caller vouches for both.
    let ([alpha, beta], epilogue) = unsafe { mode.scalars(alpha, beta, of_scalars) }?;
    let reads = alpha.re != 0.0 && m > 0 && n > 0;
    let a = matrix(("a", a.pointer), of_inputs, in_a, reads)?;
    let b = matrix(("b", b.pointer), of_inputs, in_b, reads)?;
    let output = matrix((names[0], output.pointer), of_output, in_output, true)?;
    Ok(Request { epilogue, ..Request::gemm(alpha.re, a, b, beta.re, output) })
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
    [a, b, c]: [Placed; 3],
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the handle, the scalars and the matrices.
    unsafe {
        multiply(handle, |mode| {
            request(mode, types()?, ops, sizes, scalars, [a, b], (NAMES_OF_C, c))
        })
    }
}
