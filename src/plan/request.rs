//! A call as its caller states it, before anything has been checked.

use crate::Complex;
use crate::matrix::Strided;
use crate::routine::Routine;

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
}

#[doc(hidden)]
impl<In, Out> Request<In, Out> {
    pub fn gemm(alpha: f64, a: In, b: In, beta: f64, c: Out) -> Self {
        let (b, c) = (Strided::forwards(b), Strided::forwards(c));
        Self { routine: None, alpha: alpha.into(), a, b, beta: beta.into(), c }
    }

    /// What errors call the operands.
    pub fn names(&self) -> [&'static str; 3] {
        if self.routine.is_none() { ["a", "b", "c"] } else { ["a", "x", "y"] }
    }
}
