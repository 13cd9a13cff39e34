//! Tables for the shape suites, which time the library's choice on many problems.

use super::cells::{caption, duration, or_dash, percent, scientific, spread, times};
use super::markdown::Table;
use super::ratios::Ratios;
use super::{level2, models};
use crate::lab::results::{BASELINE, Results, Row, Suite};

/// Every row, and then the summary.
pub fn full(results: &Results) -> String {
    // A filter may have left cuBLAS alone.
    let rows = if results.rows.is_empty() { &results.baselines } else { &results.rows };
    let (counted, lines) = match results.suite() {
        Suite::Level2 => ("the matrix, or its triangle,", level2::lines(rows)),
        _ => ("A, B and C", lines(results, rows)),
    };
    let against =
        |peak| format!(" Bandwidth counts {counted} once, against a peak of {peak:.0} GB/s.");
    let bandwidth = results.peak_gbps.map(against).unwrap_or_default();
    let text = format!("{}{bandwidth}\n\n{lines}", caption(results));
    if Ratios::by_type(results).is_empty() {
        text
    } else {
        format!("{text}\n\n{}", summary(results))
    }
}

/// A line for each of these rows, which are of `results` or of a run on the same card.
pub fn lines<'a>(results: &Results, rows: impl IntoIterator<Item = &'a Row>) -> String {
    let precision =
        |row: &Row| if row.is_ieee() { String::new() } else { format!(" ({})", row.precision) };
    let table = Table::of(rows)
        .text("problem", Row::problem)
        .text("kernel", |row| format!("{}{}", row.ran(), precision(row)))
        .number("time", |row| duration(row.seconds))
        .number("spread", spread)
        .number("cuBLAS", |row| or_dash(row.baseline_seconds.map(duration)))
        .number("vs cuBLAS", |row| times(row.ratio()))
        .number("TFLOP/s", |row| format!("{:.2}", row.tflops()))
        .number("of bandwidth", |row| percent(results.peak_gbps.map(|peak| row.gbps() / peak)))
        .number("error", |row| scientific(row.error));
    if !matches!(results.suite(), Suite::Fp64 | Suite::Complex | Suite::Syrk) {
        return table.to_string();
    }
    let worst = |row: Option<&Row>| or_dash(row.and_then(|row| row.worst_ratio).map(scientific));
    table
        .number("worst element", |row| worst(Some(row)))
        .number("cuBLAS's", |row| worst(results.find(BASELINE, row)))
        .text("path", |row| or_dash(row.route()))
        .to_string()
}

/// The geometric mean and the least of the ratios to cuBLAS, for each type.
pub fn summary(results: &Results) -> String {
    match results.suite() {
        Suite::Level2 => level2::summary(results),
        Suite::Models => models::summary(results),
        _ => summary_columns(Table::of(Ratios::by_type(results).iter().map(|ratios| ((), ratios)))),
    }
}

/// Finishes a table whose lines are of [`Ratios::by_type`].
pub fn summary_columns<'a, L: Copy>(table: Table<(L, &'a Ratios<'a>)>) -> String {
    Ratios::columns(table.text("type", |(_, ratios)| ratios.label(ratios.0[0].0.types())))
        .number("cuBLAS wins", |(_, ratios)| {
            ratios.0.iter().filter(|(_, ratio)| *ratio < 1.0).count()
        })
        .to_string()
}
