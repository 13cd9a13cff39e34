//! A GEMM with one row or one column: a GEMV, between the passes that its structure needs.

use super::lowered::Packing;
use crate::Result;
use crate::catalog::Rung;
use crate::matrix::Operand;
use crate::plan::builder::Planner;
use crate::plan::gemm::Gemm;
use crate::plan::level2::{MatVec, refusal, way_for};
use crate::plan::lowering::dense;

impl Planner<'_> {
    pub(super) fn gemv(&mut self, kernel: &'static Rung, problem: &Gemm) -> Result<()> {
        // A Hermitian product is then one number, which the last pass makes real.
        let sums = problem.structure.is_hermitian.then(|| {
            dense(problem.c, (1, 1), |rows, bytes| {
                self.reserve::<u8>(c"the bytes of the sums", rows, bytes)
            })
        });
        let sums = sums.transpose()?;
        let product = sums.map_or(*problem, |sums| problem.sums_into(sums));
        let mut way =
            way_for(kernel, MatVec::within(&product)).ok_or_else(|| refusal(Some(kernel)))?;
        if way.conjugates_x {
            way.x.column = self.conjugated(way.x.column)?;
        }
        self.level2(kernel, &way)?;
        sums.map_or(Ok(()), |sums| self.place(problem, Some((sums, [0; 2])), false))
    }

    /// A copy of a complex column, with the conjugate of each element.
    fn conjugated(&mut self, column: Operand) -> Result<Operand> {
        let row = dense(column, (1, column.extent.rows), |rows, bytes| {
            self.reserve::<u8>(c"the bytes of a packed operand", rows, bytes)
        })?;
        self.pack_complex(column.transposed(), row, Packing::Copy { sign: -1.0 })?;
        Ok(row.transposed())
    }
}
