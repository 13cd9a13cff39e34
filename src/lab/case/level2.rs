//! What makes a case a GEMV, SYMV or HEMV. Its shape and layout are those of the GEMM with one column
//! that it equals: op(A), x and y are that one's A, B and C.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Case, Layout, Placement, Shape, Spacing};
use crate::lab::types::Types;
pub use crate::routine::Routine;
use crate::{Complex, Op, Triangle};

const MOST_DEVICES: usize = 8;

/// Columns that go to one device together, unless a case says otherwise.
const USUAL_BLOCK: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level2 {
    pub routine: Routine,
    /// Of x and y. Neither is zero.
    pub increments: [isize; 2],
    /// Of alpha and beta.
    pub imaginary: [f64; 2],
    /// That A's columns are dealt out over, in runs of `block`.
    pub devices: Option<Devices>,
    pub block: usize,
}

/// Indices of GPUs, which may repeat. On the emulator each is another device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Devices {
    indices: [u8; MOST_DEVICES],
    count: u8,
}

impl Devices {
    pub fn new(list: &[u8]) -> Option<Self> {
        let mut indices = [0; MOST_DEVICES];
        indices.get_mut(..list.len())?.copy_from_slice(list);
        (!list.is_empty()).then_some(Self { indices, count: list.len() as u8 })
    }

    pub fn indices(self) -> Vec<usize> {
        self.indices[..self.count.into()].iter().map(|&index| index.into()).collect()
    }
}

impl FromStr for Devices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let list: Option<Vec<_>> =
            text.split([':', ',']).map(|own| own.trim().parse().ok()).collect();
        let wanted =
            || format!("it takes the indices of 1 to {MOST_DEVICES} GPUs, such as 0:1 or 0:0:0");
        list.as_deref().and_then(Self::new).ok_or_else(wanted)
    }
}

/// Such as `0:0:1`.
pub fn device_list(indices: &[usize]) -> String {
    indices.iter().map(usize::to_string).collect::<Vec<_>>().join(":")
}

impl Routine {
    pub const ALL: [Self; 7] = [
        Self::Gemv(Op::Plain),
        Self::Gemv(Op::Transposed),
        Self::Gemv(Op::ConjugateTransposed),
        Self::Symv(Triangle::Upper),
        Self::Symv(Triangle::Lower),
        Self::Hemv(Triangle::Upper),
        Self::Hemv(Triangle::Lower),
    ];

    /// BLAS's, for its transposition or its triangle.
    pub fn letter(self) -> char {
        match self {
            Self::Gemv(Op::Plain) => 'N',
            Self::Gemv(Op::Transposed) => 'T',
            Self::Gemv(Op::ConjugateTransposed) => 'C',
            Self::Symv(Triangle::Upper) | Self::Hemv(Triangle::Upper) => 'U',
            Self::Symv(Triangle::Lower) | Self::Hemv(Triangle::Lower) => 'L',
        }
    }
}

/// Such as `gemv-t`.
impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.name(), self.letter().to_ascii_lowercase())
    }
}

impl FromStr for Routine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|own| own.to_string().eq_ignore_ascii_case(text));
        named.ok_or_else(|| {
            format!("an op is one of {}", Self::ALL.map(|own| own.to_string()).join(", "))
        })
    }
}

impl From<Routine> for Level2 {
    fn from(routine: Routine) -> Self {
        Self { routine, increments: [1; 2], imaginary: [0.0; 2], devices: None, block: USUAL_BLOCK }
    }
}

impl Level2 {
    /// Why it cannot be part of this case, if it cannot.
    pub(super) fn objection(&self, case: &Case) -> Option<String> {
        let (Self { routine, .. }, Case { shape, types, placements: [a, x, y], .. }) = (self, case);
        let is_triangle = routine.triangle().is_some();
        let is_dense_by_columns = case.is_column_major() && *a == Placement::default();
        let is_as_gemm =
            case.batch != 1 || case.spacings != [Spacing::DENSE; 3] || case.c_col_major;
        Some(
            if shape.n != 1 || is_as_gemm || case.layout.b_transposed || x.padding + y.padding > 0 {
                format!("{routine} takes a shape Mx1xK in layout NN or TN, with inc= for x and y")
            } else if is_triangle && shape.m != shape.k {
                format!("{routine} takes a square matrix")
            } else if is_triangle && types.input.is_half() {
                format!("{routine} takes f32, f64, c32 or c64, not {}", types.input)
            } else if case.data.is_hard() {
                format!("the data `{}` is for GEMM", case.data)
            } else if self.imaginary != [0.0; 2] && !types.input.is_complex() {
                format!("{} has no imaginary parts", types.input)
            } else if self.devices.is_some() && !is_dense_by_columns {
                "only a dense column-major matrix is spread over devices".into()
            } else {
                return None;
            },
        )
    }
}

impl Case {
    /// As the benchmark times it: on a dense column-major matrix, as in BLAS, whose sides `sides`
    /// gives as one number or as MxNx1.
    pub fn of_routine(
        routine: Routine,
        sides: Shape,
        types: Types,
        seed: u64,
    ) -> Result<Self, String> {
        if sides.k != 1 && sides.sides() != [sides.m; 3] {
            return Err(format!(
                "{routine} takes its matrix's shape as MxNx1, or one number for a square"
            ));
        }
        let (m, k) = routine.lengths(sides.m, sides.n);
        let layout = if routine.transposes() { Layout::NN } else { Layout::TN };
        let plain = Self::plain(Shape::new(m, 1, k), layout, types, seed);
        Self { level2: Some(routine.into()), ..plain }.checked()
    }

    /// With a routine, that one's case for this shape in place of this.
    pub fn or_of(self, routine: Option<Routine>) -> Result<Self, String> {
        routine
            .map_or(self.checked(), |own| Self::of_routine(own, self.shape, self.types, self.seed))
    }

    /// By which `ladder bench` and `ladder call` make it again, if it is as they make them.
    pub fn level2_options(&self) -> String {
        let ([m, _, k], types) = (self.shape.sides(), self.types.options());
        let options = |routine: Routine| {
            let (rows, cols) = routine.lengths(m, k);
            format!("--op {routine} --shape {rows}x{cols}x1 {types}")
        };
        self.routine().map(options).unwrap_or_default()
    }

    pub fn routine(&self) -> Option<Routine> {
        Some(self.level2?.routine)
    }

    pub fn devices(&self) -> Option<Vec<usize>> {
        Some(self.level2?.devices?.indices())
    }

    /// Whether A itself is, before a GEMV transposes it.
    pub fn is_column_major(&self) -> bool {
        self.layout.a_transposed != self.routine().is_some_and(Routine::transposes)
    }

    /// Alpha and beta as a level-2 kernel gets them.
    pub fn complex_scalars(&self) -> [Complex<f64>; 2] {
        let ((alpha, beta), [x, y]) =
            (self.scalars(), self.level2.map_or([0.0; 2], |own| own.imaginary));
        [Complex::new(alpha, self.types.scalar(x)), Complex::new(beta, self.types.scalar(y))]
    }
}
