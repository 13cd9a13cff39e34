//! Describes one product to check or time: its shape, layout, types, scalars and data.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use super::data::Data;
use super::device::DEFAULT_SEED;
use super::types::{Dtype, Types};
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

/// As text it is one word for a shell, such as `35x79x19,NT,beta=2,pad=0:1:0,data=integers,seed=7`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub shape: Shape,
    pub layout: Layout,
    pub types: Types,
    pub c_col_major: bool,
    pub alpha: f32,
    pub beta: f32,
    /// Of A, B and C.
    pub placements: [Placement; 3],
    pub data: Data,
    pub seed: u64,
}

impl Case {
    /// Such as `4096x4096x4096 NN`, and then any type but f32 and any data but uniform.
    pub fn problem(&self) -> String {
        let types =
            if self.types == Types::F32 { String::new() } else { format!(" {}", self.types) };
        let data =
            if self.data == Data::Uniform { String::new() } else { format!(" {}", self.data) };
        format!("{} {}{types}{data}", self.shape, self.layout)
    }

    /// Refuses data that its type cannot hold.
    pub fn checked(self) -> Result<Self, String> {
        if self.data.is_hard() && self.types != Types::F32 {
            return Err(format!("the data `{}` is for f32, not {}", self.data, self.types.input));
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
            ..self
        }
    }

    /// `C = A * B` on dense, aligned, uniform data: what the benchmark times.
    pub fn plain(shape: Shape, layout: Layout, types: Types, seed: u64) -> Self {
        let placements = Default::default();
        let (alpha, beta, data) = (1.0, 0.0, Data::Uniform);
        Self { shape, layout, types, c_col_major: false, alpha, beta, placements, data, seed }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, layout, types, alpha, beta, placements: [a, b, c], seed, .. } = *self;
        let fields = [
            (types.input != Dtype::F32, format!("dtype={}", types.input)),
            (types.output != types.input, format!("out={}", types.output)),
            (self.c_col_major, "c=col".to_owned()),
            (alpha != 1.0, format!("alpha={alpha}")),
            (beta != 0.0, format!("beta={beta}")),
            (
                a.padding | b.padding | c.padding > 0,
                format!("pad={}:{}:{}", a.padding, b.padding, c.padding),
            ),
            (
                a.offset | b.offset | c.offset > 0,
                format!("offset={}:{}:{}", a.offset, b.offset, c.offset),
            ),
            (self.data != Data::Uniform, format!("data={}", self.data)),
            (seed != DEFAULT_SEED, format!("seed={seed}")),
        ];
        write!(f, "{shape},{layout}")?;
        fields.iter().filter(|(differs, _)| *differs).try_for_each(|(_, text)| write!(f, ",{text}"))
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut fields = text.split(',').map(str::trim);
        let shape = Shape::parse(fields.next().unwrap_or_default(), 0)?;
        let mut case = Self::plain(shape, Layout::NN, Types::F32, DEFAULT_SEED);
        let mut output = None;
        for field in fields {
            case.set(field, &mut output).map_err(|why| format!("`{field}`: {why}"))?;
        }
        Self { types: Types::new(case.types.input, output)?, ..case }.checked()
    }
}

impl Case {
    fn set(&mut self, field: &str, output: &mut Option<Dtype>) -> Result<(), String> {
        match field.split_once('=') {
            None => self.layout = field.parse()?,
            Some(("dtype", name)) => self.types.input = name.parse()?,
            Some(("out", name)) => *output = Some(name.parse()?),
            Some(("c", order @ ("row" | "col"))) => self.c_col_major = order == "col",
            Some(("alpha", value)) => self.alpha = scale(value)?,
            Some(("beta", value)) => self.beta = scale(value)?,
            Some((name @ ("pad" | "offset"), list)) => {
                let counts = list.split(':').map(|word| count(word, 0));
                let counts: [usize; 3] = (counts.collect::<Result<Vec<_>, _>>()?.try_into())
                    .map_err(|_| "it takes three numbers, as A:B:C")?;
                for (own, count) in self.placements.iter_mut().zip(counts) {
                    *if name == "pad" { &mut own.padding } else { &mut own.offset } = count;
                }
            }
            Some(("data", name)) => self.data = name.parse()?,
            Some(("seed", value)) => self.seed = value.parse().map_err(|_| "it is no seed")?,
            Some(_) => {
                return Err(
                    "the fields are dtype=f32|f16|bf16, out=f32, c=row|col, alpha=X, beta=X, \
                            pad=A:B:C, offset=A:B:C, data=KIND and seed=N"
                        .into(),
                );
            }
        }
        Ok(())
    }
}

/// The checker's bounds hold only while nothing overflows or underflows.
fn scale(text: &str) -> Result<f32, &'static str> {
    let is_modest = |value: &f64| *value == 0.0 || (1e-9..=1e9).contains(&value.abs());
    let value = text.parse().ok().filter(is_modest).and_then(|_| text.parse().ok());
    value.ok_or("it must be 0, or from 1e-9 to 1e9 in size")
}
