//! How figures are written, and the caption that says what they were measured on.

use std::collections::BTreeSet;

use crate::lab::results::{Results, Row, Timing};

/// Such as `58.2 (1.13x)`.
pub fn speed_and_ratio(row: &Row) -> Option<String> {
    Some(format!("{:.1} ({:.2}x)", row.tflops(), row.ratio()?))
}

/// A row's main figures, for one who watches a run.
pub fn in_a_line(row: &Row) -> String {
    let path = row.route().map(|route| format!(", {route}")).unwrap_or_default();
    format!(
        "{}: {} ({}{path}) {}, {:.1} TFLOP/s, {} cuBLAS, error {}",
        row.problem(),
        row.ran(),
        row.precision,
        duration(row.seconds),
        row.tflops(),
        times(row.ratio()),
        scientific(row.error)
    )
}

pub fn caption(results: &Results) -> String {
    let Results { gpu, peak_tflops, driver, nvcc, .. } = results;
    let cublas =
        results.cublas.as_ref().map_or("no cuBLAS".into(), |version| format!("cuBLAS {version}"));
    let jit = if results.ptx { ", portable PTX through the JIT" } else { "" };
    let peak = peak_tflops.map(|peak| format!(" (peak {peak:.1} TFLOP/s)")).unwrap_or_default();
    let ncu: String = results.ncu.iter().map(|ncu| format!(", Nsight Compute {ncu}")).collect();
    let distinct = |field: fn(&Row) -> &str| {
        Vec::from_iter(results.all().map(field).collect::<BTreeSet<_>>()).join(" and ")
    };
    let (dtypes, precisions) = (distinct(|row| &row.dtype), distinct(|row| &row.precision));
    format!(
        "{dtypes}, precision {precisions}, on {gpu}{peak}; driver {driver}, {cublas}, nvcc {nvcc}{ncu}{jit}."
    )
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

/// It sorts them. NaN if there are none.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    let middle =
        &values[values.len().saturating_sub(1) / 2..values.len().min(values.len() / 2 + 1)];
    middle.iter().sum::<f64>() / middle.len() as f64
}
