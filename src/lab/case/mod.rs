//! Describes one product to check or time: its shape, batch, layout, types, scalars and data.

mod level2;
mod text;

use std::fmt;
use std::str::FromStr;

pub use level2::{Devices, Level2, Routine, device_list};
use serde::{Deserialize, Serialize};

pub use super::data::Data;
use super::results::Row;
use super::types::Types;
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

    pub fn rounded_up(self, [m, n, k]: [usize; 3]) -> Self {
        Self::new(
            self.m.next_multiple_of(m),
            self.n.next_multiple_of(n),
            self.k.next_multiple_of(k),
        )
    }

    /// A and B read once, and C written once.
    pub fn least_bytes(self, types: Types) -> f64 {
        let [m, n, k] = self.sides().map(|side| side as f64);
        types.input.bytes() as f64 * (m * k + k * n) + types.output.bytes() as f64 * m * n
    }

    pub fn flops(self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64
    }

    fn parse(text: &str, least: usize) -> Result<Self, String> {
        let sides = text.split(['x', 'X', '×']).map(|word| count(word, least));
        match sides.collect::<Result<Vec<_>, _>>()?[..] {
            [side] => Ok(Self::new(side, side, side)),
            [m, n, k] => Ok(Self::new(m, n, k)),
            _ => Err("a shape is MxNxK, or one number for a cube".into()),
        }
    }
}

fn count(word: &str, least: usize) -> Result<usize, String> {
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

impl Spacing {
    pub const DENSE: Self = Self::Padded(0);
}

impl Default for Spacing {
    fn default() -> Self {
        Self::DENSE
    }
}

/// As text it is one word for a shell, such as `35x79x19,NT,beta=2,pad=0:1:0,data=integers,seed=7`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub shape: Shape,
    pub layout: Layout,
    pub types: Types,
    pub c_col_major: bool,
    /// A product of any type but f64 gets these rounded to f32.
    pub alpha: f64,
    pub beta: f64,
    /// Of A, B and C.
    pub placements: [Placement; 3],
    pub batch: usize,
    /// Of A, B and C.
    pub spacings: [Spacing; 3],
    pub data: Data,
    pub seed: u64,
    /// None for a GEMM.
    pub level2: Option<Level2>,
}

impl Case {
    /// As [`Row::problem`], as are the next two.
    pub fn problem(&self) -> String {
        self.as_row().problem()
    }

    pub fn flops(&self) -> f64 {
        self.as_row().flops()
    }

    pub fn least_bytes(&self) -> f64 {
        self.as_row().least_bytes()
    }

    fn as_row(&self) -> Row {
        Row::new("", self, 0.0, 0.0)
    }

    /// Alpha and beta as a kernel gets them.
    #[inline]
    pub fn scalars(&self) -> (f64, f64) {
        (self.types.scalar(self.alpha), self.types.scalar(self.beta))
    }

    /// Refuses data that its type cannot hold, and outputs that would overlap.
    pub fn checked(self) -> Result<Self, String> {
        if let Some(why) = self.level2.and_then(|own| own.objection(&self)) {
            return Err(why);
        } else if self.level2.is_none() && self.types.input.is_complex() {
            return Err(format!("{} is for GEMV, SYMV and HEMV: name an op", self.types.input));
        }
        if self.data.is_hard() && self.types != Types::F32 {
            return Err(format!("the data `{}` is for f32, not {}", self.data, self.types.input));
        }
        if self.spacings[2] == Spacing::Broadcast {
            return Err("C cannot be broadcast: each product needs its own".into());
        }
        Ok(self)
    }

    /// The same product as its transpose, which is how a kernel gets one whose C is column-major.
    pub fn transposed(self) -> Self {
        let (Shape { m, n, k }, [a, b, c]) = (self.shape, self.placements);
        let Layout { a_transposed, b_transposed } = self.layout;
        Self {
            shape: Shape::new(n, m, k),
            layout: Layout { a_transposed: !b_transposed, b_transposed: !a_transposed },
            c_col_major: !self.c_col_major,
            placements: [b, a, c],
            spacings: [1, 0, 2].map(|operand| self.spacings[operand]),
            ..self
        }
    }

    /// `C = A * B` on dense, aligned, uniform data: what the benchmark times.
    pub fn plain(shape: Shape, layout: Layout, types: Types, seed: u64) -> Self {
        Self {
            shape,
            layout,
            types,
            c_col_major: false,
            alpha: 1.0,
            beta: 0.0,
            placements: Default::default(),
            batch: 1,
            spacings: Default::default(),
            data: Data::Uniform,
            seed,
            level2: None,
        }
    }
}
