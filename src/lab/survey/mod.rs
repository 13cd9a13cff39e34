//! Tables for the suites that time the library's choice on many problems.

pub mod level2;

use super::bench::suite::Suite;
use super::results::{Results, Row};
use super::table::{self, duration, or_dash, percent, scientific, spread, times};

/// How one kernel did on the problems of one type.
pub struct Standing<'a> {
    /// Those that cuBLAS was timed on too, and of them the ones that it won.
    pub problems: usize,
    pub lost: usize,
    /// Of the ratios to cuBLAS.
    pub geometric_mean: f64,
    pub least: &'a Row,
}

impl Standing<'_> {
    pub const HEADINGS: [&'static str; 6] =
        ["type", ">problems", ">geometric mean", ">least", "on", ">cuBLAS wins"];

    /// One for each heading.
    pub fn cells(&self) -> Vec<String> {
        let Row { kernel, .. } = self.least;
        let rung = if kernel == "auto" { String::new() } else { format!(", {kernel}") };
        vec![
            format!("{}{rung}", self.least.types()),
            self.problems.to_string(),
            times(Some(self.geometric_mean)),
            times(self.least.ratio()),
            self.least.problem(),
            self.lost.to_string(),
        ]
    }
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

/// For each type and kernel, in the order of their first rows.
pub fn standings(results: &Results) -> Vec<Standing<'_>> {
    let mut groups: Vec<Vec<(&Row, f64)>> = Vec::new();
    for (row, ratio) in results.rows.iter().filter_map(|row| Some((row, row.ratio()?))) {
        let is_like = |first: &Row| (&first.kernel, first.types()) == (&row.kernel, row.types());
        match groups.iter_mut().find(|group| is_like(group[0].0)) {
            Some(group) => group.push((row, ratio)),
            None => groups.push(vec![(row, ratio)]),
        }
    }
    let standing = |group: Vec<_>| {
        let ratios = || group.iter().map(|&(_, ratio): &(_, f64)| ratio);
        Some(Standing {
            problems: group.len(),
            lost: ratios().filter(|&ratio| ratio < 1.0).count(),
            geometric_mean: geometric_mean(ratios()),
            least: group.iter().min_by(|x, y| x.1.total_cmp(&y.1))?.0,
        })
    };
    groups.into_iter().filter_map(standing).collect()
}

/// A line for each of these rows, which are of `results` or of a run on the same card.
pub fn lines<'a>(results: &Results, rows: impl Iterator<Item = &'a Row>) -> String {
    let line = |row: &Row| {
        let precision = if row.is_ieee() { String::new() } else { format!(" ({})", row.precision) };
        vec![
            row.problem(),
            format!("{}{precision}", row.chosen.as_ref().unwrap_or(&row.kernel)),
            duration(row.seconds),
            spread(row),
            or_dash(row.baseline_seconds.map(duration)),
            times(row.ratio()),
            format!("{:.2}", row.tflops()),
            percent(results.peak_gbps.map(|peak| row.gbps() / peak)),
            scientific(row.error),
        ]
    };
    let headings = [
        "problem",
        "kernel",
        ">time",
        ">spread",
        ">cuBLAS",
        ">vs cuBLAS",
        ">TFLOP/s",
        ">of bandwidth",
        ">error",
    ];
    table::markdown(&headings, rows.map(line))
}

/// The geometric mean and the least of the ratios to cuBLAS, for each type.
pub fn summary(results: &Results) -> String {
    if results.suite() == Suite::Level2 {
        return level2::summary(results);
    }
    table::markdown(&Standing::HEADINGS, standings(results).iter().map(Standing::cells))
}

/// Every row, and then the summary.
pub fn full(results: &Results) -> String {
    // A filter may have left cuBLAS alone.
    let rows = if results.rows.is_empty() { &results.baselines } else { &results.rows };
    let (counted, lines) = match results.suite() {
        Suite::Level2 => ("the matrix, or its triangle,", level2::lines(rows.iter())),
        _ => ("A, B and C", lines(results, rows.iter())),
    };
    let against =
        |peak| format!(" Bandwidth counts {counted} once, against a peak of {peak:.0} GB/s.");
    let bandwidth = results.peak_gbps.map(against).unwrap_or_default();
    let text = format!("{}{bandwidth}\n\n{lines}", table::caption(results));
    if standings(results).is_empty() { text } else { format!("{text}\n\n{}", summary(results)) }
}
