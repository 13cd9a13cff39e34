//! SYRK and HERK: a matrix times its own transpose.

use super::handle::Ladder;
#[cfg(doc)]
use super::options::GemmOptions;
use crate::plan::{Fill, Request, Structure};
use crate::{Complex, Element, MatMut, MatRef, Op, ProductOf, Result, Triangle};

impl Ladder {
    /// `C = alpha * A * Aᵀ + beta * C`, in one triangle of C, for about half the work of a
    /// [`gemm`](Self::gemm). The other triangle is neither read nor written. For `Aᵀ * A`, pass `a.t()`.
    ///
    /// ```no_run
    /// use gemm_ladder::{Ladder, MatMut, MatRef, Triangle};
    ///
    /// let ladder = Ladder::open(0)?;
    /// let x_buf = ladder.stream().clone_htod(&[1.0f64, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let mut c_buf = ladder.stream().alloc_zeros::<f64>(4)?;
    ///
    /// let x = MatRef::row_major(&x_buf, 3, 2)?;
    /// ladder.syrk(Triangle::Lower, 1.0, x.t(), 0.0, MatMut::row_major(&mut c_buf, 2, 2)?)?;
    /// assert_eq!(ladder.stream().clone_dtoh(&c_buf)?, [35.0, 0.0, 44.0, 56.0]);
    /// # Ok::<(), gemm_ladder::Error>(())
    /// ```
    ///
    /// It follows the rules of `gemm`, for every type, precision and batch. For a workspace of your own or
    /// another option, give [`gemm_ex`](Self::gemm_ex) a [triangle](GemmOptions::triangle).
    ///
    /// # Errors
    /// As for `gemm`.
    pub fn syrk<T: Element>(
        &self,
        triangle: Triangle,
        alpha: T::Scalar,
        a: MatRef<'_, T>,
        beta: T::Scalar,
        c: MatMut<'_, impl ProductOf<T>>,
    ) -> Result<()> {
        let plain =
            Request::gemm(T::widen(alpha), a.into(), a.t().into(), T::widen(beta), c.into());
        let structure = Structure::rank_k(Fill::One(triangle), [false; 2]);
        self.engine.submit(Request { structure, ..plain }, None.into(), |_| Ok(()))
    }

    /// `C = alpha * op(A) * op(A)ᴴ + beta * C`, in one triangle of C, as in [`syrk`](Self::syrk). So it is
    /// `A * Aᴴ` with [`Op::Plain`], and `Aᴴ * A` with [`Op::ConjugateTransposed`]. Alpha and beta are real.
    ///
    /// As in BLAS, the imaginary parts of C's diagonal count as 0, and are set to 0 unless the call has nothing to do.
    ///
    /// # Errors
    /// As for [`gemm`](Self::gemm).
    pub fn herk<R: Into<f64>>(
        &self,
        triangle: Triangle,
        op: Op,
        alpha: R,
        a: MatRef<'_, Complex<R>>,
        beta: R,
        c: MatMut<'_, Complex<R>>,
    ) -> Result<()>
    where
        Complex<R>: Element,
    {
        let (a, is_adjoint) =
            (if op == Op::Plain { a } else { a.t() }, op == Op::ConjugateTransposed);
        let plain = Request::gemm(alpha.into(), a.into(), a.t().into(), beta.into(), c.into());
        let structure = Structure::rank_k(Fill::One(triangle), [is_adjoint, !is_adjoint]);
        self.engine.submit(Request { structure, ..plain }, None.into(), |_| Ok(()))
    }
}
