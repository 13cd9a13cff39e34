//! One kernel, as the catalog describes it.

use std::fmt;

use super::family::{Family, Precision};
use crate::matrix::{Dtype, Element};
use crate::module::{Module, compiled};
use crate::{Error, Result};

/// One kernel of a ladder.
pub struct Rung {
    pub(crate) name: &'static str,
    pub(crate) idea: &'static str,
    pub(crate) module: &'static Module,
    pub(crate) family: Family,
}

impl Rung {
    /// The name that [`Ladder::rung`](crate::Ladder::rung) and the command take.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it adds to the rung below, in a few words.
    pub fn idea(&self) -> &'static str {
        self.idea
    }

    /// Whether it multiplies matrices of `T`. A rung of GEMM takes the complex type of its real one too.
    pub fn takes<T: Element>(&self) -> bool {
        self.check_factor(T::DTYPE).is_ok()
    }

    pub(crate) fn dtypes(&self) -> &'static [Dtype] {
        self.family.dtypes
    }

    /// The arithmetic that it uses.
    pub fn precision(&self) -> Precision {
        self.family.precision
    }

    /// Whether it is a tile kernel whose accumulators go into totals in f64 as k goes on.
    pub(crate) fn has_totals(&self) -> bool {
        let long = [&compiled::LIBRARY_FMA_32X32_LONG, &compiled::LIBRARY_MMA_64X64_LONG];
        long.into_iter().any(|module| std::ptr::eq(module, self.module))
    }

    /// Refuses a type of A that it does not take.
    pub(crate) fn check_dtype(&self, dtype: Dtype) -> Result<()> {
        let why =
            || format!("it is {dtype}, but {} takes {}", self.name, Dtype::either(self.dtypes()));
        self.dtypes().contains(&dtype).then_some(()).ok_or_else(|| Error::invalid("a", why()))
    }

    /// The same for a GEMM, which may be lowered to the type of its parts.
    pub(crate) fn check_factor(&self, dtype: Dtype) -> Result<()> {
        self.check_dtype(dtype.part()).or_else(|_| self.check_dtype(dtype))
    }

    /// Refuses a precision that is not its own.
    pub(crate) fn check_precision(&self, precision: Precision) -> Result<()> {
        let (name, actual) = (self.name, self.precision());
        let why = || format!("it is {precision}, but {name} computes at precision {actual}");
        (actual == precision).then_some(()).ok_or_else(|| Error::invalid("precision", why()))
    }

    /// Whether it runs on every card from the A100 up. The others need Hopper.
    pub fn is_portable(&self) -> bool {
        self.module.is_portable()
    }
}

impl fmt::Debug for Rung {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rung").field(&self.name).finish()
    }
}
