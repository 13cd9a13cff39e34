//! The types and the precision that a call asks for, if the library has them.

use gemm_ladder::Precision;
use gemm_ladder::foreign::Dtype;
use gemm_ladder::foreign::blas::GemmTypes;
use gemm_ladder_run::call::data_type::{C_32F, C_64F, R_16BF, R_16F, R_32F, R_64F, is_complex};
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
    pub const EMULATED_F64: i32 = 8;
    /// It forbids what is not done here.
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
            (R_32F | C_32F, _, F32_FAST_16F | F32_FAST_16BF | F32_FAST_TF32) if c == a => {
                return Err(Outcome::Tf32);
            }
            (R_32F, R_32F, F32 | F32_PEDANTIC | F32_EMULATED) => [Dtype::F32; 3],
            (C_32F, C_32F, F32 | F32_PEDANTIC | F32_EMULATED) => [Dtype::C32; 3],
            (R_64F, R_64F, F64 | F64_PEDANTIC | F64_EMULATED) => [Dtype::F64; 3],
            (C_64F, C_64F, F64 | F64_PEDANTIC | F64_EMULATED) => [Dtype::C64; 3],
            (R_16F, R_16F, F16) => [half; 3],
            (R_16F | R_16BF, R_32F, F32) => [half, Dtype::F32, Dtype::F32],
            (R_16F | R_16BF, _, F32) if c == a => [half, half, Dtype::F32],
            _ => return Err(Outcome::Types),
        };
        let known = math::MODE | math::EMULATED_F64 | math::NO_REDUCED_REDUCTION;
        let is_plain = process.settings.precision == settings::Precision::Ieee;
        let is_double = types[0].part() == Dtype::F64;
        let may_emulate = math_mode & math::EMULATED_F64 != 0
            || compute_type == F64_EMULATED
            || process.emulates_f64;
        let precision = match math_mode & math::MODE {
            mode if math_mode & !known != 0 || mode > math::EMULATED_F32 => {
                return Err(Outcome::Attribute);
            }
            // That keeps 16 bits off the tensor cores, and the library has no other kernel for them.
            math::PEDANTIC if types[0].is_half() => return Err(Outcome::Attribute),
            math::PEDANTIC => Precision::Ieee,
            _ if types[0].is_half() => Precision::Ieee,
            _ if matches!(compute_type, F32_PEDANTIC | F64_PEDANTIC) => Precision::Ieee,
            // cuBLAS's own emulation keeps as many bits as the program says, so its speed is unknown.
            _ if is_double && may_emulate => return Err(Outcome::Attribute),
            math::TENSOR_OP | math::TF32 if !is_double => return Err(Outcome::Tf32),
            math::DEFAULT if process.forces_tf32 && !is_double => return Err(Outcome::Tf32),
            _ if is_plain => Precision::Ieee,
            _ => Precision::Split,
        };
        Ok(Self { types, precision })
    }
}

/// The type of alpha and beta that goes with a compute type, and with an output of this type.
pub fn scale_type(compute_type: i32, output: i32) -> i32 {
    match compute_type {
        _ if is_complex(output) => output,
        F16 => R_16F,
        F64 | F64_PEDANTIC => R_64F,
        _ => R_32F,
    }
}

#[cfg(test)]
mod tests {
    use gemm_ladder_run::settings::Settings;

    use super::*;

    #[test]
    fn f64_and_the_complex_types_run_at_split_unless_plain_arithmetic_is_asked_for() {
        use settings::Precision::{Ieee, Split};
        for (dtype, plain) in [(R_64F, F64), (C_64F, F64), (C_32F, F32)] {
            for (precision, compute_type, math_mode, wanted) in [
                (Split, plain, math::DEFAULT, Precision::Split),
                (Ieee, plain, math::DEFAULT, Precision::Ieee),
                (Split, plain + 1, math::DEFAULT, Precision::Ieee),
                (Split, plain, math::PEDANTIC, Precision::Ieee),
            ] {
                let settings =
                    Settings { precision, memory: 0, log: None, verify: false, take_all: false };
                let process =
                    Process { settings, ledger: None, forces_tf32: false, emulates_f64: false };
                let call = Call { types: [dtype; 3], compute_type, math_mode, ..Call::default() };
                assert_eq!(Arithmetic::of(&call, &process).map(|of| of.precision), Ok(wanted));
            }
        }
    }
}
