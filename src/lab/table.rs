//! Tables, in Markdown that also reads well on a terminal.

use comfy_table::{CellAlignment, Table, presets};

use super::bench::BASELINE;
use super::bench::suite::HEADLINE_SHAPES;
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
    table.to_string()
}

/// Every figure of a run, each problem's rungs followed by cuBLAS.
pub fn full(results: &Results) -> String {
    let all = || results.rows.iter().chain(&results.baselines);
    let mut rows: Vec<&Row> = all().collect();
    rows.sort_by_key(|row| all().position(|first| first.same_problem(row)));

    let line = |row: &&Row| {
        let once = if row.timing == Timing::Once { "†" } else { "" };
        vec![
            format!("{} {}", row.shape(), row.layout),
            row.kernel.clone(),
            format!("{once}{}", duration(row.seconds)),
            if once.is_empty() { format!("{:.1}%", 100.0 * row.spread) } else { "-".into() },
            format!("{:.2}", row.tflops()),
            times(row.ratio()),
            format!("{:.1}%", 100.0 * row.tflops() / results.peak_tflops),
            times(rung_below(results, row).map(|below| below.seconds / row.seconds)),
            format!("{:.1e}", row.error),
            duration(row.first_call_seconds),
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

/// A line for each rung that has results, and a column for each headline shape.
pub fn headline(results: &Results, label: impl Fn(&Rung) -> String) -> String {
    let line = |label: String, idea: &str, name: &str| {
        let cell = |shape| {
            let mut rows = results.rows.iter().chain(&results.baselines);
            let row =
                rows.find(|row| (&*row.kernel, row.shape(), &*row.layout) == (name, shape, "NN"))?;
            Some(format!("{:.1} ({:.2}x)", row.tflops(), row.ratio()?))
        };
        [Some(label), Some(idea.into())].into_iter().chain(HEADLINE_SHAPES.map(cell)).collect()
    };
    let rungs = crate::rungs().filter_map(|rung| line(label(rung), rung.idea(), rung.name()));
    let lines = rungs.chain(line("cuBLAS".into(), "the baseline, with TF32 off", BASELINE));
    let shapes = HEADLINE_SHAPES.map(|shape| format!(">{shape}"));
    let headings = ["rung", "its one idea", &shapes[0], &shapes[1], &shapes[2]];
    format!("{}\n\nTFLOP/s and ratio to cuBLAS; {}", markdown(&headings, lines), caption(results))
}

pub fn caption(results: &Results) -> String {
    let Results { gpu, peak_tflops, driver, nvcc, .. } = results;
    let cublas =
        results.cublas.as_ref().map_or("no cuBLAS".into(), |version| format!("cuBLAS {version}"));
    let jit = if results.ptx { ", portable PTX through the JIT" } else { "" };
    format!(
        "f32, precision ieee, on {gpu} (peak {peak_tflops:.1} TFLOP/s); driver {driver}, {cublas}, nvcc {nvcc}{jit}."
    )
}

fn rung_below<'a>(results: &'a Results, row: &Row) -> Option<&'a Row> {
    let below = crate::rungs().rev().skip_while(|rung| rung.name() != row.kernel).nth(1)?;
    results.rows.iter().find(|other| other.kernel == below.name() && other.same_problem(row))
}

pub fn times(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.3}x"))
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        1e-3.. => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{:.1} µs", seconds * 1e6),
    }
}
