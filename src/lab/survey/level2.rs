//! Tables for the suite `level2`, whose measure is bytes and not operations.

use super::geometric_mean;
use crate::lab::results::{Results, Row};
use crate::lab::table::{self, duration, or_dash, percent, scientific, spread, times};

/// What is compared, against what, and by which kernel; and the ratio on each problem.
type Group<'a> = ([&'a str; 3], Vec<(&'a Row, f64)>);

/// A line for each of these rows.
pub fn lines<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let line = |row: &Row| {
        let whole = row.m as f64 * row.n as f64 * row.types().input.bytes() as f64;
        vec![
            row.problem(),
            row.chosen.as_ref().unwrap_or(&row.kernel).clone(),
            duration(row.seconds),
            spread(row),
            format!("{:.0}", row.gbps()),
            times(row.ratio()),
            times(atomics_ratio(row)),
            or_dash(row.workspace_bytes.map(|bytes| percent(Some(bytes as f64 / whole)))),
            scientific(row.error),
        ]
    };
    let headings = [
        "problem",
        "kernel",
        ">time",
        ">spread",
        ">GB/s",
        ">vs cuBLAS",
        ">vs its atomics",
        ">workspace",
        ">error",
    ];
    table::markdown(&headings, rows.map(line))
}

fn atomics_ratio(row: &Row) -> Option<f64> {
    Some(row.atomics_seconds? / row.seconds)
}

/// For each kernel, the geometric mean and the least of each comparison that it has.
pub fn summary(results: &Results) -> String {
    let aligned = |row: &Row| {
        let twin = Row { offset: None, ..row.clone() };
        let is_twin = |other: &&Row| other.kernel == row.kernel && other.same_problem(&twin);
        Some(results.rows.iter().find(is_twin)?.seconds / row.seconds)
    };
    let comparisons = |row: &Row| match (row.offset, &*row.op) {
        (Some(_), _) => vec![("a submatrix at (1, 1)", "the aligned matrix", aligned(row))],
        (None, "gemv") => vec![("GEMV", "cuBLAS", row.ratio())],
        (None, _) => vec![
            ("SYMV, HEMV", "cuBLAS", row.ratio()),
            ("SYMV, HEMV", "cuBLAS with atomics", atomics_ratio(row)),
        ],
    };
    let mut groups: Vec<Group> = Vec::new();
    for row in &results.rows {
        for (what, against, ratio) in comparisons(row) {
            let (key, Some(ratio)) = ([what, against, &row.kernel], ratio) else { continue };
            match groups.iter_mut().find(|group| group.0 == key) {
                Some(group) => group.1.push((row, ratio)),
                None => groups.push((key, vec![(row, ratio)])),
            }
        }
    }
    let line = |([what, against, kernel], ratios): Group| {
        let &(worst, least) = ratios.iter().min_by(|x, y| x.1.total_cmp(&y.1))?;
        Some(vec![
            if kernel == "auto" { what.into() } else { format!("{what}, {kernel}") },
            against.into(),
            ratios.len().to_string(),
            times(Some(geometric_mean(ratios.iter().map(|own| own.1)))),
            times(Some(least)),
            worst.problem(),
        ])
    };
    let headings = ["product", "against", ">problems", ">geometric mean", ">least", "on"];
    table::markdown(&headings, groups.into_iter().filter_map(line))
}
