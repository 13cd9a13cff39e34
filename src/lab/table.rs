//! Tables, in Markdown that also reads well on a terminal.

use std::collections::BTreeSet;

use comfy_table::{CellAlignment, Table, presets};

use super::bench::BASELINE;
use super::results::{Results, Row, Timing};
use crate::Rung;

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

/// Every figure of a run, each problem's rungs followed by cuBLAS.
pub fn full(results: &Results) -> String {
    if results.all().any(|row| row.condition.is_some()) {
        return format!("{}\n\n{}", caption(results), conditions(results.all()));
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
            format!("{:.1e}", row.error),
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
    let mut text =
        format!("{}\n\n{}", caption(results), markdown(&headings, rows.iter().map(line)));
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
            format!("{:.1e}", row.error),
        ]
    };
    let headings = [">rank", "kernel", ">time", ">spread", ">TFLOP/s", ">vs cuBLAS", ">error"];
    let problem = rows.first().map(|row| row.problem()).unwrap_or_default();
    let table = markdown(&headings, rows.iter().zip(1..).map(line));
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
            format!("{:.1e}", row.error),
        ]
    };
    let headings =
        ["problem", "kernel", "timed", ">time", ">spread", ">TFLOP/s", ">MHz", ">W", ">error"];
    markdown(&headings, rows.map(line))
}

/// A line for each rung that has results, and a column for each problem that all of them have.
pub fn headline(results: &Results, label: impl Fn(&Rung) -> String) -> String {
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

fn spread(row: &Row) -> String {
    percent((row.timing != Timing::Once).then_some(row.spread))
}

fn percent(fraction: Option<f64>) -> String {
    or_dash(fraction.map(|fraction| format!("{:.1}%", 100.0 * fraction)))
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
