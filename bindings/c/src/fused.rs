//! A GEMM with a bias and an activation, for which cuBLAS has no call outside cuBLASLt.

use std::ffi::{c_int, c_void};

use gemm_ladder::foreign::{Epilogue, Request};
use gemm_ladder::{Activation, Op};

use crate::arguments::{ladderOperation_t, matrix, named, size};
use crate::gemm_request::{NAMES_OF_C, Names, request, strided};
use crate::gemm_types::{ladderComputeType_t, ladderDataType_t, ladderGemmAlgo_t, mixed};
use crate::handle::{ladderHandle_t, multiply};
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
    let fused = |mode| {
        let types @ [_, of_c, _] = mixed([type_a, type_b, type_c], compute_type, algo)?;
        let factors = [strided(a, lda, stride_a), strided(b, ldb, stride_b)];
        let d = (["d", "ldd", "stride_d"], strided(d, ldd, stride_d));
        // SAFETY: the caller vouches for alpha and beta.
        let plain =
            unsafe { request(mode, types, [transa, transb], [m, n, k, count], [alpha, beta], factors, d) }?;
        let (rows, cols, count) = (size("m", m)?, size("n", n)?, size("count", count)?);
        let input = |names: Names, (pointer, ld, stride), [height, width]: [usize; 2]| {
            let extent = strided(pointer, ld, stride).extent(names, Op::Plain, [height, width, count])?;
            matrix((names[0], pointer), of_c, extent, rows > 0 && cols > 0)
        };
        let c = match plain.beta.re == 0.0 {
            // It is not read, but naming one makes the errors call the output `d`.
            true => plain.c.column,
            false => input(NAMES_OF_C, (c, ldc, stride_c), [rows, cols])?,
        };
        let forms = [
            (LADDER_BIAS_NONE, None),
            (LADDER_BIAS_PER_ROW, Some((m.max(1), [rows, 1]))),
            (LADDER_BIAS_PER_COLUMN, Some((1, [1, cols]))),
        ];
        let bias = named("bias_mode", bias_mode, &forms)?
            .map(|(ld, sides)| input(["bias", "bias", "stride_bias"], (bias, ld, stride_bias), sides))
            .transpose()?;
        let activation = named("activation", activation, &ACTIVATIONS)?;
        Ok(Request { epilogue: Epilogue { bias, activation, c: Some(c), ..plain.epilogue }, ..plain })
    };
    // SAFETY: the caller vouches for the handle and the matrices.
    unsafe { multiply(handle, fused) }
}
