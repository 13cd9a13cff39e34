//! What makes a case a SYRK or a HERK. Its shape is that of the GEMM that it equals, whose B is A
//! transposed. So its layout is NT for `A * Aᵀ`, and TN for `Aᵀ * A`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Triangle;
use crate::routine::Routine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankK {
    /// Whether the factor that is transposed is conjugated too. A real one stays as it is.
    pub is_hermitian: bool,
    /// None if all of C is written, from the sums of one triangle.
    pub triangle: Option<Triangle>,
}

impl RankK {
    pub const SYRK: Self = Self { is_hermitian: false, triangle: Some(Triangle::Lower) };
    pub const HERK: Self = Self { is_hermitian: true, ..Self::SYRK };

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let triangles = [Some(Triangle::Upper), Some(Triangle::Lower), None];
        let of = move |op| triangles.map(|triangle| Self { triangle, ..op });
        [Self::SYRK, Self::HERK].into_iter().flat_map(of)
    }

    pub fn name(self) -> &'static str {
        if self.is_hermitian { "herk" } else { "syrk" }
    }

    /// The part of C that it writes, in a word.
    pub fn fill(self) -> &'static str {
        match self.triangle {
            Some(Triangle::Upper) => "upper",
            Some(Triangle::Lower) => "lower",
            None => "mirrored",
        }
    }

    /// Whether it must neither read nor write this element of C.
    #[inline]
    pub fn skips(self, row: usize, col: usize) -> bool {
        match self.triangle {
            Some(Triangle::Upper) => row > col,
            Some(Triangle::Lower) => row < col,
            None => false,
        }
    }

    /// That of the transposed product.
    pub(super) fn transposed(self) -> Self {
        Self { triangle: self.triangle.map(Triangle::transposed), ..self }
    }
}

/// Such as `syrk-l`.
impl fmt::Display for RankK {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.name(), &self.fill()[..1])
    }
}

impl FromStr for RankK {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::all().find(|op| op.to_string().eq_ignore_ascii_case(text));
        named.ok_or_else(|| format!("an op is one of {}", names()))
    }
}

fn names() -> String {
    Vec::from_iter(RankK::all().map(|op| op.to_string())).join(", ")
}

/// Any that is not GEMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Level2(Routine),
    RankK(RankK),
}

impl FromStr for Operation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let of_level2 = |_| text.parse().map(Self::Level2);
        text.parse()
            .map(Self::RankK)
            .or_else(of_level2)
            .map_err(|why| format!("{why}, {}", names()))
    }
}
