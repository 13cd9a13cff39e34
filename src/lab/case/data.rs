//! The kinds of values that a case multiplies.

use std::fmt;
use std::str::FromStr;

use rand::Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::matrix::Dtype;

macro_rules! kinds {
    ($($kind:ident $name:literal $description:literal)*) => {
        /// The first three serve every type. The others are hard on a split product, and too hard for 16 bits.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Data {
            $($kind),*
        }

        const KINDS: &[(Data, &str, &str)] = &[$((Data::$kind, $name, $description)),*];
    };
}

// Each with its name and what it is. Unless that says otherwise, values are uniform. The figures are
// those for f32: where they probe its bits or its range, f64 has others.
kinds! {
    Uniform      "uniform"       "in [-1, 1)"
    Integers     "integers"      "from -2 to 2"
    Zeros        "zeros"         "all 0"
    Normal       "normal"        "mean 0, σ = 1"
    Positive     "positive"      "in [0, 1)"
    Constant     "constant"      "the same all along k"
    Relu         "relu"          "normal, but 0 where A is negative"
    Sparse       "sparse"        "normal, but nine in ten of A are 0"
    Triangular   "triangular"    "normal, but 0 above the diagonals of A and B"
    LogNormal    "log-normal"    "σ = 2, either sign"
    HugeColumn   "huge-column"   "one column of A times 1e8"
    HugeTerm     "huge-term"     "positive; one term of each sum times 2^24"
    Smoothed     "smoothed"      "constant, but for a first column of A of 2^16"
    Softmax      "softmax"       "A's rows, of logits with σ = 4"
    Opposed      "opposed"       "A times s[p] and B over it, s from 1e-6 to 1e6"
    ZeroRows     "zero-rows"     "every third row of A and column of B"
    Strays       "strays"        "a few of 1e-12, each some sums' only term"
    Subnormal    "subnormal"     "all of A; B times 2^40"
    Underflowing "underflowing"  "both times 2^-68"
    Largest      "largest"       "A up to the largest float; B times 2^-40"
    NearOverflow "near-overflow" "the same A; B over k"
    Spikes       "spikes"        "some of A are the largest float; B over k"
    Wild         "wild"          "any size from 2^-55 to 2^55"
    FullRange    "full-range"    "A of any size that a float has; B over k"
    Graded       "graded"        "A's rows and B's columns times 1e-12 to 1e12"
    Infinity     "infinity"      "one in A, which meets a zero once"
    Nan          "nan"           "one in B"
}

/// Of the normal distribution: a tenth of it lies above.
const LAST_DECILE: f64 = 1.2816;

/// Where an element lies in A, or in B transposed.
#[derive(Clone, Copy)]
pub struct ElementPosition {
    pub is_b: bool,
    pub row: usize,
    pub rows: usize,
    pub p: usize,
    pub k: usize,
}

impl Data {
    pub fn hard() -> impl Iterator<Item = Self> {
        KINDS.iter().map(|kind| kind.0).filter(|data| data.is_hard())
    }

    pub fn is_hard(self) -> bool {
        !matches!(self, Self::Uniform | Self::Integers | Self::Zeros)
    }

