//! The activations in f64, and what each does to an element's tolerance.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::bounds::{LEAST, U, U64};
use crate::Activation;
use crate::lab::case::Dtype;

/// Either GELU is steepest near √2, with a slope of 1.129.
const STEEPEST_GELU: f64 = 1.13;

/// GELU is x times a factor between 0 and 1, which takes this many roundings to compute and to
/// multiply by. Its two forms differ by thousands of units of f32, and so does a tanh of 11 bits.
const GELU_ROUNDINGS: f64 = 8.0;

/// In f64, those of the checker count too.
const CHECKER_ROUNDINGS: f64 = 4.0;

const CUBIC_FACTOR: f64 = 0.044715;

/// As PyTorch has it: NaN stays NaN, and GELU makes one of minus infinity.
#[inline]
fn exact(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Relu if x < 0.0 => 0.0,
        Activation::None | Activation::Relu => x,
        Activation::Gelu => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        Activation::GeluTanh => {
            // (1 + tanh y) / 2 is 1 / (1 + exp(-2y)), in which nothing cancels.
            let y = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + CUBIC_FACTOR * x * x * x);
            x / (1.0 + (-2.0 * y).exp())
        }
    }
}

/// From the right argument and how far from it a kernel's may be, the same two for the result of a
/// product of this type.
#[inline]
pub fn apply(activation: Activation, (x, tolerance): (f64, f64), input: Dtype) -> (f64, f64) {
    let tolerance = match activation {
        Activation::None => tolerance,
        _ if !x.is_finite() => 0.0,
        // What is surely negative becomes exactly 0.
        Activation::Relu => tolerance.min((x + tolerance).max(0.0)),
        Activation::Gelu | Activation::GeluTanh => {
            let rounding = match input.accumulates_in_f64() {
                true => (GELU_ROUNDINGS + CHECKER_ROUNDINGS) * U64 * x.abs(),
                false => GELU_ROUNDINGS * (U * x.abs() + LEAST),
            };
            STEEPEST_GELU * tolerance + rounding
        }
    };
    (exact(activation, x), tolerance)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GELUS: [Activation; 2] = [Activation::Gelu, Activation::GeluTanh];

    #[test]
    fn each_has_its_known_values() {
        // The normal distribution has 84.13% of its mass below 1.
        assert!((exact(Activation::Gelu, 1.0) - 0.841_344_746_068_542_9).abs() < 1e-15);
        for x in [-3.0f64, -0.5, 0.0, 1.0, 7.0] {
            let y = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
            assert!((exact(Activation::GeluTanh, x) - 0.5 * x * (1.0 + y.tanh())).abs() < 1e-14);
        }
        assert_eq!([-2.0, 3.0].map(|x| exact(Activation::Relu, x)), [0.0, 3.0]);
        assert!(exact(Activation::Relu, f64::NAN).is_nan());
        for gelu in GELUS {
            assert!(exact(gelu, f64::NAN).is_nan() && exact(gelu, f64::NEG_INFINITY).is_nan());
            assert_eq!([-1e30, f64::INFINITY].map(|x| exact(gelu, x)), [0.0, f64::INFINITY]);
        }
    }

    #[test]
    fn no_gelu_is_steeper_than_its_bound() {
        for gelu in GELUS {
            let slope = |x: f64| (exact(gelu, x + 1e-6) - exact(gelu, x)).abs() / 1e-6;
            let steepest = (-800..800).map(|x| slope(f64::from(x) / 100.0)).fold(0.0, f64::max);
            assert!((STEEPEST_GELU - 0.01..STEEPEST_GELU).contains(&steepest), "{steepest}");
        }
    }
}
