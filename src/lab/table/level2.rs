//! Tables for the suite `level2`, whose measure is bytes and not operations.

use super::cells::{duration, percent, scientific, spread, times};
use super::markdown::{Table, grouped};
use super::ratios::Ratios;
use crate::lab::results::{Results, Row};

/// A line for each of these rows.
pub fn lines(rows: &[Row]) -> String {
    let workspace_share = |row: &Row| {
        let matrix = row.m as f64 * row.n as f64 * row.types().input.bytes() as f64;
        row.workspace_bytes.map(|bytes| bytes as f64 / matrix)
    };
    Table::of(rows)
        .text("problem", Row::problem)
        .text("kernel", Row::ran)
        .number("time", |row| duration(row.seconds))
        .number("spread", spread)
        .number("GB/s", |row| format!("{:.0}", row.gbps()))
        .number("vs cuBLAS", |row| times(row.ratio()))
        .number("vs its atomics", |row| times(atomics_ratio(row)))
        .number("workspace", |row| percent(workspace_share(row)))
        .number("error", |row| scientific(row.error))
        .to_string()
}

fn atomics_ratio(row: &Row) -> Option<f64> {
    Some(row.atomics_seconds? / row.seconds)
}

/// For each kernel, the geometric mean and the least of each comparison that it has.
pub fn summary(results: &Results) -> String {
    let over_aligned = |row: &Row| {
        Some(results.find(&row.kernel, &Row { offset: None, ..row.clone() })?.seconds / row.seconds)
    };
    // What is compared with what, and the ratio.
    let comparisons = |row: &Row| match (row.offset, &*row.op) {
        (Some(_), _) => vec![(["a submatrix at (1, 1)", "the aligned matrix"], over_aligned(row))],
        (None, "gemv") => vec![(["GEMV", "cuBLAS"], row.ratio())],
        (None, _) => vec![
            (["SYMV, HEMV", "cuBLAS"], row.ratio()),
            (["SYMV, HEMV", "cuBLAS with atomics"], atomics_ratio(row)),
        ],
    };
    let all = results.rows.iter().flat_map(|row| {
        comparisons(row).into_iter().filter_map(move |(pair, ratio)| Some((pair, (row, ratio?))))
    });
    let groups: Vec<_> = grouped(all, |&(pair, (row, _))| (pair, &row.kernel))
        .into_iter()
        .map(|group| (group[0].0, Ratios(group.iter().map(|item| item.1).collect())))
        .collect();
    let table = Table::of(groups.iter().map(|(pair, ratios)| (*pair, ratios)))
        .text("product", |([what, _], ratios)| ratios.label(what))
        .text("against", |([_, against], _)| against);
    Ratios::columns(table).to_string()
}
