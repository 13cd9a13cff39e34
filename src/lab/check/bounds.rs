//! How far a right product may be from the exact one.

use crate::lab::case::{Case, Dtype};
use crate::{Activation, Complex, Precision};

/// The unit roundoff of f32, 2^-24.
pub const U: f64 = f32::EPSILON as f64 / 2.0;

/// That of f64, 2^-53.
pub const U64: f64 = f64::EPSILON / 2.0;

/// The least float, 2^-149.
pub const LEAST: f64 = f32::from_bits(1) as f64;

/// What each term of a sum of this type may lose by underflow.
#[inline]
pub fn least(dtype: Dtype) -> f64 {
    if dtype.accumulates_in_f64() { f64::from_bits(1) } else { LEAST }
}

/// Of |A|·|B|, for an element of a split product of f32. `docs/split.md` proves it.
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

/// The real or the imaginary part of `alpha * sum + beta * old`, and what its roundings may add to
/// its error. `is_whole` says that the sum and the old value are integers.
#[inline]
pub fn scaled_part(
    [alpha, beta]: [Complex<f64>; 2],
    [sum, old]: [Complex<f64>; 2],
    is_imaginary: bool,
    (dtype, is_whole): (Dtype, bool),
) -> (f64, f64) {
    let terms = match is_imaginary {
        false => [alpha.re * sum.re, -alpha.im * sum.im, beta.re * old.re, -beta.im * old.im],
        true => [alpha.re * sum.im, alpha.im * sum.re, beta.re * old.im, beta.im * old.re],
    };
    let size: f64 = terms.iter().map(|term| term.abs()).sum();
    let is_quarter = |part: &f64| (4.0 * part).fract() == 0.0;
    let is_exact = is_whole
        && [alpha.re, alpha.im, beta.re, beta.im].iter().all(is_quarter)
        && 4.0 * size * U < 1.0;
    // Each term rounds once in the kernel, and at most once here.
    let unit = if dtype.accumulates_in_f64() { U64 } else { U };
    let roundings = if is_exact { 0.0 } else { 4.0 * ((unit + U64) * size + least(dtype)) };
    (terms.iter().sum(), roundings)
}

/// What an element's bound is a fraction of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorScale {
    /// ‖row of A‖·‖column of B‖, which costs nothing, and serves for uniform data.
    Norms,
    /// Its element of |A|·|B|, which takes a second reference product. Each part of a complex
    /// element has the magnitudes of its own terms.
    Magnitudes,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub scale: ErrorScale,
    pub element: f64,
    /// In its place on the diagonal of a SYRK or a HERK, whose terms are squares and do not cancel.
    pub diagonal: f64,
    /// What an element may lose by underflow besides.
    pub underflow: f64,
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
        let (k, is_hard) = (case.terms() as f64, case.data.is_hard());
        // Tensor cores cut each sum towards zero, by up to 2 units for each 8 or 16 of k, so their
        // errors add up where those of rounding cancel. Summing in f16 gives over 8000 units of the
        // norm from k = 64 on.
        let cut = |per_unit: f64| (U * (32.0 + k.sqrt()), U * (4.0 + k / per_unit));
        let on_data = |is_hard: bool| match (precision, case.types.input) {
            // Either precision promises what k roundings make at worst.
            (_, Dtype::F64 | Dtype::C64) if is_hard || precision == Precision::Split => {
                (U64 * k, U64 * (4.0 + k.sqrt()))
            }
            (Precision::Split, _) => (SPLIT_PROMISED, 8.0 * U),
            (Precision::Tf32, _) if is_hard => (TF32_INPUTS + U * (8.0 + k), 0.0),
            (Precision::Tf32, _) => (TF32_INPUTS + cut(4.0).0, TF32_INPUTS + cut(4.0).1),
            (Precision::Ieee, _) if is_hard => ((U * k).exp_m1(), 0.0),
            (Precision::Ieee, Dtype::F16 | Dtype::Bf16) => cut(8.0),
            // k roundings make k units at worst. On data of mixed signs they make about 0.3
            // whatever k is, and under 10 among 10^9 elements. Of the norm they make about 0.3·√k
            // units, where TF32 gives over 4000 whatever k is.
            (Precision::Ieee, Dtype::F32 | Dtype::C32) => (U * k.min(32.0), U * (2.0 + k.sqrt())),
            // Likewise, and a reference that is scaled has been rounded to f64 too.
            (Precision::Ieee, Dtype::F64 | Dtype::C64) => {
                (U64 * (2.0 + k.min(32.0)), U64 * (4.0 + k.sqrt()))
            }
        };
        let ((element, norm), (of_one_sign, _)) = (on_data(is_hard), on_data(true));
        let diagonal = if case.rank_k.is_some() { element.max(of_one_sign) } else { element };
        // On other data, the norm of a product can be as small as its terms care to cancel.
        let norm = if is_hard { f64::INFINITY } else { norm };
        let underflow = k * least(case.types.input);
        Self { scale: ErrorScale::of(case, precision), element, diagonal, underflow, norm }
    }
}
