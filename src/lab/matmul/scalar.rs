//! Alpha and beta, as they are typed and as a kernel gets them.

use std::fmt;
use std::str::FromStr;

use npyz::num_complex::Complex64;

use crate::Complex;
use crate::lab::case::TypePair;
use crate::lab::{LabError, Result};

/// A finite number, such as `-0.5` or `1+2j`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scalar(Complex<f64>);

impl Scalar {
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// As a kernel gets it, unless that is an infinity, or a zero that would skip an operand.
    pub(super) fn rounded(self, name: &str, types: TypePair) -> Result<Complex<f64>> {
        let (Complex { re, im }, input) = (self.0, types.input);
        let rounded = Self(Complex::new(types.scalar(re), types.scalar(im)));
        let why = if im != 0.0 && !input.is_complex() {
            format!("{self} is complex, but the product is {input}. --dtype c32 or c64 converts it")
        } else if !rounded.is_finite() || rounded.is_zero() != self.is_zero() {
            format!("{self} is outside the range of f32, which scales a product of {input}")
        } else {
            return Ok(rounded.0);
        };
        Err(LabError::Input(format!("--{name} {why}")))
    }

    fn is_finite(self) -> bool {
        self.0.re.is_finite() && self.0.im.is_finite()
    }
}

impl FromStr for Scalar {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        // Python prints a complex number in parentheses.
        let bare = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
        let parsed = bare.parse().map(|Complex64 { re, im }| Self(Complex::new(re, im)));
        let refusal = "it must be a finite number, such as -0.5 or 1+2j";
        parsed.ok().filter(|scalar| scalar.is_finite()).ok_or(refusal)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` writes an exponent where there would be many zeros.
        let Complex { re, im } = self.0;
        if im == 0.0 { write!(f, "{re:?}") } else { write!(f, "{re:?}{im:+?}j") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scalar_is_written_as_in_python() {
        for (text, re, im) in [
            ("-2", -2.0, 0.0),
            ("+1e+3", 1e3, 0.0),
            ("1+2j", 1.0, 2.0),
            ("-1.5j", 0.0, -1.5),
            ("(1e-3-2E+2j)", 1e-3, -200.0),
            ("3-i", 3.0, -1.0),
        ] {
            let scalar: Scalar = text.parse().unwrap();
            assert_eq!(scalar.0, Complex::new(re, im), "{text}");
            assert_eq!(scalar.to_string().parse(), Ok(scalar));
        }
        for text in
            ["", "+", "-", "1+", "1+2", "1j+2j", "1,2", "nan", "1+infj", "1e999", "é-é", "()"]
        {
            assert!(text.parse::<Scalar>().is_err(), "{text}");
        }
    }
}
