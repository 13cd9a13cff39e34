//! A call of any routine as its caller states it, the validated call, and the steps to its launches.

use super::builder::Plan;
use super::choice::{Choice, Settings};
use super::epilogue::Epilogue;
use super::gemm::{Gemm, Work};
use super::level2::{self, MatVec};
use super::search;
use super::structure::Structure;
use crate::backend::Card;
use crate::matrix::{Footprint, Operand, Strided};
use crate::routine::Routine;
use crate::{Complex, Error, Result};

/// `c = alpha * a * b + beta * c`, whose operands are views or else have known addresses.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Request<In, Out = In> {
    /// None for a GEMM. Otherwise b and c are the vectors x and y.
    pub routine: Option<Routine>,
    pub alpha: Complex<f64>,
    pub a: In,
    pub b: Strided<In>,
    pub beta: Complex<f64>,
    pub c: Strided<Out>,
    pub epilogue: Epilogue<In>,
    /// Of a GEMM.
    pub structure: Structure,
}

#[doc(hidden)]
impl<In, Out> Request<In, Out> {
    pub fn gemm(
        alpha: impl Into<Complex<f64>>,
        a: In,
        b: In,
        beta: impl Into<Complex<f64>>,
        c: Out,
    ) -> Self {
        let (b, c) = (Strided::forwards(b), Strided::forwards(c));
        Self {
            routine: None,
            alpha: alpha.into(),
            a,
            b,
            beta: beta.into(),
            c,
            epilogue: Epilogue::default(),
            structure: Structure::default(),
        }
    }

    /// What errors call the operands.
    pub fn names(&self) -> [&'static str; 3] {
        if self.routine.is_none() {
            ["a", "b", self.epilogue.output_name()]
        } else {
            ["a", "x", "y"]
        }
    }
}

#[doc(hidden)]
impl Request<Operand> {
    /// If B is A transposed, the same product from the sums of one triangle. That makes it exactly
    /// symmetric, or exactly Hermitian if one of the two is conjugated.
    pub fn or_mirrored(self) -> Self {
        let (a, b) = (self.a.transposed(), self.b.column);
        let sides = |x: Operand| (x.extent.rows, x.extent.cols, x.extent.batch, x.dtype);
        let is_square = self.c.column.extent.rows == self.c.column.extent.cols;
        let is_own = sides(a) == sides(b) && is_square && a.is_same_as(&b);
        if !is_own || self.routine.is_some() || self.structure.is_triangular() {
            return self;
        }
        let mirrored = Structure::mirrored(b.extent.cols, b.dtype, self.structure.conjugates);
        Self { structure: mirrored.unwrap_or(self.structure), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Problem {
    Gemm(Gemm),
    MatVec(MatVec),
}

impl Problem {
    /// Every rule that a call can break is checked from here.
    pub fn new(request: Request<Operand>) -> Result<Self> {
        let Request { routine, alpha, a, b, beta, c, epilogue, structure } = request;
        Ok(match routine {
            None => Self::Gemm(Gemm::validated(
                alpha,
                [a, b.column, c.column],
                beta,
                epilogue,
                structure,
            )?),
            Some(routine) => {
                let sides = (a.extent.rows, a.extent.cols);
                Self::MatVec(MatVec::fused(routine, sides, (alpha, a, b), (beta, c), epilogue)?)
            }
        })
    }

    pub fn operands(&self) -> [Operand; 3] {
        match self {
            Self::Gemm(Gemm { a, b, c, .. }) => [*a, *b, *c],
            Self::MatVec(problem) => problem.operands(),
        }
    }

    pub fn epilogue(&self) -> &Epilogue {
        match self {
            Self::Gemm(problem) => &problem.epilogue,
            Self::MatVec(problem) => &problem.epilogue,
        }
    }

    pub fn work(&self) -> Work {
        match self {
            Self::Gemm(problem) => problem.work(),
            Self::MatVec(problem) => problem.work(),
        }
    }

    /// What the cost model expects to be fastest within the settings.
    pub fn choose(&self, settings: Settings, card: &Card) -> Result<Choice> {
        match self {
            Self::Gemm(problem) => search::choose(settings, problem, card),
            Self::MatVec(problem) => level2::choose(settings, problem, card),
        }
    }

    /// The launches of a choice, with a workspace that starts at this address. Its size does not depend
    /// on the address.
    pub fn plan(&self, choice: Choice, card: &Card, workspace: u64) -> Result<Plan> {
        match self {
            Self::Gemm(problem) => Plan::of_gemm(choice, problem, card, workspace),
            Self::MatVec(problem) => Plan::of_mat_vec(choice, problem, card, workspace),
        }
    }

    /// Checks the part of the caller's workspace that the call will use.
    pub fn check_workspace(&self, start: u64, bytes: u64) -> Result<()> {
        let used = Footprint::run(start, bytes);
        let mut all = self.operands().into_iter().chain(self.epilogue().inputs().map(|x| x.1));
        if all.any(|operand| operand.known_footprint().overlaps(&used)) {
            return Err(Error::invalid("workspace", "it overlaps one of the operands"));
        }
        Ok(())
    }
}
