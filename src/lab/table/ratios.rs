//! Sums up a kernel's speed against another's over many problems.

use super::cells::times;
use super::markdown::{Table, grouped};
use crate::lab::results::{Results, Row};

/// Rows, each with its ratio. There is at least one.
pub struct Ratios<'a>(pub Vec<(&'a Row, f64)>);

impl<'a> Ratios<'a> {
    /// Against cuBLAS, for each type, kernel and precision, in the order of their first rows.
    pub fn by_type(results: &'a Results) -> Vec<Self> {
        let ratios = results.rows.iter().filter_map(|row| Some((row, row.ratio()?)));
        let groups = grouped(ratios, |&(row, _)| (&row.kernel, row.types(), &row.precision));
        groups.into_iter().map(Self).collect()
    }

    pub fn geometric_mean(&self) -> f64 {
        (self.0.iter().map(|(_, ratio)| ratio.ln()).sum::<f64>() / self.0.len() as f64).exp()
    }

    fn least(&self) -> (&'a Row, f64) {
        self.0.iter().fold(self.0[0], |least, &next| if next.1 < least.1 { next } else { least })
    }

    pub(super) fn most(&self) -> (&'a Row, f64) {
        self.0.iter().fold(self.0[0], |most, &next| if next.1 > most.1 { next } else { most })
    }

    /// `what`, and then the kernel, or for the library's choice any precision but `ieee`.
    pub fn label(&self, what: impl std::fmt::Display) -> String {
        Self::label_of(self.0[0].0, what)
    }

    /// The same, for ratios of which this row is typical.
    pub(super) fn label_of(row: &Row, what: impl std::fmt::Display) -> String {
        match &*row.kernel {
            "auto" if row.is_ieee() => what.to_string(),
            "auto" => format!("{what} at {}", row.precision),
            kernel => format!("{what}, {kernel}"),
        }
    }

    /// Adds the columns that sum up the ratios of each line.
    pub fn columns<L: Copy>(table: Table<(L, &'a Self)>) -> Table<(L, &'a Self)> {
        table
            .number("problems", |(_, ratios)| ratios.0.len())
            .number("geometric mean", |(_, ratios)| times(Some(ratios.geometric_mean())))
            .number("least", |(_, ratios)| times(Some(ratios.least().1)))
            .text("on", |(_, ratios)| ratios.least().0.problem())
    }
}
