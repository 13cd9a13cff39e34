//! The types and the precision that a call asks for, if the library has them.

use gemm_ladder::Precision;
use gemm_ladder::foreign::Dtype;
use gemm_ladder::foreign::blas::GemmTypes;
use gemm_ladder_run::call::data_type::{R_16BF, R_16F, R_32F, R_64F};
use gemm_ladder_run::call::{Call, Outcome};
use gemm_ladder_run::settings;

use crate::api::compute::*;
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

#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub types: GemmTypes,
    pub precision: Precision,
}

impl Arithmetic {
    pub fn of(call: &Call, process: &Process) -> Result<Self, Outcome> {
        let Call { types: [a, b, c], compute_type, math_mode, .. } = *call;
        let half = if a == R_16F { Dtype::F16 } else { Dtype::Bf16 };
        let types = match (a, c, compute_type) {
            _ if a != b => return Err(Outcome::Types),
            (R_32F, R_32F, F32_FAST_16F | F32_FAST_16BF | F32_FAST_TF32) => {
                return Err(Outcome::Tf32);
            }
            (R_32F, R_32F, F32 | F32_PEDANTIC | F32_EMULATED) => [Dtype::F32; 3],
            (R_64F, R_64F, F64 | F64_PEDANTIC) => [Dtype::F64; 3],
            (R_16F, R_16F, F16) => [half; 3],
            (R_16F | R_16BF, R_32F, F32) => [half, Dtype::F32, Dtype::F32],
            (R_16F | R_16BF, _, F32) if c == a => [half, half, Dtype::F32],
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
        Ok(Self { types, precision })
    }
}

/// The type of alpha and beta that goes with a compute type.
pub fn scale_type(compute_type: i32) -> i32 {
    match compute_type {
        F16 => R_16F,
        F64 | F64_PEDANTIC => R_64F,
        _ => R_32F,
    }
}