    /// Whether every sum is exact.
    #[inline]
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Integers | Self::Zeros)
    }

    /// What C and the bias hold, beside an A and a B of this kind.
    pub fn of_addends(self) -> Self {
        if self.is_hard() { Self::Uniform } else { self }
    }

    pub fn has_non_finite(self) -> bool {
        matches!(self, Self::Infinity | Self::Nan)
    }

    /// Whether rounding to TF32 would lose its smallest values, or make infinities of its largest.
    pub fn is_beyond_tf32(self) -> bool {
        self == Self::Subnormal || self.has_largest()
    }

    /// Whether A reaches the top of its type's range.
    pub fn has_largest(self) -> bool {
        matches!(self, Self::Largest | Self::NearOverflow | Self::Spikes | Self::FullRange)
    }

    /// In a few words.
    pub fn description(self) -> &'static str {
        KINDS[self as usize].2
    }

    /// One real number, which has yet to be rounded to the type. The rows of `Softmax` have yet to be
    /// divided by their sums.
    #[inline]
    pub fn draw(
        self,
        dtype: Dtype,
        ElementPosition { is_b, row, rows, p, k }: ElementPosition,
        random: &mut impl Rng,
    ) -> f64 {
        let is_wide = dtype.accumulates_in_f64();
        let by_type = |of_f32: f64, of_f64: f64| if is_wide { of_f64 } else { of_f32 };
        let largest = by_type(f32::MAX.into(), f64::MAX);
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        let is_lone = row == rows / 2 && p == k / 2;
        let factor = match self {
            Self::Integers => return random.random_range(-2i8..=2).into(),
            Self::Zeros => return 0.0,
            Self::Relu if !is_b => return normal().max(0.0),
            Self::Sparse if !is_b && normal() < LAST_DECILE => return 0.0,
            Self::Triangular if (!is_b && p > row) || (is_b && p < row) => return 0.0,
            Self::Normal | Self::Relu | Self::Sparse | Self::Triangular => return normal(),
            Self::Smoothed if !is_b && p == 0 => return by_type(16.0, 36.0).exp2(),
            Self::Constant | Self::Smoothed => return 0.5 + scattered(2 * row + usize::from(is_b)),
            Self::LogNormal => return (2.0 * normal()).exp().copysign(normal()),
            Self::Softmax if !is_b => return (4.0 * normal()).exp(),
            Self::HugeTerm if p == k / 3 => {
                return fraction(is_wide, random) * by_type(12.0, 27.0).exp2();
            }
            Self::Positive | Self::HugeTerm => return fraction(is_wide, random),
            Self::ZeroRows if row % 3 == 1 => return 0.0,
            Self::Largest | Self::NearOverflow | Self::Spikes if !is_b && p % 7 == 0 => {
                return largest;
            }
            Self::Infinity if !is_b && is_lone => return f64::INFINITY,
            Self::Infinity if is_b && is_lone => return 0.0,
            Self::Nan if is_b && is_lone => return f64::NAN,

            Self::HugeColumn if !is_b && p == k / 3 => by_type(1e8, 1e17),
            Self::Opposed => graded(if is_b { 1e-6 } else { 1e6 }, p),
            Self::Graded => graded(1e12, 2 * row + usize::from(is_b)),
            Self::Strays if (row == 0 || row == rows - 1) && p == k / 2 => by_type(1e-12, 1e-30),
            Self::Strays if row % 4 == 1 && p != k / 2 => 0.0,
            Self::Subnormal if !is_b => {
                random.random_range(by_type(-146.0, -1071.0)..by_type(-126.0, -1022.0)).exp2()
            }
            Self::Subnormal => by_type(40.0, 80.0).exp2(),
            Self::Underflowing => by_type(-68.0, -520.0).exp2(),
            Self::Largest | Self::NearOverflow if !is_b => largest,
            Self::Largest => 2f64.powi(-40),
            Self::NearOverflow | Self::Spikes | Self::FullRange if is_b => {
                1.0 / (k * dtype.parts()) as f64
            }
            Self::FullRange => {
                random.random_range(by_type(-149.0, -1074.0)..by_type(127.0, 1023.0)).exp2()
            }
            Self::Wild => (random.random_range(-1.0..1.0) * by_type(55.0, 495.0)).exp2(),
            _ => 1.0,
        };
        (fraction(is_wide, random) * 2.0 - 1.0) * factor
    }
}

/// In [0, 1), with the bits of an f64 or else of an f32.
#[inline]
fn fraction(is_wide: bool, random: &mut impl Rng) -> f64 {
    if is_wide { random.random() } else { random.random::<f32>().into() }
}

/// In [0, 1), and far from its neighbours': multiples of the golden ratio.
#[inline]
fn scattered(index: usize) -> f64 {
    ((index + 1) as f64 * 0.618_033_988_749_895).fract()
}

/// Between `end` and its inverse, and likewise far from its neighbours'.
#[inline]
fn graded(end: f64, index: usize) -> f64 {
    (end.log2() * (2.0 * scattered(index) - 1.0)).exp2()
}

impl FromStr for Data {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = KINDS.iter().find(|kind| kind.1.eq_ignore_ascii_case(text));
        let names = || Vec::from_iter(KINDS.iter().map(|kind| kind.1)).join(", ");
        named.map(|kind| kind.0).ok_or_else(|| format!("the kinds of data are {}", names()))
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(KINDS[*self as usize].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_own_row_and_is_read_back_from_its_name() {
        for &(data, name, _) in KINDS {
            assert_eq!((data.to_string(), name.parse()), (name.to_owned(), Ok(data)));
        }
    }
}
