//! An explanation as it is printed.

use super::advice::Advice;
use super::candidate::Candidate;
use super::explanation::{Explanation, Roofline};
use crate::lab::table::{Table, duration, kibibytes, or_dash, percent};

/// More launches than this are counted, not named.
const MOST_NAMED: usize = 8;

pub fn summary(explanation: &Explanation) -> String {
    let Explanation { problem, card, sms, kernels, launches, workspace_bytes, limits, .. } =
        explanation;
    let Candidate { name, precision, tile: [m, n, k], k_splits, waves, waste, .. } = &kernels[0];
    let Roofline { compute_seconds, memory_seconds, launch_seconds, bound, least_seconds } =
        *limits;
    let [compute, memory, launch] = [compute_seconds, memory_seconds, launch_seconds].map(duration);
    let cut = if *k_splits == 1 { String::new() } else { format!(", with {k_splits} splits of k") };
    let launches =
        if launches.len() <= MOST_NAMED { launches.join(", ") } else { launches.len().to_string() };
    let workspace = match *workspace_bytes as f64 {
        0.0 => "none".into(),
        bytes @ ..1e6 => kibibytes(bytes),
        bytes => format!("{:.1} MiB", bytes / f64::from(1 << 20)),
    };
    let mut facts = vec![
        ("kernel", format!("{name}, at precision {precision}")),
        ("tile", format!("{m}x{n}x{k}{cut}; {} of it is padding", percent(Some(*waste)))),
        ("waves", format!("{waves:.2}")),
        ("launches", launches),
        ("workspace", workspace),
        ("bound by", format!("{bound} (compute {compute}, memory {memory}, launch {launch})")),
        ("least time", format!("{}, at the card's peaks", duration(least_seconds))),
        ("estimate", format!("{}, by the cost model", duration(kernels[0].estimated_seconds))),
    ];
    if let Some(measured) = &explanation.measured {
        let beside =
            |theirs| format!("; cuBLAS {} ({:.2}x)", duration(theirs), theirs / measured.seconds);
        let beside = measured.baseline_seconds.map(beside).unwrap_or_default();
        facts.push(("measured", format!("{}{beside}", duration(measured.seconds))));
        facts.push(("host", format!("{} for a call to return", duration(measured.host_seconds))));
    }
    if explanation.panels > 1 {
        let budget = explanation.workspace_budget as f64 / f64::from(1 << 20);
        let words = format!("{}, for a workspace budget of {budget:.1} MiB", explanation.panels);
        facts.insert(2, ("panels", words));
    }
    let facts: String =
        facts.iter().map(|(name, words)| format!("  {name:<12}{words}\n")).collect();
    let (ranking, advice) = (ranking(explanation), advice(explanation));
    format!("{problem}, on {card} with {sms} SMs\n\n{facts}\n{ranking}\n\n{advice}")
}

fn ranking(explanation: &Explanation) -> String {
    let mut table = Table::of(&explanation.kernels)
        .text("kernel", |kernel| kernel.name)
        .number("splits of k", |kernel| kernel.k_splits)
        .number("waves", |kernel| format!("{:.2}", kernel.waves))
        .number("padding", |kernel| percent(Some(kernel.waste)))
        .number("estimate", |kernel| duration(kernel.estimated_seconds));
    if explanation.measured.is_some() {
        table = table.number("measured", |kernel| or_dash(kernel.measured_seconds.map(duration)));
    }
    table.text("why it lost", |kernel| kernel.lost_because.unwrap_or("-")).to_string()
}

fn advice(explanation: &Explanation) -> String {
    let line = |advice: &Advice| format!("\n  {:>6.1}x  {}", advice.gain, advice.change);
    match &*explanation.advice.iter().map(line).collect::<String>() {
        "" => "No other padding, layout or precision would gain a tenth.".into(),
        lines => format!("What would make it faster, by the cost model:\n{lines}"),
    }
}
