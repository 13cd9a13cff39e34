//! A GEMM with a bias and an activation, for which cuBLAS has no call outside cuBLASLt.

use std::ffi::{c_int, c_void};

use gemm_ladder::Activation;
use gemm_ladder::foreign::blas::{Bias, Fused, strided};

use crate::arguments::{ladderOperation_t, named};
use crate::gemm_request::fused_gemm;
use crate::gemm_types::{ladderComputeType_t, ladderDataType_t, ladderGemmAlgo_t, mixed};
use crate::handle::ladderHandle_t;
use crate::status::ladderStatus_t;

/// Which way a bias runs: one of LADDER_BIAS_*.
pub type ladderBiasMode_t = c_int;

/// There is none, and its pointer is ignored.
pub const LADDER_BIAS_NONE: ladderBiasMode_t = 0;
/// It has m elements, and the i-th is added to all of row i, as in cuBLASLt.
pub const LADDER_BIAS_PER_ROW: ladderBiasMode_t = 1;
/// It has n elements, and the j-th is added to all of column j.
pub const LADDER_BIAS_PER_COLUMN: ladderBiasMode_t = 2;

/// What is applied to each element last: one of LADDER_ACTIVATION_*. NaN stays NaN.
pub type ladderActivation_t = c_int;

pub const LADDER_ACTIVATION_NONE: ladderActivation_t = 0;
pub const LADDER_ACTIVATION_RELU: ladderActivation_t = 1;
/// With erf, which is PyTorch's default.
pub const LADDER_ACTIVATION_GELU: ladderActivation_t = 2;
/// With tanh, which is cuBLASLt's.
pub const LADDER_ACTIVATION_GELU_TANH: ladderActivation_t = 3;

const ACTIVATIONS: [(c_int, Activation); 4] = [
    (LADDER_ACTIVATION_NONE, Activation::None),
    (LADDER_ACTIVATION_RELU, Activation::Relu),
    (LADDER_ACTIVATION_GELU, Activation::Gelu),
    (LADDER_ACTIVATION_GELU_TANH, Activation::GeluTanh),
];

/// D = activation(alpha * op(A) * op(B) + beta * C + bias) for `count` products, computed in the type
/// of the sums and rounded once. Its arguments are those of ladderGemmStridedBatchedEx, with those from
/// `d` to `activation` added. D and the bias have C's type, and a stride of 0 repeats C or the bias.
/// D may be C itself, but may overlap nothing else. With a beta of 0 on the host, C may be NULL.
/// A complex type takes no bias and no activation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ladderGemmFusedEx(
    handle: ladderHandle_t, transa: ladderOperation_t, transb: ladderOperation_t, m: i64, n: i64, k: i64,
    alpha: *const c_void, a: *const c_void, type_a: ladderDataType_t, lda: i64, stride_a: i64,
    b: *const c_void, type_b: ladderDataType_t, ldb: i64, stride_b: i64,
    beta: *const c_void, c: *const c_void, type_c: ladderDataType_t, ldc: i64, stride_c: i64,
    d: *mut c_void, ldd: i64, stride_d: i64,
    bias: *const c_void, bias_mode: ladderBiasMode_t, stride_bias: i64, activation: ladderActivation_t,
    count: i64, compute_type: ladderComputeType_t, algo: ladderGemmAlgo_t,
) -> ladderStatus_t {
    let form = || {
        let types = mixed([type_a, type_b, type_c], compute_type, algo)?;
        let modes = [(LADDER_BIAS_NONE, None), (LADDER_BIAS_PER_ROW, Some(true)), (LADDER_BIAS_PER_COLUMN, Some(false))];
        let bias = named("bias_mode", bias_mode, &modes)?
            .map(|is_per_row| Bias { pointer: bias, stride: stride_bias, is_per_row });
        let activation = named("activation", activation, &ACTIVATIONS)?;
        Ok((types, Some(Fused { c: strided(c, ldc, stride_c), bias, activation })))
    };
    let matrices = [strided(a, lda, stride_a), strided(b, ldb, stride_b), strided(d, ldd, stride_d)];
    // SAFETY: the caller vouches for the arguments.
    unsafe { fused_gemm(handle, form, [transa, transb], [m, n, k, count], [alpha, beta], matrices) }
}
