//! A matrix on several GPUs.

use std::marker::PhantomData;
use std::{fmt, slice};

use super::Ladder;
#[cfg(doc)]
use crate::Error;
use crate::engine::{MatVecArgs, Shards};
use crate::routine::Routine::{Gemv, Hemv, Symv};
use crate::{Element, Op, ProductOf, Result, Rung, Triangle, VecMut, VecRef};

/// A matrix whose columns are distributed over several GPUs, block by block and in turn, so that each
/// has an even share of either triangle too.
///
/// ```no_run
/// use gemm_ladder::{Ladder, Spread, Triangle, VecMut, VecRef};
///
/// let (n, ladders) = (8192, [Ladder::open(0)?, Ladder::open(1)?]);
/// let a = Spread::scatter(&ladders, &vec![1.0f64; n * n], n, n, 128)?;
///
/// let first = ladders[0].stream();
/// let (x, mut y) = (first.clone_htod(&vec![1.0; n])?, first.alloc_zeros::<f64>(n)?);
/// a.symv(Triangle::Lower, 1.0, VecRef::new(&x, n)?, 0.0, VecMut::new(&mut y, n)?)?;
/// assert_eq!(first.clone_dtoh(&y)?, vec![8192.0; n]);
/// # Ok::<(), gemm_ladder::Error>(())
/// ```
///
/// x and y belong to the first handle, and a product is ordered on its stream like any other call
/// and never synchronizes. Each GPU computes with its own columns, and the first adds up their sums
/// in the order of the list. So the same list and block give the same bits every time.
pub struct Spread<T: Element> {
    shards: Shards,
    /// That of the first handle.
    rung: Option<&'static Rung>,
    element: PhantomData<T>,
}

impl<T: Element> Spread<T> {
    /// Copies a dense column-major matrix from the host, and returns when that is done. Column j goes
    /// to handle `j / block % ladders.len()`. A GPU may be listed more than once.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] unless there are 1 to 64 handles and `rows * cols` elements, and
    /// `block` is at least 1; and [`Error::OutOfMemory`] if a GPU has no room for its share.
    pub fn scatter(
        ladders: &[Ladder],
        elements: &[T],
        rows: usize,
        cols: usize,
        block: usize,
    ) -> Result<Self> {
        // SAFETY: no element type has padding.
        let bytes =
            unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        let engines = ladders.iter().map(|ladder| &ladder.engine);
        let shards = Shards::scatter(engines, (bytes, T::DTYPE), (rows, cols), block)?;
        Ok(Self { shards, rung: ladders[0].engine.rung, element: PhantomData })
    }

    /// Copies the matrix back to the host as it was given, and returns when that is done.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] unless there is room for exactly its elements.
    pub fn gather(&self, elements: &mut [T]) -> Result<()> {
        let (start, bytes) = (elements.as_mut_ptr().cast(), size_of_val(elements));
        // SAFETY: no element type has padding, and any bits make one.
        self.shards.gather(unsafe { slice::from_raw_parts_mut(start, bytes) })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shards.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.shards.cols
    }

    /// As [`Ladder::gemv`] on the first handle, with this matrix.
    pub fn gemv(
        &self,
        op: Op,
        alpha: T::Scalar,
        x: VecRef<'_, T>,
        beta: T::Scalar,
        y: VecMut<'_, impl ProductOf<T>>,
    ) -> Result<()> {
        self.multiply(MatVecArgs::new(Gemv(op), (alpha, x), (beta, y)))
    }

    fn multiply(&self, args: MatVecArgs) -> Result<()> {
        self.shards.multiply(self.rung, args).map(drop)
    }
}

impl<T: Element<Scalar = T> + ProductOf<T>> Spread<T> {
    /// As [`Ladder::symv`] on the first handle, with this matrix.
    pub fn symv(
        &self,
        triangle: Triangle,
        alpha: T,
        x: VecRef<'_, T>,
        beta: T,
        y: VecMut<'_, T>,
    ) -> Result<()> {
        self.multiply(MatVecArgs::new(Symv(triangle), (alpha, x), (beta, y)))
    }

    /// As [`Ladder::hemv`] on the first handle, with this matrix.
    pub fn hemv(
        &self,
        triangle: Triangle,
        alpha: T,
        x: VecRef<'_, T>,
        beta: T,
        y: VecMut<'_, T>,
    ) -> Result<()> {
        self.multiply(MatVecArgs::new(Hemv(triangle), (alpha, x), (beta, y)))
    }
}

impl<T: Element> fmt::Debug for Spread<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Spread");
        fields.field("rows", &self.rows()).field("cols", &self.cols()).finish_non_exhaustive()
    }
}
