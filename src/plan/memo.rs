//! Remembers the last choices and their plans, so that a repeated call is planned only once.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::builder::CACHE_LINE;
use super::choice::Settings;
use super::gemm::{Savings, Work};
use super::level2::Uses;
use super::problem::Problem;
use super::structure::Structure;
use super::template::Template;
use crate::backend::Card;
use crate::catalog::Precision;
use crate::lock::lock;
use crate::matrix::{Dtype, Extent, Operand};
use crate::params::BlockCyclic;
use crate::{Activation, Result};

/// More than the different products in a step of a network's training.
const REMEMBERED: usize = 256;

/// All that a choice depends on but the card, and what else most often tells two plans apart.
#[derive(PartialEq)]
struct Key {
    /// Of an address, only how it is aligned.
    operands: [(Extent, Dtype, u64); 3],
    work: Work,
    reads_c: bool,
    /// Whether it is plain, whether C is first copied, and what it ends with.
    epilogue: (bool, bool, Activation),
    /// With whether alpha and beta are real, which decides how it is lowered.
    structure: Option<(Structure, Savings, bool)>,
    mat_vec: Option<(Uses, BlockCyclic)>,
    /// The address of the one that was named.
    rung: Option<usize>,
    precision: Precision,
    budget: u64,
}

/// For one card.
#[derive(Default)]
pub struct Choices(Mutex<VecDeque<(Key, Arc<Template>)>>);

impl Choices {
    /// As [`Problem::choose`], with the plan of that choice.
    pub fn get(&self, settings: Settings, problem: &Problem, card: &Card) -> Result<Arc<Template>> {
        let form = |operand: Operand| {
            let first_pointer = operand.extent.first_pointer.and(Some(0));
            let extent = Extent { offset: 0, first_pointer, ..operand.extent };
            (extent, operand.dtype, operand.lines().start % CACHE_LINE)
        };
        let epilogue = problem.epilogue();
        let key = Key {
            operands: problem.operands().map(form),
            work: problem.work(),
            reads_c: matches!(problem, Problem::Gemm(gemm) if gemm.beta != 0.0.into()),
            epilogue: (epilogue.is_plain(), epilogue.has_transposed_c(), epilogue.activation),
            structure: match problem {
                Problem::Gemm(x) => Some((x.structure, x.savings, x.has_real_scalars())),
                Problem::MatVec(_) => None,
            },
            mat_vec: match problem {
                Problem::Gemm(_) => None,
                Problem::MatVec(problem) => Some((problem.uses, problem.distribution)),
            },
            rung: settings.rung.map(|rung| ptr::from_ref(rung).addr()),
            precision: settings.precision,
            budget: settings.budget,
        };
        let mut known = lock(&self.0);
        if let Some((_, found)) = known.iter().find(|entry| entry.0 == key) {
            return Ok(found.clone());
        }
        let found = Arc::new(Template::new(problem.choose(settings, card)?, problem, card)?);
        known.truncate(REMEMBERED - 1);
        known.push_front((key, found.clone()));
        Ok(found)
    }
}
