//! The types of a product, as the calls whose names end in `Ex` give them.

use std::ffi::c_int;

use gemm_ladder::foreign::Dtype::{self, Bf16, C32, C64, F16, F32, F64};
use gemm_ladder::foreign::blas::GemmTypes;

use crate::arguments::named;
use crate::status::{Failure, LADDER_STATUS_NOT_SUPPORTED, Result};

/// One of LADDER_R_* and LADDER_C_*, or the CUDA_R_* or CUDA_C_* of the same name.
pub type ladderDataType_t = c_int;

pub const LADDER_R_32F: ladderDataType_t = 0;
pub const LADDER_R_64F: ladderDataType_t = 1;
pub const LADDER_R_16F: ladderDataType_t = 2;
pub const LADDER_R_16BF: ladderDataType_t = 14;
pub const LADDER_C_32F: ladderDataType_t = 4;
pub const LADDER_C_64F: ladderDataType_t = 5;

const DTYPES: [(c_int, Dtype); 6] = [
    (LADDER_R_32F, F32),
    (LADDER_R_64F, F64),
    (LADDER_R_16F, F16),
    (LADDER_R_16BF, Bf16),
    (LADDER_C_32F, C32),
    (LADDER_C_64F, C64),
];

/// The type of the sums, of alpha and of beta, or of their parts: one of LADDER_COMPUTE_*.
pub type ladderComputeType_t = c_int;

pub const LADDER_COMPUTE_32F: ladderComputeType_t = 68;
pub const LADDER_COMPUTE_64F: ladderComputeType_t = 70;

/// One of LADDER_GEMM_*, which mean the same: the library chooses the kernel.
pub type ladderGemmAlgo_t = c_int;

pub const LADDER_GEMM_DEFAULT: ladderGemmAlgo_t = -1;
pub const LADDER_GEMM_DEFAULT_TENSOR_OP: ladderGemmAlgo_t = 99;

/// Those of the inputs and of C, if there is a kernel for them.
fn pair(codes: [ladderDataType_t; 3]) -> Option<[Dtype; 2]> {
    let [a, b, c] = codes.map(|code| named("type", code, &DTYPES).ok());
    a?.check_product(("b", b?), ("c", c?)).ok().and(Some([a?, c?]))
}

pub fn mixed(
    codes: [ladderDataType_t; 3],
    compute_type: ladderComputeType_t,
    algo: ladderGemmAlgo_t,
) -> Result<GemmTypes> {
    named("algo", algo, &[(LADDER_GEMM_DEFAULT, ()), (LADDER_GEMM_DEFAULT_TENSOR_OP, ())])?;
    let sums = [(LADDER_COMPUTE_32F, F32), (LADDER_COMPUTE_64F, F64)];
    match (pair(codes), named("compute_type", compute_type, &sums)) {
        (Some([a, c]), Ok(of_sums)) if a.accumulator().part() == of_sums => {
            Ok([a, c, a.accumulator()])
        }
        _ => {
            let words = format!(
                "there is no kernel for the types {codes:?} with compute_type {compute_type}: a and b \
                 must have one type, c that or for 16 bits LADDER_R_32F, and compute_type must be \
                 LADDER_COMPUTE_32F, or for LADDER_R_64F and LADDER_C_64F LADDER_COMPUTE_64F"
            );
            Err(Failure(LADDER_STATUS_NOT_SUPPORTED, words))
        }
    }
}

/// Those of A and C in a SYRK.
pub fn of_syrk(a: ladderDataType_t, c: ladderDataType_t) -> Result<[Dtype; 2]> {
    pair([a, a, c]).ok_or_else(|| {
        let words = format!(
            "there is no kernel for the types [{a}, {c}]: c must have the type of a, or for 16 bits \
             LADDER_R_32F"
        );
        Failure(LADDER_STATUS_NOT_SUPPORTED, words)
    })
}
