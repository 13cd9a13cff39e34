//! The ways in which a matrix multiplies a vector.

/// What [`Ladder::gemv`](crate::Ladder::gemv) makes of its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub enum Op {
    /// A as it is.
    Plain,
    /// Aᵀ.
    Transposed,
    /// Aᴴ, which for a real type is Aᵀ.
    ConjugateTransposed,
}

/// The part of a symmetric or Hermitian matrix that is stored, with the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Triangle {
    /// The elements (i, j) with i ≤ j.
    Upper,
    /// Those with i ≥ j.
    Lower,
}

impl Triangle {
    pub(crate) fn transposed(self) -> Self {
        match self {
            Self::Upper => Self::Lower,
            Self::Lower => Self::Upper,
        }
    }
}

/// Which call, and how it takes its matrix. It is not part of the library's interface.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub enum Routine {
    Gemv(Op),
    Symv(Triangle),
    Hemv(Triangle),
}

#[doc(hidden)]
impl Routine {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gemv(_) => "gemv",
            Self::Symv(_) => "symv",
            Self::Hemv(_) => "hemv",
        }
    }

    pub fn triangle(self) -> Option<Triangle> {
        match self {
            Self::Gemv(_) => None,
            Self::Symv(triangle) | Self::Hemv(triangle) => Some(triangle),
        }
    }

    /// Whether x runs down the matrix's columns, and y along its rows.
    pub fn transposes(self) -> bool {
        matches!(self, Self::Gemv(Op::Transposed | Op::ConjugateTransposed))
    }

    /// Of y and of x, for a matrix with these sides.
    pub fn lengths(self, rows: usize, cols: usize) -> (usize, usize) {
        if self.transposes() { (cols, rows) } else { (rows, cols) }
    }
}
