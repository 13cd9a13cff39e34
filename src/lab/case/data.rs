//! The kinds of values that a case multiplies.

use std::fmt;
use std::str::FromStr;

use rand::Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

macro_rules! kinds {
    ($($kind:ident $name:literal $description:literal)*) => {
        /// The first three serve every type. The others are for f32, and are hard on a split product.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Data {
            $($kind),*
        }

        const KINDS: &[(Data, &str, &str)] = &[$((Data::$kind, $name, $description)),*];
    };
}

// Each with its name and what it is. Unless that says otherwise, values are uniform.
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

    /// What C and the bias hold, beside an A and a B of this kind.
    pub fn of_addends(self) -> Self {
        if self.is_hard() { Self::Uniform } else { self }
    }

    pub fn has_non_finite(self) -> bool {
        matches!(self, Self::Infinity | Self::Nan)
    }

    /// Whether rounding to TF32 would lose its smallest values, or make infinities of its largest.
    pub fn is_beyond_tf32(self) -> bool {
        matches!(
            self,
            Self::Subnormal | Self::Largest | Self::NearOverflow | Self::Spikes | Self::FullRange
        )
    }

    /// In a few words.
    pub fn description(self) -> &'static str {
        KINDS[self as usize].2
    }

    /// One element. The rows of `Softmax` have yet to be divided by their sums.
    #[inline]
    pub fn draw(
        self,
        ElementPosition { is_b, row, rows, p, k }: ElementPosition,
        random: &mut impl Rng,
    ) -> f32 {
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        let is_lone = row == rows / 2 && p == k / 2;
        let factor = match self {
            Self::Integers => return random.random_range(-2i8..=2).into(),
            Self::Zeros => return 0.0,
            Self::Relu if !is_b => return normal().max(0.0) as f32,
            Self::Sparse if !is_b && normal() < LAST_DECILE => return 0.0,
            Self::Triangular if (!is_b && p > row) || (is_b && p < row) => return 0.0,
            Self::Normal | Self::Relu | Self::Sparse | Self::Triangular => return normal() as f32,
            Self::Smoothed if !is_b && p == 0 => return 65536.0,
            Self::Constant | Self::Smoothed => return 0.5 + scattered(2 * row + usize::from(is_b)),
            Self::LogNormal => return (2.0 * normal()).exp().copysign(normal()) as f32,
            Self::Softmax if !is_b => return (4.0 * normal()).exp() as f32,
            Self::Positive => return random.random(),
            Self::HugeTerm => {
                return random.random::<f32>() * if p == k / 3 { 4096.0 } else { 1.0 };
            }
            Self::ZeroRows if row % 3 == 1 => return 0.0,
            Self::Largest | Self::NearOverflow | Self::Spikes if !is_b && p % 7 == 0 => {
                return f32::MAX;
            }
            Self::Infinity if !is_b && is_lone => return f32::INFINITY,
            Self::Infinity if is_b && is_lone => return 0.0,
            Self::Nan if is_b && is_lone => return f32::NAN,

            Self::HugeColumn if !is_b && p == k / 3 => 1e8,
            Self::Opposed => {
                1e6f32.powf((2.0 * scattered(p) - 1.0) * if is_b { -1.0 } else { 1.0 })
            }
            Self::Strays if (row == 0 || row == rows - 1) && p == k / 2 => 1e-12,
            Self::Strays if row % 4 == 1 && p != k / 2 => 0.0,
            Self::Subnormal if !is_b => {
                f32::MIN_POSITIVE * random.random_range(-20.0..0.0f32).exp2()
            }
            Self::Subnormal => 2f32.powi(40),
            Self::Underflowing => 2f32.powi(-68),
            Self::Largest | Self::NearOverflow if !is_b => f32::MAX,
            Self::Largest => 2f32.powi(-40),
            Self::NearOverflow | Self::Spikes | Self::FullRange if is_b => 1.0 / k as f32,
            Self::FullRange => random.random_range(-149.0..127.0f32).exp2(),
            Self::Wild => random.random_range(-55.0..55.0f32).exp2(),
            _ => 1.0,
        };
        (random.random::<f32>() * 2.0 - 1.0) * factor
    }
}

/// In [0, 1), and far from its neighbours': multiples of the golden ratio.
fn scattered(index: usize) -> f32 {
    ((index + 1) as f64 * 0.618_033_988_749_895).fract() as f32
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
