//! Takes a request on views to the entrance.

use std::iter;

use super::entrance::{CallOptions, Engine};
use crate::backend::{Access, Claim};
use crate::matrix::{AnyMut, AnyRef, Extent, Operand, Strided, Workspace};
use crate::plan::level2::MatVec;
use crate::plan::{Epilogue, Plan, Problem, Request, Structure};
use crate::routine::Routine;
use crate::{Complex, Result};

/// All of `y = alpha * A * x + beta * y` but A.
#[doc(hidden)]
pub struct MatVecArgs<'x, 'y> {
    pub routine: Routine,
    pub alpha: Complex<f64>,
    pub x: Strided<AnyRef<'x>>,
    pub beta: Complex<f64>,
    pub y: Strided<AnyMut<'y>>,
}

impl<'x, 'y> MatVecArgs<'x, 'y> {
    pub fn with(self, a: AnyRef<'x>) -> Request<AnyRef<'x>, AnyMut<'y>> {
        let Self { routine, alpha, x, beta, y } = self;
        Request {
            routine: Some(routine),
            alpha,
            a,
            b: x,
            beta,
            c: y,
            epilogue: Epilogue::default(),
            structure: Structure::default(),
        }
    }
}

/// Of A, B and the output, and of the epilogue's inputs.
type Claims<'s> = ([Claim<'s>; 3], Vec<Claim<'s>>);

/// Where a request's views lie. Hold the claims until the work is on the stream.
pub fn locate<'s>(
    access: &'s Access,
    request: &'s mut Request<AnyRef, AnyMut>,
) -> Result<(Request<Operand>, Claims<'s>)> {
    let [name_a, name_b, name_c] = request.names();
    let Request { routine, alpha, a, b, beta, c, epilogue, structure } = request;
    let (a, claim_a) = access.input(name_a, *a)?;
    let (of_b, claim_b) = access.input(name_b, b.column)?;
    let (of_c, claim_c) = access.output(name_c, &mut c.column)?;
    let mut more_claims = Vec::new();
    let epilogue = epilogue.try_map(|name, view| {
        let (operand, claim) = access.input(name, view)?;
        more_claims.push(claim);
        Ok(operand)
    })?;
    let b = Strided { column: of_b, is_backwards: b.is_backwards };
    let c = Strided { column: of_c, is_backwards: c.is_backwards };
    let request = Request {
        routine: *routine,
        alpha: *alpha,
        a,
        b,
        beta: *beta,
        c,
        epilogue,
        structure: *structure,
    };
    Ok((request, ([claim_a, claim_b, claim_c], more_claims)))
}

impl Engine {
    /// Starts a call, and gives `started` its plan while the workspace is still valid.
    pub fn submit(
        &self,
        mut request: Request<AnyRef, AnyMut>,
        options: CallOptions,
        started: impl FnMut(Plan) -> Result<()>,
    ) -> Result<()> {
        let access = Access::new(self.backend.stream())?;
        let (located, _claims) = locate(&access, &mut request)?;
        let problem = Problem::new(located)?;
        // SAFETY: the operands are views, whose memory is claimed.
        unsafe { self.start(&access, iter::once(problem).map(Ok), options, started) }.map(drop)
    }

    /// As [`Ladder::gemm`](crate::Ladder::gemm) or `gemm_with`.
    pub fn gemm<'i>(
        &self,
        alpha: impl Into<Complex<f64>>,
        a: AnyRef<'i>,
        b: AnyRef<'i>,
        beta: impl Into<Complex<f64>>,
        c: AnyMut,
        workspace: Option<Workspace>,
    ) -> Result<()> {
        self.submit(Request::gemm(alpha, a, b, beta, c), workspace.into(), |_| Ok(()))
    }

    /// As [`Ladder::gemv`](crate::Ladder::gemv) and its kin.
    pub fn level2<'i>(
        &self,
        a: AnyRef<'i>,
        args: MatVecArgs<'i, '_>,
        workspace: Option<Workspace>,
    ) -> Result<()> {
        self.submit(args.with(a), workspace.into(), |_| Ok(()))
    }

    /// As [`Ladder::workspace_bytes`](crate::Ladder::workspace_bytes).
    pub fn workspace_bytes(&self, a: AnyRef, b: AnyRef, c: AnyRef) -> Result<usize> {
        let access = Access::new(self.backend.stream())?;
        let operand = |name, view| access.input(name, view).map(|(operand, _)| operand);
        let (a, b, c) = (operand("a", a)?, operand("b", b)?, operand("c", c)?);
        let with = |alpha| self.bytes_for(&Problem::new(Request::gemm(alpha, a, b, 0.0, c))?);
        // A complex alpha or beta takes room for the sums, which may leave less for the kernel.
        Ok(with(Complex::new(1.0, 0.0))?.max(with(Complex::new(0.0, 1.0))?))
    }

    /// As [`Ladder::gemv_workspace_bytes`](crate::Ladder::gemv_workspace_bytes).
    pub fn level2_workspace_bytes(&self, routine: Routine, a: AnyRef) -> Result<usize> {
        let access = Access::new(self.backend.stream())?;
        let (a, _) = access.input("a", a)?;
        let (sides, dtype) = ((a.extent.rows, a.extent.cols), a.dtype);
        let (outputs, terms) = routine.lengths(sides.0, sides.1);
        // Where the vectors lie does not change the size, and with an alpha of 0 they may overlap.
        let nowhere = |extent| Strided::forwards(Operand { base: 0, extent, dtype });
        let (x, y) = (nowhere(Extent::column(terms)?), nowhere(Extent::column(outputs)?));
        let problem = MatVec::new(routine, sides, (0.0.into(), a, x), (0.0.into(), y))?;
        self.bytes_for(&Problem::MatVec(MatVec { alpha: 1.0.into(), ..problem }))
    }

    fn bytes_for(&self, problem: &Problem) -> Result<usize> {
        Ok(self.choose(self.settings(), None, problem)?.workspace_bytes as usize)
    }
}
