//! How far a right product may be from the exact one.

use crate::lab::case::{Case, Dtype};
use crate::{Activation, Precision};

/// The unit roundoff of f32, 2^-24.
pub const U: f64 = f32::EPSILON as f64 / 2.0;

/// That of f64, 2^-53.
pub const U64: f64 = f64::EPSILON / 2.0;

/// The least float, 2^-149, which each term may lose by underflow.
pub const LEAST: f64 = f32::from_bits(1) as f64;

/// Of |A|·|B|, for an element of a split product. `docs/split.md` proves it.
const SPLIT_PROMISED: f64 = 2e-6;

/// What rounding both inputs to TF32's 11 bits can do to a term.
const TF32_INPUTS: f64 = 2.0 / 2048.0;

/// The error of the hardware's approximate tanh, twice over.
const APPROXIMATE_TANH: f64 = 2.0 / 2048.0;

/// What cuBLASLt's fused epilogue may add to the error of a sum whose terms have this size. It
/// promises neither to round only once, nor an accurate tanh. So it may round to the output's type
/// before the bias and before the activation.
#[inline]
pub fn cublaslt_allowance(output: Dtype, activation: Activation, size: f64) -> f64 {
    let unit = match output {
        Dtype::Bf16 => 1.0 / 256.0,
        Dtype::F16 => 1.0 / 2048.0,
        Dtype::F32 | Dtype::F64 | Dtype::C32 | Dtype::C64 => 0.0,
    };
    size * match activation {
        Activation::None | Activation::Relu => unit,
        Activation::Gelu | Activation::GeluTanh => 2.0 * unit + APPROXIMATE_TANH / 2.0,
    }
}

/// What an element's bound is a fraction of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorScale {
    /// ‖row of A‖·‖column of B‖, which costs nothing, and serves for uniform data.
    Norms,
    /// Its element of |A|·|B|, which takes a second reference product.
    Magnitudes,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub scale: ErrorScale,
    pub element: f64,
    /// For the whole, as a fraction of its norm.
    pub norm: f64,
}

impl ErrorScale {
    pub fn of(case: &Case, precision: Precision) -> Self {
        let is_general = case.data.is_hard() || precision == Precision::Split;
        if is_general { Self::Magnitudes } else { Self::Norms }
    }
}

impl Bounds {
    pub fn new(case: &Case, precision: Precision) -> Self {
        // Each part of a complex sum has twice the terms.
        let (k, is_hard) = ((case.shape.k * case.types.input.parts()) as f64, case.data.is_hard());
        // Tensor cores cut each sum towards zero, by up to 2 units for each 8 or 16 of k, so their
        // errors add up where those of rounding cancel. Summing in f16 gives over 8000 units of the
        // norm from k = 64 on.
        let cut = |per_unit: f64| (U * (32.0 + k.sqrt()), U * (4.0 + k / per_unit));
        let (element, norm) = match (precision, case.types.input) {
            (Precision::Split, _) => (SPLIT_PROMISED, 8.0 * U),
            (Precision::Tf32, _) if is_hard => (TF32_INPUTS + U * (8.0 + k), 0.0),
            (Precision::Tf32, _) => (TF32_INPUTS + cut(4.0).0, TF32_INPUTS + cut(4.0).1),
            (Precision::Ieee, _) if is_hard => ((U * k).exp_m1(), 0.0),
            (Precision::Ieee, Dtype::F16 | Dtype::Bf16) => cut(8.0),
            // k roundings make k units at worst. On data of mixed signs they make about 0.3
            // whatever k is, and under 10 among 10^9 elements. Of the norm they make about 0.3·√k
            // units, where TF32 gives over 4000 whatever k is.
            (Precision::Ieee, Dtype::F32 | Dtype::C32) => (U * k.min(32.0), U * (2.0 + k.sqrt())),
            // Likewise, and the reference has been rounded to f64 too.
            (Precision::Ieee, Dtype::F64 | Dtype::C64) => {
                (U64 * (2.0 + k.min(32.0)), U64 * (4.0 + k.sqrt()))
            }
        };
        // On other data, the norm of a product can be as small as its terms care to cancel.
        let norm = if is_hard { f64::INFINITY } else { norm };
        Self { scale: ErrorScale::of(case, precision), element, norm }
    }
}
