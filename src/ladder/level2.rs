//! The handle's products of a matrix and a vector.

use super::Ladder;
#[cfg(doc)]
use crate::Error;
use crate::engine::MatVecArgs;
use crate::routine::Routine::{self, Gemv, Hemv, Symv};
use crate::{Element, MatRef, Op, ProductOf, Result, Triangle, VecMut, VecRef, Workspace};

impl<'x, 'y> MatVecArgs<'x, 'y> {
    pub(crate) fn new<T: Element>(
        routine: Routine,
        (alpha, x): (T::Scalar, VecRef<'x, T>),
        (beta, y): (T::Scalar, VecMut<'y, impl ProductOf<T>>),
    ) -> Self {
        Self { routine, alpha: T::widen(alpha), x: x.into(), beta: T::widen(beta), y: y.into() }
    }
}

impl Ladder {
    /// `y = alpha * op(A) * x + beta * y`.
    ///
    /// ```no_run
    /// use gemm_ladder::{Ladder, MatRef, Op, VecMut, VecRef};
    ///
    /// let ladder = Ladder::open(0)?;
    /// let a_buf = ladder.stream().clone_htod(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let x_buf = ladder.stream().clone_htod(&[1.0f32, 0.0, 10.0])?;
    /// let mut y_buf = ladder.stream().alloc_zeros::<f32>(2)?;
    ///
    /// let (a, x) = (MatRef::row_major(&a_buf, 2, 3)?, VecRef::new(&x_buf, 3)?);
    /// ladder.gemv(Op::Plain, 1.0, a, x, 0.0, VecMut::new(&mut y_buf, 2)?)?;
    /// assert_eq!(ladder.stream().clone_dtoh(&y_buf)?, [31.0, 64.0]);
    /// # Ok::<(), gemm_ladder::Error>(())
    /// ```
    ///
    /// - Every [`Element`] will do, in any layout and alignment. Sums, alpha and beta have its
    ///   [`Scalar`](Element::Scalar) type, whatever the handle's precision.
    /// - As in BLAS, `beta = 0` never reads y, `alpha = 0` never reads A or x, and if A has no rows
    ///   or no columns, y is left alone.
    /// - Streams, graphs, workspaces and repeatable bits are as for [`gemm`](Self::gemm).
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if a length does not fit, A is a batch, y overlaps A or x, a buffer
    /// belongs to another context, or the handle names a kernel that does other work; and else as
    /// for `gemm`. y is then untouched.
    pub fn gemv<T: Element>(
        &self,
        op: Op,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        x: VecRef<'_, T>,
        beta: T::Scalar,
        y: VecMut<'_, impl ProductOf<T>>,
    ) -> Result<()> {
        self.engine.level2(a.into(), MatVecArgs::new(Gemv(op), (alpha, x), (beta, y)), None)
    }

    /// `y = alpha * A * x + beta * y` for a symmetric A of `f32`, `f64` or their
    /// [`Complex`](crate::Complex). Only `triangle` is read, and each of its elements once.
    ///
    /// # Errors
    /// As for [`gemv`](Self::gemv), whose rules it follows, and if A is not square.
    pub fn symv<T: Element<Scalar = T> + ProductOf<T>>(
        &self,
        triangle: Triangle,
        alpha: T,
        a: MatRef<'_, T>,
        x: VecRef<'_, T>,
        beta: T,
        y: VecMut<'_, T>,
    ) -> Result<()> {
        self.engine.level2(a.into(), MatVecArgs::new(Symv(triangle), (alpha, x), (beta, y)), None)
    }

    /// [`symv`](Self::symv) for a Hermitian A: the other triangle is the conjugate of this one, and
    /// the imaginary parts of the diagonal are never read. For a real type the two are the same.
    ///
    /// # Errors
    /// As for `symv`.
    pub fn hemv<T: Element<Scalar = T> + ProductOf<T>>(
        &self,
        triangle: Triangle,
        alpha: T,
        a: MatRef<'_, T>,
        x: VecRef<'_, T>,
        beta: T,
        y: VecMut<'_, T>,
    ) -> Result<()> {
        self.engine.level2(a.into(), MatVecArgs::new(Hemv(triangle), (alpha, x), (beta, y)), None)
    }

    /// The workspace that [`gemv_with`](Self::gemv_with) needs for this matrix, with any vectors. It
    /// depends on the matrix's layout and alignment, and is under 3% of it if both sides are at least
    /// 4096.
    ///
    /// # Errors
    /// As for [`gemv`](Self::gemv).
    pub fn gemv_workspace_bytes<T: Element>(&self, op: Op, a: MatRef<'_, T>) -> Result<usize> {
        self.engine.level2_workspace_bytes(Gemv(op), a.into())
    }

    /// The same for [`symv_with`](Self::symv_with) and [`hemv_with`](Self::hemv_with), on either
    /// triangle.
    ///
    /// # Errors
    /// As for [`symv`](Self::symv).
    pub fn symv_workspace_bytes<T: Element<Scalar = T>>(&self, a: MatRef<'_, T>) -> Result<usize> {
        self.engine.level2_workspace_bytes(Symv(Triangle::Lower), a.into())
    }
}

/// The same calls with the caller's own workspace, so that they allocate nothing. They refuse one
/// that overlaps A, x or y. With one that is too small they run a slower kernel that needs none, unless
/// the handle names a rung.
#[allow(clippy::too_many_arguments, reason = "they are those of BLAS, and a workspace")]
impl Ladder {
    /// [`gemv`](Self::gemv), with [`gemv_workspace_bytes`](Self::gemv_workspace_bytes).
    pub fn gemv_with<T: Element>(
        &self,
        op: Op,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        x: VecRef<'_, T>,
        beta: T::Scalar,
        y: VecMut<'_, impl ProductOf<T>>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        let call = MatVecArgs::new(Gemv(op), (alpha, x), (beta, y));
        self.engine.level2(a.into(), call, Some(workspace))
    }

    /// [`symv`](Self::symv), with [`symv_workspace_bytes`](Self::symv_workspace_bytes).
    pub fn symv_with<T: Element<Scalar = T> + ProductOf<T>>(
        &self,
        triangle: Triangle,
        alpha: T,
        a: MatRef<'_, T>,
        x: VecRef<'_, T>,
        beta: T,
        y: VecMut<'_, T>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        let call = MatVecArgs::new(Symv(triangle), (alpha, x), (beta, y));
        self.engine.level2(a.into(), call, Some(workspace))
    }

    /// [`hemv`](Self::hemv), with [`symv_workspace_bytes`](Self::symv_workspace_bytes).
    pub fn hemv_with<T: Element<Scalar = T> + ProductOf<T>>(
        &self,
        triangle: Triangle,
        alpha: T,
        a: MatRef<'_, T>,
        x: VecRef<'_, T>,
        beta: T,
        y: VecMut<'_, T>,
        workspace: Workspace<'_>,
    ) -> Result<()> {
        let call = MatVecArgs::new(Hemv(triangle), (alpha, x), (beta, y));
        self.engine.level2(a.into(), call, Some(workspace))
    }
}
