//! GEMV, SYMV and HEMV.

use std::ffi::c_void;

use gemm_ladder::foreign::Dtype::{self, C32, C64, F32, F64};
use gemm_ladder::foreign::blas::{PointerMode, columns, matrix, size};
use gemm_ladder::foreign::{Extent, Request, Routine, Strided};
use gemm_ladder::{Complex, Triangle};

use crate::arguments::{ladderFillMode_t, ladderOperation_t, operation, triangle};
use crate::handle::{ladderHandle_t, multiply};
use crate::status::{Result, invalid, ladderStatus_t};

/// The arguments that come before alpha.
#[derive(Clone, Copy)]
enum RoutineArguments {
    Gemv(ladderOperation_t, i64, i64),
    Symv(ladderFillMode_t, i64),
    Hemv(ladderFillMode_t, i64),
}
use RoutineArguments::*;

impl RoutineArguments {
    /// With the sides of A.
    fn routine(self) -> Result<(Routine, (usize, usize))> {
        let square = |routine: fn(Triangle) -> Routine, uplo, n| {
            Ok((routine(triangle(uplo)?), size("n", n).map(|n| (n, n))?))
        };
        match self {
            Gemv(trans, m, n) => {
                Ok((Routine::Gemv(operation("trans", trans)?), (size("m", m)?, size("n", n)?)))
            }
            Symv(uplo, n) => square(Routine::Symv, uplo, n),
            Hemv(uplo, n) => square(Routine::Hemv, uplo, n),
        }
    }
}

fn column(len: usize, name: &'static str, increment: i64) -> Result<Extent> {
    match increment.unsigned_abs() {
        0 => Err(invalid(name, "it is zero")),
        stride => Ok(Extent::new(len, 1, stride as usize, 1)?),
    }
}

/// It checks the arguments in the order of BLAS.
///
/// # Safety
/// As the header says.
unsafe fn level2<T>(
    handle: ladderHandle_t,
    dtype: Dtype,
    form: RoutineArguments,
    [alpha, beta]: [*const T; 2],
    (a, lda): (*const T, i64),
    (x, incx): (*const T, i64),
    (y, incy): (*mut T, i64),
) -> ladderStatus_t {
    let request = |mode: PointerMode| {
        let (routine, (m, n)) = form.routine()?;
        let (outputs, terms) = routine.lengths(m, n);
        let in_a = columns((m, n), ("lda", lda))?;
        let (in_x, in_y) = (column(terms, "incx", incx)?, column(outputs, "incy", incy)?);
        // SAFETY: the caller vouches for both.
        let ([alpha, beta], epilogue) = unsafe { mode.scalars(alpha, beta, dtype) }?;
        let writes = m > 0 && n > 0;
        let reads = writes && alpha != Complex::default();
        let a = matrix(("a", a.cast()), dtype, in_a, reads)?;
        let x = matrix(("x", x.cast()), dtype, in_x, reads)?;
        let y = matrix(("y", y.cast()), dtype, in_y, writes)?;
        let [x, y] = [(x, incx), (y, incy)]
            .map(|(column, increment)| Strided { column, is_backwards: increment < 0 });
        Ok(Request { routine: Some(routine), alpha, a, b: x, beta, c: y, epilogue, structure: Default::default() })
    };
    // SAFETY: the caller vouches for the handle and the operands.
    unsafe { multiply(handle, request) }
}

/// y = alpha * op(A) * x + beta * y, where A is m x n. As in BLAS, a negative increment takes a vector
/// in reverse, and y is left alone if m or n is 0. It may not overlap A or x.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSgemv(
    handle: ladderHandle_t, trans: ladderOperation_t, m: i64, n: i64, alpha: *const f32,
    a: *const f32, lda: i64, x: *const f32, incx: i64, beta: *const f32, y: *mut f32, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, F32, Gemv(trans, m, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDgemv(
    handle: ladderHandle_t, trans: ladderOperation_t, m: i64, n: i64, alpha: *const f64,
    a: *const f64, lda: i64, x: *const f64, incx: i64, beta: *const f64, y: *mut f64, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, F64, Gemv(trans, m, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

/// Of cuComplex, or any other pair of floats. On the GPU it must be aligned to 8 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCgemv(
    handle: ladderHandle_t, trans: ladderOperation_t, m: i64, n: i64, alpha: *const c_void,
    a: *const c_void, lda: i64, x: *const c_void, incx: i64, beta: *const c_void, y: *mut c_void, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, C32, Gemv(trans, m, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

/// Of cuDoubleComplex, or any other pair of doubles. On the GPU it must be aligned to 16 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZgemv(
    handle: ladderHandle_t, trans: ladderOperation_t, m: i64, n: i64, alpha: *const c_void,
    a: *const c_void, lda: i64, x: *const c_void, incx: i64, beta: *const c_void, y: *mut c_void, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, C64, Gemv(trans, m, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

/// y = alpha * A * x + beta * y for a symmetric A, of which only the triangle `uplo` is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderSsymv(
    handle: ladderHandle_t, uplo: ladderFillMode_t, n: i64, alpha: *const f32,
    a: *const f32, lda: i64, x: *const f32, incx: i64, beta: *const f32, y: *mut f32, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, F32, Symv(uplo, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderDsymv(
    handle: ladderHandle_t, uplo: ladderFillMode_t, n: i64, alpha: *const f64,
    a: *const f64, lda: i64, x: *const f64, incx: i64, beta: *const f64, y: *mut f64, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, F64, Symv(uplo, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderCsymv(
    handle: ladderHandle_t, uplo: ladderFillMode_t, n: i64, alpha: *const c_void,
    a: *const c_void, lda: i64, x: *const c_void, incx: i64, beta: *const c_void, y: *mut c_void, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, C32, Symv(uplo, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZsymv(
    handle: ladderHandle_t, uplo: ladderFillMode_t, n: i64, alpha: *const c_void,
    a: *const c_void, lda: i64, x: *const c_void, incx: i64, beta: *const c_void, y: *mut c_void, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, C64, Symv(uplo, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

/// The same for a Hermitian A, whose diagonal's imaginary parts are never read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderChemv(
    handle: ladderHandle_t, uplo: ladderFillMode_t, n: i64, alpha: *const c_void,
    a: *const c_void, lda: i64, x: *const c_void, incx: i64, beta: *const c_void, y: *mut c_void, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, C32, Hemv(uplo, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderZhemv(
    handle: ladderHandle_t, uplo: ladderFillMode_t, n: i64, alpha: *const c_void,
    a: *const c_void, lda: i64, x: *const c_void, incx: i64, beta: *const c_void, y: *mut c_void, incy: i64,
) -> ladderStatus_t {
    // SAFETY: the caller vouches for the arguments.
    unsafe { level2(handle, C64, Hemv(uplo, n), [alpha, beta], (a, lda), (x, incx), (y, incy)) }
}
