//! Tables, in Markdown that also reads well on a terminal.

use std::collections::BTreeSet;

use comfy_table::{CellAlignment, Table, presets};

use super::bench::BASELINE;
use super::case::Shape;
use super::results::{Results, Row, Timing};
use super::survey;
use crate::{Precision, Rung};

/// A heading that starts with `>` marks a column of numbers, which is set to the right.
pub fn markdown(headings: &[&str], lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(lines);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let text = table.to_string();
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    // A colon in the rule has a page set the column as a terminal shows it.
    let rules = lines[1].trim_matches('|').split('|').zip(headings);
    let marked = |(rule, heading): (&str, &&str)| match heading.starts_with('>') {
        true => format!("{}:|", &rule[1..]),
        false => format!("{rule}|"),
    };
    lines[1] = format!("|{}", rules.map(marked).collect::<String>());
    lines.join("\n")
}

/// A table with a line for each row. If any is not plain `ieee`, more columns say what each is.
fn with_precisions(
    headings: &[&str],
    rows: &[&Row],
    lines: impl Iterator<Item = Vec<String>>,
) -> String {
    type Column = (&'static str, fn(&Row) -> Option<String>);
    let mut columns: Vec<Column> = vec![
        (">worst element", |row| row.worst_ratio.map(scientific)),
        ("precision", |row| Some(row.precision.clone())),
        ("path", Row::route),
    ];
    columns.retain(|(_, cell)| rows.iter().any(|row| !row.is_ieee() && cell(row).is_some()));
    let headings: Vec<_> =
        headings.iter().copied().chain(columns.iter().map(|own| own.0)).collect();
    let longer = |(mut line, row): (Vec<String>, &&Row)| {
        line.extend(columns.iter().map(|(_, cell)| or_dash(cell(row))));
        line
    };
    markdown(&headings, lines.zip(rows).map(longer))
}

/// Every figure of a run, each problem's rungs followed by cuBLAS.
pub fn full(results: &Results) -> String {
    if results.all().any(|row| row.condition.is_some()) {
        return format!("{}\n\n{}", caption(results), conditions(results.all()));
    } else if results.suite().is_survey() {
        return survey::full(results);
    }
    let mut rows: Vec<&Row> = results.all().collect();
    rows.sort_by_cached_key(|row| results.all().position(|first| first.same_problem(row)));

    let line = |row: &&Row| {
        let once = if row.timing == Timing::Once { "†" } else { "" };
        vec![
            row.problem(),
            row.kernel.clone(),
            format!("{once}{}", duration(row.seconds)),
            spread(row),
            format!("{:.2}", row.tflops()),
            times(row.ratio()),
            percent(results.peak_tflops.map(|peak| row.tflops() / peak)),
            times(rung_below(results, row).map(|below| below.seconds / row.seconds)),
            scientific(row.error),
            or_dash(row.first_call_seconds.map(duration)),
        ]
    };
    let headings = [
        "problem",
        "kernel",
        ">time",
        ">spread",
        ">TFLOP/s",
        ">vs cuBLAS",
        ">of peak",
        ">vs below",
        ">error",
        ">first call",
    ];
    let mut text = format!(
        "{}\n\n{}",
        caption(results),
        with_precisions(&headings, &rows, rows.iter().map(line))
    );
    if rows.iter().any(|row| row.timing == Timing::Once) {
        text += "\n\n† A launch of over a second is timed once, outside criterion and the interleaving.";
    }
    text
}

/// The rows of a run on one problem, fastest first.
pub fn ranking(results: &Results) -> String {
    let mut rows: Vec<_> = results.all().collect();
    rows.sort_by(|x, y| x.seconds.total_cmp(&y.seconds));
    let line = |(row, rank): (&&Row, usize)| {
        vec![
            rank.to_string(),
            row.kernel.clone(),
            duration(row.seconds),
            spread(row),
            format!("{:.2}", row.tflops()),
            times(row.ratio()),
            scientific(row.error),
        ]
    };
    let headings = [">rank", "kernel", ">time", ">spread", ">TFLOP/s", ">vs cuBLAS", ">error"];
    let problem = rows.first().map(|row| row.problem()).unwrap_or_default();
    let table = with_precisions(&headings, &rows, rows.iter().zip(1..).map(line));
    format!("{problem}; {}\n\n{table}", caption(results))
}

/// Rows that were timed in different ways.
pub fn conditions<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let line = |row: &Row| {
        vec![
            row.problem(),
            format!("{}, {}", row.kernel, row.precision),
            or_dash(row.condition.clone()),
            duration(row.seconds),
            spread(row),
            format!("{:.1}", row.tflops()),
            or_dash(row.clock_mhz.map(|clock| clock.to_string())),
            or_dash(row.watts.map(|watts| format!("{watts:.0}"))),
            scientific(row.error),
        ]
    };
    let headings =
        ["problem", "kernel", "timed", ">time", ">spread", ">TFLOP/s", ">MHz", ">W", ">error"];
    markdown(&headings, rows.map(line))
}

