//! What sets SYRK, HERK and a product of conjugates apart from a plain GEMM.

use crate::matrix::{Dtype, Operand};
use crate::{Error, Result, Triangle};

/// The elements of the output that a product writes.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    #[default]
    All,
    /// The other one is neither read nor written.
    One(Triangle),
    /// All of them, from the sums of one triangle. B must be A transposed.
    Mirrored,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Structure {
    /// Whether A, and B, stand for their conjugates.
    pub conjugates: [bool; 2],
    pub fill: Fill,
    /// Whether the sums make a Hermitian matrix, whose diagonal is real. With one triangle, so does C.
    pub is_hermitian: bool,
}

#[doc(hidden)]
impl Structure {
    /// That of `A * Aᵀ`, where either may stand for its conjugate. If one does, this is a HERK.
    pub fn rank_k(fill: Fill, conjugates: [bool; 2]) -> Self {
        Self { conjugates, fill, is_hermitian: conjugates[0] != conjugates[1] }
    }

    /// That of a whole `A * Aᵀ` of this side and type, from one triangle. None for one number, which has no
    /// triangle to spare, unless it must come out real.
    pub fn mirrored(side: usize, dtype: Dtype, conjugates: [bool; 2]) -> Option<Self> {
        let mirrored = Self::rank_k(Fill::Mirrored, conjugates);
        (side > 1 || (dtype.is_complex() && mirrored.is_hermitian)).then_some(mirrored)
    }

    /// Whether the sums of one triangle are enough.
    pub fn is_triangular(self) -> bool {
        self.fill != Fill::All
    }

    /// Refuses what it does not fit, and drops what has no meaning for a real type.
    pub(super) fn fitted_to(
        self,
        [a, b]: [Operand; 2],
        (name, c): (&'static str, Operand),
    ) -> Result<Self> {
        let (m, n) = (c.extent.rows, c.extent.cols);
        if self.is_triangular() && m != n {
            return Err(Error::invalid(
                name,
                format!("it is {m}x{n}, but only a square has triangles"),
            ));
        } else if self.fill == Fill::Mirrored && !b.is_same_as(&a.transposed()) {
            return Err(Error::invalid("b", "it must be a transposed, for a symmetric product"));
        }
        Ok(if a.dtype.is_complex() { self } else { Self { fill: self.fill, ..Self::default() } })
    }

    /// That of the transposed product.
    pub(super) fn transposed(self) -> Self {
        let fill = match self.fill {
            Fill::One(triangle) => Fill::One(triangle.transposed()),
            Fill::All | Fill::Mirrored => self.fill,
        };
        Self { conjugates: [self.conjugates[1], self.conjugates[0]], fill, ..self }
    }
}
