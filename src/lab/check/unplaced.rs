//! A case as the planner gets it, with matrices that lie far apart and nowhere.

use super::addends::Addends;
use super::extra_inputs::{has_pointers, through_pointers};
use super::stored::TestMatrix;
use crate::lab::case::{Case, Dtype};
use crate::lab::{LabError, Result};
use crate::matrix::{Extent, Operand};
use crate::plan::Gemm;

/// Bytes from one operand to the next.
const APART: u64 = 1 << 60;

/// The real numbers of memory that a case takes.
pub fn elements(case: &Case) -> Result<f64> {
    let operands = TestMatrix::extents(&case.checked().map_err(LabError::Input)?)?;
    let addends = Addends::extents(case)?.inputs().map(|(_, place)| place);
    let each = operands.into_iter().zip(case.types.each()).chain(addends);
    Ok(each.map(|(extent, dtype)| TestMatrix::len(&extent, dtype) as f64).sum())
}

/// Of a case that is not of level 2.
pub fn gemm(case: &Case) -> Result<Gemm> {
    if elements(case)? * size_of::<f64>() as f64 >= APART as f64 {
        return Err(LabError::Input(format!("{} is more than any memory holds", case.problem())));
    }
    let mut placed = 0;
    let mut place = |extent: Extent, dtype: Dtype, is_indirect: bool| {
        let extent = if is_indirect { through_pointers(extent) } else { extent };
        placed += 1;
        Operand { base: (placed - 1) * APART, extent, dtype }
    };
    let (extents, [alpha, beta]) = (TestMatrix::extents(case)?, case.complex_scalars());
    let [a, b, c] = [0, 1, 2].map(|i| place(extents[i], case.types.each()[i], case.has_pointers));
    let addend = |_, (extent, dtype)| Ok(place(extent, dtype, has_pointers(case, &extent)));
    let (epilogue, structure) = (Addends::extents(case)?.try_map(addend)?, case.structure());
    let b = if case.rank_k.is_some() { a.transposed() } else { b };
    Ok(Gemm::validated(alpha, [a, b, c], beta, epilogue, structure)?)
}
