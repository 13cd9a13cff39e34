//! Describes one product to check or time: its shape, layout, scalars and data.

use std::fmt;
use std::str::FromStr;

use crate::matrix::LONGEST_SIDE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k }
    }

    pub fn flops(self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let side = |word: &str| match word.trim().parse() {
            Ok(side @ 1..=LONGEST_SIDE) => Ok(side),
            _ => Err(format!("`{word}` is not a whole number from 1 to {LONGEST_SIDE}")),
        };
        match text.split(['x', 'X', '×']).map(side).collect::<Result<Vec<_>, _>>()?[..] {
            [side] => Ok(Self::new(side, side, side)),
            [m, n, k] => Ok(Self::new(m, n, k)),
            _ => Err("a shape is MxNxK, or one number for a cube".into()),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.m, self.n, self.k)
    }
}

/// op(A) then op(B), with both stored row-major: `NT` is `A @ B.T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// In [-1, 1). The result must meet a bound.
    Uniform,
    /// From -2 to 2. The result must be exact.
    Integers,
}

/// How a matrix departs from the dense and aligned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// Elements after each line.
    pub padding: usize,
    /// Elements from an aligned address to the first.
    pub offset: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub shape: Shape,
    pub layout: Layout,
    pub c_col_major: bool,
    pub alpha: f32,
    pub beta: f32,
    /// Of A, B and C.
    pub placements: [Placement; 3],
    pub data: Data,
    pub seed: u64,
}

impl Case {
    /// `C = A * B` on dense, aligned, uniform data: what the benchmark times.
    pub fn plain(shape: Shape, layout: Layout, seed: u64) -> Self {
        let placements = Default::default();
        let (alpha, beta, data) = (1.0, 0.0, Data::Uniform);
        Self { shape, layout, c_col_major: false, alpha, beta, placements, data, seed }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, layout, alpha, beta, data, seed, .. } = self;
        let c_order = if self.c_col_major { "column-major" } else { "row-major" };
        let padding = self.placements.map(|placement| placement.padding);
        let offsets = self.placements.map(|placement| placement.offset);
        write!(f, "{shape} {layout}, {c_order} C, alpha {alpha}, beta {beta}, ")?;
        write!(f, "padding {padding:?}, offsets {offsets:?}, {data:?} with seed {seed}")
    }
}
