//! A call of any of the functions, and whether the library has what it asks for.

use std::ffi::c_void;

use gemm_ladder::foreign::blas::{BlasGemm, Fused, GemmTypes, Placed, PointerMode};
use gemm_ladder::foreign::{Dtype, Operand, Request};
use gemm_ladder::{Op, Precision};
use gemm_ladder_run::call::data_type::{R_16BF, R_16F, R_32F, R_64F};
use gemm_ladder_run::call::{Call, Outcome};
use gemm_ladder_run::settings;

use crate::api::{Opaque, compute};
use crate::process::Process;

/// `cublasMath_t`: a mode in the low bits, and flags above them.
mod math {
    pub const MODE: i32 = 7;
    pub const DEFAULT: i32 = 0;
    pub const TENSOR_OP: i32 = 1;
    pub const PEDANTIC: i32 = 2;
    pub const TF32: i32 = 3;
    pub const EMULATED_F32: i32 = 4;
    /// The first allows what is not done here, and the second forbids it.
    pub const EMULATED_F64: i32 = 8;
    pub const NO_REDUCED_REDUCTION: i32 = 16;
}

pub const NO_EPILOGUE: i32 = 1;

/// As the program states it.
pub struct Asked {
    pub call: Call,
    /// The type of alpha and beta.
    pub scale_type: i32,
    pub scalars: [*const c_void; 2],
    pub pointer_mode: i32,
    /// A, B and the output.
    pub matrices: [Placed; 3],
    pub fused: Option<Fused>,
    pub stream: Opaque,
}

/// In the library's terms.
pub struct Product {
    pub gemm: BlasGemm,
    pub pointer_mode: PointerMode,
    pub precision: Precision,
    pub stream: Opaque,
}

impl Asked {
    pub fn product(&self, process: &Process) -> Result<Product, Outcome> {
        let (types, precision) = self.arithmetic(process)?;
        let pointer_mode = match self.pointer_mode {
            0 => PointerMode::Host,
            1 => PointerMode::Device,
            _ => return Err(Outcome::Attribute),
        };
        let [a, b] = self.call.operations.map(|code| match code {
            0 => Ok(Op::Plain),
            1 | 2 => Ok(Op::Transposed),
            _ => Err(Outcome::Invalid),
        });
        let Self { call: Call { sizes, .. }, scalars, matrices, fused, stream, .. } = *self;
        let gemm = BlasGemm { types, ops: [a?, b?], sizes, scalars, matrices, fused };
        Ok(Product { gemm, pointer_mode, precision, stream })
    }

    fn arithmetic(&self, process: &Process) -> Result<(GemmTypes, Precision), Outcome> {
        use compute::*;
        let Call { types: [a, b, c], compute_type, math_mode, .. } = self.call;
        let half = if a == R_16F { Dtype::F16 } else { Dtype::Bf16 };
        let types = match (a, c, compute_type, self.scale_type) {
            _ if a != b => return Err(Outcome::Types),
            (R_32F, R_32F, F32_FAST_16F | F32_FAST_16BF | F32_FAST_TF32, _) => {
                return Err(Outcome::Tf32);
            }
            (R_32F, R_32F, F32 | F32_PEDANTIC | F32_EMULATED, R_32F) => [Dtype::F32; 3],
            (R_64F, R_64F, F64 | F64_PEDANTIC, R_64F) => [Dtype::F64; 3],
            (R_16F, R_16F, F16, R_16F) => [half; 3],
            (R_16F | R_16BF, R_32F, F32, R_32F) => [half, Dtype::F32, Dtype::F32],
            (R_16F | R_16BF, _, F32, R_32F) if c == a => [half, half, Dtype::F32],
            _ => return Err(Outcome::Types),
        };
        let known = math::MODE | math::EMULATED_F64 | math::NO_REDUCED_REDUCTION;
        let is_plain = process.settings.precision == settings::Precision::Ieee;
        let precision = match math_mode & math::MODE {
            mode if math_mode & !known != 0 || mode > math::EMULATED_F32 => {
                return Err(Outcome::Attribute);
            }
            // That keeps 16 bits off the tensor cores, and the library has no other kernel for them.
            math::PEDANTIC if types[0].is_half() => return Err(Outcome::Attribute),
            math::PEDANTIC => Precision::Ieee,
            _ if a != R_32F || compute_type == F32_PEDANTIC => Precision::Ieee,
            math::TENSOR_OP | math::TF32 => return Err(Outcome::Tf32),
            math::DEFAULT if process.forces_tf32 => return Err(Outcome::Tf32),
            _ if is_plain => Precision::Ieee,
            _ => Precision::Split,
        };
        Ok((types, precision))
    }
}

impl Product {
    /// # Safety
    /// Scalars on the host must be null, or as cuBLAS takes them.
    pub unsafe fn request(&self) -> Result<Request<Operand>, Outcome> {
        // SAFETY: the caller vouches for them.
        unsafe { self.gemm.request(self.pointer_mode) }.map_err(|_| Outcome::Invalid)
    }

    /// Whether beta multiplies the output itself.
    pub fn is_in_place(&self) -> bool {
        self.gemm.fused.is_none_or(|fused| fused.c.pointer == self.gemm.matrices[2].pointer)
    }

    /// For A, B and the output: the largest power of two, up to a cache line, that the start of every
    /// column is a multiple of. Through an array of pointers only the leading dimension is known.
    pub fn alignments(&self) -> [u64; 3] {
        const CACHE_LINE: u64 = 128;
        let BlasGemm { types: [of_inputs, of_output, _], matrices: [a, b, c], .. } = self.gemm;
        [(a, of_inputs), (b, of_inputs), (c, of_output)].map(|(matrix, dtype)| {
            let (first, stride) =
                matrix.stride.map_or((0, 0), |stride| (matrix.pointer as u64, stride));
            let steps = ((matrix.ld | stride) as u64).wrapping_mul(dtype.bytes());
            1 << (first | steps | CACHE_LINE).trailing_zeros()
        })
    }
}
