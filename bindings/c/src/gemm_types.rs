//! The types of a GEMM, as the calls whose names end in `Ex` give them.

use std::ffi::c_int;

use gemm_ladder::foreign::Dtype::{Bf16, F16, F32, F64};
use gemm_ladder::foreign::blas::GemmTypes;

use crate::arguments::named;
use crate::status::{Failure, LADDER_STATUS_NOT_SUPPORTED, Result};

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

pub fn mixed(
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
