//! A ladder at a glance: a line for each rung, and a column for each problem.

use super::cells::{caption, or_dash, scientific, speed_and_ratio};
use super::markdown::Table;
use crate::lab::results::{BASELINE, Results, Row};
use crate::{Precision, Rung};

/// A screen has room for this many columns of figures.
const MOST_PROBLEMS: usize = 3;

/// Of the rungs that have results, on the problems that all of them have.
pub fn headline(results: &Results) -> String {
    if !results.rows.iter().all(Row::is_ieee) {
        return by_precision(results);
    }
    let is_shared = |problem: &&Row| {
        results.rows.iter().all(|row| results.find(&row.kernel, problem).is_some())
    };
    let problems = results.baselines.iter().filter(|row| row.layout == "NN").filter(is_shared);
    let problems: Vec<_> = problems.take(MOST_PROBLEMS).collect();
    let is_half = problems.iter().any(|problem| problem.types().input.is_half());
    let baseline =
        if is_half { "the baseline, with sums in f32" } else { "the baseline, with TF32 off" };

    // None stands for cuBLAS.
    let cell = |rung: Option<&Rung>, problem| {
        speed_and_ratio(results.find(rung.map_or(BASELINE, Rung::name), problem)?)
    };
    let lines = crate::rungs().map(Some).chain([None]);
    let mut table = Table::of(
        lines.filter(|&rung| problems.iter().all(|problem| cell(rung, problem).is_some())),
    )
    .text("rung", |rung| rung.map_or("cuBLAS", Rung::name))
    .text("its one idea", |rung| rung.map_or(baseline, Rung::idea));
    for problem in &problems {
        table =
            table.number(problem.problem().replace(" NN", ""), |rung| or_dash(cell(rung, problem)));
    }
    format!("{table}\n\nTFLOP/s and ratio to cuBLAS; {}", caption(results))
}

/// A line for each rung and form that has results, with its error, and a column for each shape.
/// Each baseline follows the rungs that are compared with it.
fn by_precision(results: &Results) -> String {
    let mut shapes: Vec<_> = results.rows.iter().map(Row::shape).collect();
    shapes.dedup();
    let is_used = |cublas: &&Row| {
        let uses_it =
            |row: &Row| row.same_form(cublas) && row.baseline_seconds == Some(cublas.seconds);
        results.rows.iter().any(|row| row.data.is_none() && uses_it(row))
    };
    let mut firsts: Vec<_> =
        results.rows.iter().chain(results.baselines.iter().filter(is_used)).collect();
    firsts.retain(|row| row.shape() == shapes[0]);
    firsts.sort_by_key(|row| row.baseline_precision() == Precision::Tf32);

    let rows_like = |first: &Row| {
        Vec::from_iter(
            results.all().filter(|row| row.kernel == first.kernel && row.same_form(first)),
        )
    };
    let mut table = Table::of(firsts)
        .text("rung", |row| if row.kernel.starts_with(BASELINE) { "cuBLAS" } else { &row.kernel })
        .text("precision", |row| &row.precision)
        .text("problem", |row| {
            format!("{} {}", row.layout, row.data.as_deref().unwrap_or("uniform"))
        });
    for shape in shapes {
        let row = |first| rows_like(first).into_iter().find(|row| row.shape() == shape);
        table = table.number(shape, |first| or_dash(row(first).and_then(speed_and_ratio)));
    }
    let errors = |first| Vec::from_iter(rows_like(first).iter().map(|row| scientific(row.error)));
    format!(
        "{}\n\nTFLOP/s and ratio to cuBLAS, which has TF32 on for `tf32` alone; {}",
        table.number("errors", |first| errors(first).join(" / ")),
        caption(results)
    )
}
