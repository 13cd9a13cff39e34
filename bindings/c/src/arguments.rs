//! Reads the arguments that the products share, and refuses them by their names in the header.

use std::ffi::{c_int, c_void};

use gemm_ladder::foreign::{Dtype, Epilogue, Extent, Operand, checked_side};
use gemm_ladder::half::f16;
use gemm_ladder::{Complex, Op};

use crate::status::{Result, invalid};

/// What a product makes of a matrix: one of LADDER_OP_*.
pub type ladderOperation_t = c_int;

pub const LADDER_OP_N: ladderOperation_t = 0;
/// The transpose.
pub const LADDER_OP_T: ladderOperation_t = 1;
/// The conjugate transpose, which for a real type is the transpose.
pub const LADDER_OP_C: ladderOperation_t = 2;

/// What one of the header's constants stands for.
pub fn named<T: Copy>(name: &'static str, code: c_int, table: &[(c_int, T)]) -> Result<T> {
    table.iter().find(|row| row.0 == code).map(|row| row.1).ok_or_else(|| {
        let codes: Vec<_> = table.iter().map(|row| row.0.to_string()).collect();
        invalid(name, format!("it is {code}, but must be one of {}", codes.join(", ")))
    })
}

pub fn operation(name: &'static str, code: ladderOperation_t) -> Result<Op> {
    use Op::*;
    let all = [(LADDER_OP_N, Plain), (LADDER_OP_T, Transposed), (LADDER_OP_C, ConjugateTransposed)];
    named(name, code, &all)
}

pub fn at_least(name: &'static str, value: i64, least: usize) -> Result<usize> {
    let fitting = usize::try_from(value).ok().filter(|&value| value >= least);
    fitting.ok_or_else(|| invalid(name, format!("it is {value}, but must be at least {least}")))
}

/// A side, or a count of matrices.
pub fn size(name: &'static str, value: i64) -> Result<usize> {
    Ok(checked_side(name, at_least(name, value, 0)?)?)
}

/// As BLAS does, this holds the leading dimension to the rows even if there are no columns.
pub fn columns((rows, cols): (usize, usize), (name, ld): (&'static str, i64)) -> Result<Extent> {
    Ok(Extent::new(rows, cols, 1, at_least(name, ld, rows.max(1))?)?)
}

/// Where alpha and beta lie.
#[derive(Clone, Copy)]
pub enum PointerMode {
    Host,
    Device,
}

impl PointerMode {
    /// Their values, and the epilogue that names them if they are on the device. They then count as 1,
    /// since the product must be ready for any.
    ///
    /// # Safety
    /// On the host, each pointer must be null or to such a number.
    pub unsafe fn scalars<T>(
        self,
        alpha: *const T,
        beta: *const T,
        dtype: Dtype,
    ) -> Result<([Complex<f64>; 2], Epilogue)> {
        if alpha.is_null() || beta.is_null() {
            return Err(invalid(if alpha.is_null() { "alpha" } else { "beta" }, "it is null"));
        }
        Ok(match self {
            // SAFETY: neither is null, and the caller vouches for the numbers.
            Self::Host => ([alpha, beta].map(|at| unsafe { read(at, dtype) }), Epilogue::default()),
            Self::Device => {
                let device_alpha = Some(Operand::scalar("alpha", alpha as u64, dtype)?);
                let device_beta = Some(Operand::scalar("beta", beta as u64, dtype)?);
                ([1.0.into(); 2], Epilogue { device_alpha, device_beta, ..Epilogue::default() })
            }
        })
    }
}

/// # Safety
/// The pointer must be to such a number in the host's memory.
unsafe fn read<T>(pointer: *const T, dtype: Dtype) -> Complex<f64> {
    // SAFETY: the caller vouches for the number, which Fortran may have aligned to its parts only.
    unsafe {
        match dtype {
            Dtype::F16 => pointer.cast::<f16>().read_unaligned().to_f64().into(),
            Dtype::F32 | Dtype::Bf16 => f64::from(pointer.cast::<f32>().read_unaligned()).into(),
            Dtype::F64 => pointer.cast::<f64>().read_unaligned().into(),
            Dtype::C32 => {
                let [re, im] = pointer.cast::<[f32; 2]>().read_unaligned();
                Complex::new(re.into(), im.into())
            }
            Dtype::C64 => pointer.cast::<Complex<f64>>().read_unaligned(),
        }
    }
}

/// A matrix that the product does not touch may be anywhere, NULL included.
pub fn matrix(
    (name, pointer): (&'static str, *const c_void),
    dtype: Dtype,
    extent: Extent,
    is_touched: bool,
) -> Result<Operand> {
    // The stand-in is aligned for any element, and for an array of pointers.
    let address = if is_touched { pointer as u64 } else { Dtype::C64.bytes() };
    Ok(Operand::new(name, address, dtype, extent)?)
}
