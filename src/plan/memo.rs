//! Remembers the last choices and their workspaces, so that a repeated call is planned only once.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Mutex;

use super::builder::CACHE_LINE;
use super::choice::{Choice, Settings};
use super::gemm::Work;
use super::level2::Uses;
use super::problem::Problem;
use crate::backend::Card;
use crate::catalog::Precision;
use crate::lock::lock;
use crate::matrix::{Dtype, Extent, Operand};
use crate::params::BlockCyclic;
use crate::{Activation, Result};

/// More than the different products in a layer of a network, forwards and backwards.
const REMEMBERED: usize = 32;

/// All that a choice depends on but the card.
#[derive(PartialEq)]
struct Key {
    /// Of an address, only how it is aligned.
    operands: [(Extent, Dtype, u64); 3],
    work: Work,
    /// Whether it is plain, whether C is first copied, and what it ends with.
    epilogue: (bool, bool, Activation),
    mat_vec: Option<(Uses, BlockCyclic)>,
    /// The address of the one that was named.
    rung: Option<usize>,
    precision: Precision,
    budget: u64,
}

/// For one card.
#[derive(Default)]
pub struct Choices(Mutex<VecDeque<(Key, (Choice, u64))>>);

impl Choices {
    /// As [`Problem::choose`], with the bytes of workspace that the choice needs.
    pub fn get(&self, settings: Settings, problem: &Problem, card: &Card) -> Result<(Choice, u64)> {
        let form = |operand: Operand| {
            let first_pointer = operand.extent.first_pointer.and(Some(0));
            let extent = Extent { offset: 0, first_pointer, ..operand.extent };
            (extent, operand.dtype, operand.lines().start % CACHE_LINE)
        };
        let epilogue = problem.epilogue();
        let key = Key {
            operands: problem.operands().map(form),
            work: problem.work(),
            epilogue: (epilogue.is_plain(), epilogue.has_transposed_c(), epilogue.activation),
            mat_vec: match problem {
                Problem::Gemm(_) => None,
                Problem::MatVec(problem) => Some((problem.uses, problem.distribution)),
            },
            rung: settings.rung.map(|rung| ptr::from_ref(rung).addr()),
            precision: settings.precision,
            budget: settings.budget,
        };
        let mut known = lock(&self.0);
        if let Some(&(_, found)) = known.iter().find(|entry| entry.0 == key) {
            return Ok(found);
        }
        let choice = problem.choose(settings, card)?;
        let found = (choice, problem.plan(choice, card, 0)?.workspace_bytes);
        known.truncate(REMEMBERED - 1);
        known.push_front((key, found));
        Ok(found)
    }
}
