//! The cost of a complex or triangular product: that of the real one, and of the passes around it.

use super::constants::{HELPER_LAUNCH, RUNG, moving};
use super::estimate::Estimate;
use crate::backend::Card;
use crate::catalog::Rung;
use crate::matrix::Operand;
use crate::plan::gemm::Gemm;
use crate::plan::structure::Fill;

impl Estimate {
    /// One for each that `of_real` gives of the real product.
    pub(super) fn of_lowered(
        rung: &Rung,
        problem: &Gemm,
        card: &Card,
        of_real: impl FnOnce(&Gemm) -> Vec<Self>,
    ) -> Vec<Self> {
        let problem = problem.with_lower_sums();
        let Ok(lowered) = problem.lowered(rung, |_, _, _| 0) else { return Vec::new() };
        let packing = |source: Operand, packed: Option<Operand>| {
            packed.map_or(0.0, |packed| RUNG.launch + moving(source.bytes() + packed.bytes(), card))
        };
        let prepare = packing(problem.a, lowered.a) + packing(problem.b, lowered.b);
        let (sums, output) = (lowered.sums.unwrap_or(problem.c).bytes(), problem.c.bytes());
        let place = match (problem.structure.fill, lowered.sums) {
            (Fill::All, None) => 0.0,
            (Fill::All, Some(_)) => HELPER_LAUNCH + moving(sums + output, card),
            (Fill::Mirrored, Some(_)) => HELPER_LAUNCH + moving(sums / 2.0 + output, card),
            (Fill::One(_) | Fill::Mirrored, _) => {
                HELPER_LAUNCH + moving((sums + output) / 2.0, card)
            }
        };
        let whole = |real: Self| Self {
            prepare: real.prepare + prepare,
            reduce: real.reduce + place,
            ..real
        };
        of_real(&lowered.product).into_iter().map(whole).collect()
    }
}
