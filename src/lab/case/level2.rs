//! What makes a case a GEMV, SYMV or HEMV. Its shape and layout are those of the GEMM with one column
//! that it equals: op(A), x and y are that one's A, B and C.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use crate::routine::Routine;
use crate::{Op, Triangle};

const MOST_DEVICES: usize = 8;

/// Columns that go to one device together, unless a case says otherwise.
const USUAL_BLOCK: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level2 {
    pub routine: Routine,
    /// Of x and y. Neither is zero.
    pub increments: [isize; 2],
    /// Over which A's columns are distributed block-cyclically, in blocks of `block`.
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
            text.split([':', ',']).map(|index| index.trim().parse().ok()).collect();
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
        let named =
            Self::ALL.into_iter().find(|routine| routine.to_string().eq_ignore_ascii_case(text));
        named.ok_or_else(|| {
            format!("an op is one of {}", Self::ALL.map(|routine| routine.to_string()).join(", "))
        })
    }
}

impl From<Routine> for Level2 {
    fn from(routine: Routine) -> Self {
        Self { routine, increments: [1; 2], devices: None, block: USUAL_BLOCK }
    }
}
