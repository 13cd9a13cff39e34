//! The sizes of a product, and how its matrices lie in memory.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::types::TypePair;
use crate::matrix::LONGEST_SIDE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k }
    }

    pub fn sides(self) -> [usize; 3] {
        [self.m, self.n, self.k]
    }

    pub fn rounded_up(self, multiples: [usize; 3]) -> Self {
        let [m, n, k] = [0, 1, 2].map(|i| self.sides()[i].next_multiple_of(multiples[i]));
        Self { m, n, k }
    }

    /// A and B read once, and C written once.
    pub fn least_bytes(self, types: TypePair) -> f64 {
        let [m, n, k] = self.sides().map(|side| side as f64);
        types.input.bytes() as f64 * (m * k + k * n) + types.output.bytes() as f64 * m * n
    }

    pub fn flops(self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64
    }

    pub(super) fn parse(text: &str, least: usize) -> Result<Self, String> {
        let sides = text.split(['x', 'X', '×']).map(|word| count(word, least));
        match sides.collect::<Result<Vec<_>, _>>()?[..] {
            [side] => Ok(Self::new(side, side, side)),
            [m, n, k] => Ok(Self::new(m, n, k)),
            _ => Err("a shape is MxNxK, or one number for a cube".into()),
        }
    }
}

pub(super) fn count(word: &str, least: usize) -> Result<usize, String> {
    match word.trim().parse() {
        Ok(count) if (least..=LONGEST_SIDE).contains(&count) => Ok(count),
        _ => Err(format!("`{word}` is not a whole number from {least} to {LONGEST_SIDE}")),
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, 1)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.m, self.n, self.k)
    }
}

/// op(A) then op(B), with both stored row-major: `NT` is `A @ B.T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub a_transposed: bool,
    pub b_transposed: bool,
}

impl Layout {
    pub const NN: Self = Self { a_transposed: false, b_transposed: false };
    pub const NT: Self = Self { a_transposed: false, b_transposed: true };
    pub const TN: Self = Self { a_transposed: true, b_transposed: false };
    pub const TT: Self = Self { a_transposed: true, b_transposed: true };
    pub const ALL: [Self; 4] = [Self::NN, Self::NT, Self::TN, Self::TT];
}

impl FromStr for Layout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |layout: &Self| layout.to_string().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(named).ok_or("a layout is NN, NT, TN or TT")
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = |transposed| if transposed { 'T' } else { 'N' };
        write!(f, "{}{}", letter(self.a_transposed), letter(self.b_transposed))
    }
}

/// How a matrix departs from the dense and aligned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// Elements after each line.
    pub padding: usize,
    /// Elements from an aligned address to the first.
    pub offset: usize,
}

/// How the matrices of a batch follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spacing {
    /// With this many elements between one's last line, padding included, and the next.
    Padded(usize),
    /// One matrix serves them all. For A and B.
    Broadcast,
    /// Side by side in each line, as heads are. The padding follows the last.
    Interleaved,
}

impl Default for Spacing {
    fn default() -> Self {
        Self::Padded(0)
    }
}

impl FromStr for Spacing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_prefix('+')) {
            (_, Some(gap)) => count(gap, 0).map(Self::Padded),
            ("dense", _) => Ok(Self::Padded(0)),
            ("broadcast", _) => Ok(Self::Broadcast),
            ("interleaved", _) => Ok(Self::Interleaved),
            _ => Err("a stride is dense, +N for a gap of N, broadcast or interleaved".into()),
        }
    }
}

impl fmt::Display for Spacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Padded(0) => f.write_str("dense"),
            Self::Padded(gap) => write!(f, "+{gap}"),
            Self::Broadcast => f.write_str("broadcast"),
            Self::Interleaved => f.write_str("interleaved"),
        }
    }
}
