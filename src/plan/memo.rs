//! Remembers the last choices of kernel, so that a repeated call need not estimate them all again.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::{Card, Operand, Problem, TMA_ALIGNMENT, choice};
use crate::catalog::{Precision, Rung};
use crate::matrix::{Dtype, Extent};

/// More than the different products in a layer of a network, forwards and backwards.
const REMEMBERED: usize = 32;

/// All that a choice depends on but the card: of an address, only how it is aligned.
type Form = ([(Extent, Dtype, u64); 3], Precision);

/// For one card.
#[derive(Default)]
pub struct Choices(Mutex<VecDeque<(Form, &'static Rung)>>);

impl Choices {
    pub fn best(&self, precision: Precision, problem: &Problem, card: &Card) -> &'static Rung {
        let form = |own: Operand| {
            (Extent { offset: 0, ..own.extent }, own.dtype, own.address() % TMA_ALIGNMENT)
        };
        let form = ([problem.a, problem.b, problem.c].map(form), precision);
        // The list is whole between any two statements, so a panic elsewhere does it no harm.
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, kernel)) = known.iter().find(|own| own.0 == form) {
            return kernel;
        }
        let kernel = choice::best(precision, problem, card);
        known.truncate(REMEMBERED - 1);
        known.push_front((form, kernel));
        kernel
    }
}
