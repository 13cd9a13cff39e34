//! Lowering: a complex or triangular product becomes a plain real one, which every kernel can compute.
//!
//! ```text
//! pack_complex.cu  -->  any real kernel  -->  place.cu
//! ```
//!
//! The first pass is for a complex type. The last is for a triangle, or an epilogue that is not real.

use std::ffi::CStr;

use super::builder::CACHE_LINE;
use super::gemm::{Gemm, Savings};
use super::structure::{Fill, Structure};
use crate::catalog::{Convention, CostFamily, Precision, Rung};
use crate::matrix::{Extent, Operand, Order};
use crate::{Result, Triangle};

pub struct Lowered {
    /// The real one.
    pub product: Gemm,
    /// The copies that it reads: of A in the other order, and of a complex B as blocks of 2x2.
    pub a: Option<Operand>,
    pub b: Option<Operand>,
    /// Where it leaves its sums, unless that is the output.
    pub sums: Option<Operand>,
}

impl Gemm {
    /// Whether a real GEMM cannot take it as it is.
    pub(super) fn has_structure(&self) -> bool {
        self.a.dtype.is_complex() || self.structure != Structure::default()
    }

    pub(super) fn is_lowered_for(&self, kernel: &Rung) -> bool {
        let takes_it =
            matches!(kernel.family.convention, Convention::AnyTiles | Convention::MatVec(_));
        self.has_structure() && !takes_it
    }

    /// The product whose lower triangle has the sums that this one needs.
    pub(super) fn with_lower_sums(&self) -> Self {
        if self.structure.fill == Fill::One(Triangle::Upper) { self.transposed() } else { *self }
    }

    /// `reserve` is as for [`dense`], with a name. It fails if a side would be too long.
    pub(super) fn lowered(
        &self,
        kernel: &Rung,
        mut reserve: impl FnMut(&'static CStr, u64, u64) -> u64,
    ) -> Result<Lowered> {
        let ((m, n, k), dtype) = (self.sizes(), self.a.dtype);
        let mut dense =
            |name, sides, like| dense(like, sides, |rows, bytes| reserve(name, rows, bytes));
        let (mut a, mut b, mut product) =
            (None, None, Self { structure: Structure::default(), ..*self });
        if dtype.is_complex() {
            if self.a.extent.order != Order::RowMajor {
                a = Some(dense(c"the bytes of a packed operand", (m, k), self.a)?);
            }
            // Fused multiply-adds like B's lines across k, and the passes before the tensor cores along it.
            let is_along_k = kernel.precision() != Precision::Ieee;
            let sides = if is_along_k { (2 * n, k) } else { (2 * k, n) };
            let blocks = dense(c"the bytes of B as blocks", sides, self.b)?;
            let turned = |x: Operand| if is_along_k { x.transposed() } else { x };
            b = Some(turned(blocks));
            (product.a, product.b) = (as_real(a.unwrap_or(self.a))?, turned(as_real(blocks)?));
            product.savings = Savings {
                has_one_factor: false,
                is_complex: is_along_k,
                conjugates: self.structure.conjugates[0],
                ..self.savings
            };
        } else if self.gains_by_turning(kernel) {
            let turned = dense(c"the bytes of a packed operand", (k, m), self.a)?;
            (a, product.a, product.b) = (Some(turned.transposed()), turned.transposed(), turned);
        }
        let sums = (!self.is_lowered_in_place()).then(|| {
            dense(
                c"the bytes of the sums",
                (m, n),
                Operand { dtype: dtype.accumulator(), ..self.c },
            )
        });
        let sums = sums.transpose()?;
        product = sums.map_or(product, |sums| product.sums_into(sums));
        product.c = as_real(product.c)?;
        Ok(Lowered { product, a, b, sums })
    }

    /// Fused multiply-adds transpose a row-major factor on its way to each tile. One pass does that for all.
    fn gains_by_turning(&self, kernel: &Rung) -> bool {
        kernel.family.costs == Some(CostFamily::Fma)
            && self.savings.has_one_factor
            && self.a.extent.order == Order::RowMajor
            && self.sizes().0 >= ROWS_WORTH_A_PASS
    }

    pub(super) fn has_real_scalars(&self) -> bool {
        self.alpha.im == 0.0 && self.beta.im == 0.0
    }

    /// Whether the real product may write the output itself, with its own epilogue.
    fn is_lowered_in_place(&self) -> bool {
        let is_real = self.epilogue.is_plain() && self.has_real_scalars();
        match self.structure.fill {
            Fill::All => is_real,
            Fill::Mirrored => is_real && self.beta.re == 0.0,
            Fill::One(_) => false,
        }
    }
}

/// The pass costs as much as the transposing copies of a product with about half as many.
const ROWS_WORTH_A_PASS: usize = 4096;

/// More than any card holds, and few enough that no count of them overflows.
const MOST_BYTES: u128 = 1 << 42;

/// Row-major matrices with the type and the batch of `like`. `reserve` finds room for so many rows of so
/// many bytes.
pub(super) fn dense(
    like: Operand,
    (rows, cols): (usize, usize),
    reserve: impl FnOnce(u64, u64) -> u64,
) -> Result<Operand> {
    let pitch = (cols as u64 * like.dtype.bytes()).next_multiple_of(CACHE_LINE / 4);
    let ld = (pitch / like.dtype.bytes()) as usize;
    let stride = if like.distinct() > 1 { rows * ld } else { 0 };
    let one = Extent { ld, ..Extent::new(rows, cols, ld, 1)? };
    let extent = one.batched(like.extent.batch, stride)?;
    if extent.reach() * u128::from(like.dtype.bytes()) > MOST_BYTES {
        return Err(crate::Error::OutOfMemory {});
    }
    Ok(Operand { base: reserve(like.distinct() * rows as u64, pitch), extent, ..like })
}

/// The parts of a row-major operand's elements, side by side.
fn as_real(operand: Operand) -> Result<Operand> {
    let (parts, Extent { cols, ld, offset, batch_stride, .. }) =
        (operand.dtype.parts(), operand.extent);
    let extent = Extent {
        cols: crate::matrix::checked_side("cols", parts * cols)?,
        ld: parts * ld,
        offset: parts * offset,
        batch_stride: parts * batch_stride,
        ..operand.extent
    };
    Ok(Operand { extent, dtype: operand.dtype.part(), ..operand })
}