/// A line for each rung that has results, and a column for each problem that all of them have.
pub fn headline(results: &Results, label: impl Fn(&Rung) -> String) -> String {
    if !results.rows.iter().all(Row::is_ieee) {
        return headline_by_precision(results, label);
    }
    let find = |name: &str, problem: &Row| {
        results.all().find(|row| row.kernel == name && row.same_problem(problem))
    };
    let is_shared =
        |problem: &&Row| results.rows.iter().all(|row| find(&row.kernel, problem).is_some());
    let problems: Vec<_> =
        results.baselines.iter().filter(|row| row.layout == "NN").filter(is_shared).collect();
    // A screen has room for three.
    let problems = &problems[..problems.len().min(3)];

    let line = |label: String, idea: &str, name: &str| {
        let cell = |problem: &&Row| speed_and_ratio(find(name, problem)?);
        [Some(label), Some(idea.into())].into_iter().chain(problems.iter().map(cell)).collect()
    };
    let is_half = problems.iter().any(|problem| problem.types().input.is_half());
    let baseline =
        if is_half { "the baseline, with sums in f32" } else { "the baseline, with TF32 off" };
    let rungs = crate::rungs().filter_map(|rung| line(label(rung), rung.idea(), rung.name()));
    let lines = rungs.chain(line("cuBLAS".into(), baseline, BASELINE));
    let columns: Vec<_> =
        problems.iter().map(|row| format!(">{}", row.problem().replace(" NN", ""))).collect();
    let headings: Vec<_> =
        ["rung", "its one idea"].into_iter().chain(columns.iter().map(|own| &**own)).collect();
    format!("{}\n\nTFLOP/s and ratio to cuBLAS; {}", markdown(&headings, lines), caption(results))
}

/// A line for each rung and form that has results, with its error, and a column for each shape.
/// Each baseline follows the rungs that are compared with it.
fn headline_by_precision(results: &Results, label: impl Fn(&Rung) -> String) -> String {
    let mut shapes: Vec<_> = results.rows.iter().map(Row::shape).collect();
    shapes.dedup();
    let rung_of = |row: &Row| crate::rungs().find(|rung| rung.name() == row.kernel);
    let is_used = |cublas: &&Row| {
        results.rows.iter().any(|row| {
            row.data.is_none()
                && row.same_form(cublas)
                && row.baseline_seconds == Some(cublas.seconds)
        })
    };
    let mut firsts: Vec<_> =
        results.rows.iter().chain(results.baselines.iter().filter(is_used)).collect();
    firsts.retain(|row| row.shape() == shapes[0]);
    firsts.sort_by_key(|row| row.precision == Precision::Tf32.to_string());

    let line = |first: &Row| {
        let own = || results.all().filter(|row| row.kernel == first.kernel && row.same_form(first));
        let cell = |&shape: &Shape| {
            or_dash(own().find(|row| row.shape() == shape).and_then(speed_and_ratio))
        };
        let mut cells = vec![
            rung_of(first).map_or("cuBLAS".into(), &label),
            first.precision.clone(),
            format!("{} {}", first.layout, first.data.as_deref().unwrap_or("uniform")),
        ];
        cells.extend(shapes.iter().map(cell));
        cells.push(own().map(|row| scientific(row.error)).collect::<Vec<_>>().join(" / "));
        cells
    };
    let columns: Vec<_> = shapes.iter().map(|shape| format!(">{shape}")).collect();
    let columns = columns.iter().map(|own| &**own).chain([">errors"]);
    let headings: Vec<_> = ["rung", "precision", "problem"].into_iter().chain(columns).collect();
    format!(
        "{}\n\nTFLOP/s and ratio to cuBLAS, which has TF32 on for `tf32` alone; {}",
        markdown(&headings, firsts.into_iter().map(line)),
        caption(results)
    )
}

/// Such as `58.2 (1.13x)`.
pub fn speed_and_ratio(row: &Row) -> Option<String> {
    Some(format!("{:.1} ({:.2}x)", row.tflops(), row.ratio()?))
}

pub fn caption(results: &Results) -> String {
    let Results { gpu, peak_tflops, driver, nvcc, .. } = results;
    let cublas =
        results.cublas.as_ref().map_or("no cuBLAS".into(), |version| format!("cuBLAS {version}"));
    let jit = if results.ptx { ", portable PTX through the JIT" } else { "" };
    let peak = peak_tflops.map(|peak| format!(" (peak {peak:.1} TFLOP/s)")).unwrap_or_default();
    let ncu = results.ncu.as_ref().map(|own| format!(", Nsight Compute {own}")).unwrap_or_default();
    let distinct = |field: fn(&Row) -> &str| {
        results
            .all()
            .map(field)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(" and ")
    };
    let (dtypes, precisions) = (distinct(|row| &row.dtype), distinct(|row| &row.precision));
    format!(
        "{dtypes}, precision {precisions}, on {gpu}{peak}; driver {driver}, {cublas}, nvcc {nvcc}{ncu}{jit}."
    )
}

pub fn rung_below<'a>(results: &'a Results, row: &Row) -> Option<&'a Row> {
    let below = crate::rungs().rev().skip_while(|rung| rung.name() != row.kernel).nth(1)?;
    results.rows.iter().find(|other| other.kernel == below.name() && other.same_problem(row))
}

pub fn times(ratio: Option<f64>) -> String {
    or_dash(ratio.map(|ratio| format!("{ratio:.3}x")))
}

pub fn spread(row: &Row) -> String {
    percent((row.timing != Timing::Once).then_some(row.spread))
}

pub fn percent(fraction: Option<f64>) -> String {
    or_dash(fraction.map(|fraction| format!("{:.1}%", 100.0 * fraction)))
}

pub fn scientific(value: f64) -> String {
    format!("{value:.1e}")
}

pub fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".into())
}

pub fn kibibytes(bytes: f64) -> String {
    format!("{:.1} KiB", bytes / 1024.0)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        1e-3.. => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{:.1} µs", seconds * 1e6),
    }
}
