//! The plan for a product, the planner's other candidates and its limits, and how they are printed.

use serde::Serialize;

use super::advice::Advice;
use super::candidate::{Candidate, why_it_lost};
use super::roofline::Roofline;
use super::{advice, measured};
use crate::Precision;
use crate::backend::{Card, Step};
use crate::lab::case::Case;
use crate::lab::check::unplaced;
use crate::lab::device::{DeviceId, Kernel, LabDevice, Setup};
use crate::lab::table::{Table, duration, kibibytes, or_dash, percent};
use crate::lab::{LabError, Result};
use crate::plan::{self, Problem, Settings};

#[derive(Serialize)]
pub struct Explanation {
    pub problem: String,
    /// That the plan is for.
    pub card: String,
    pub sms: u32,
    /// The one that runs comes first, and then the others from the fastest.
    pub kernels: Vec<Candidate>,
    /// The entry points, in order.
    pub launches: Vec<&'static str>,
    pub workspace_bytes: u64,
    pub workspace_budget: u64,
    /// In which the product goes, to keep to the budget.
    pub panels: u64,
    pub limits: Roofline,
    pub advice: Vec<advice::Advice>,
    /// None without a GPU.
    pub measured: Option<measured::Measured>,
}

/// With a GPU it plans for that, and measures. Without one it plans for a whole card of the kind
/// that the emulator poses as.
pub fn explain(case: Case, precision: Precision, setup: Setup) -> Result<Explanation> {
    Kernel::Auto(precision).require_case(&case.checked().map_err(LabError::Input)?)?;
    let (device, card, name) = match setup.choice {
        DeviceId::Emulator => (None, Card::H100, "an H100 80GB HBM3".to_owned()),
        DeviceId::EmulatorSm75 => (None, Card::T4, "a T4".to_owned()),
        DeviceId::EmulatorSm80 => (None, Card::A100, "an A100 80GB".to_owned()),
        DeviceId::Gpu(_) => {
            let device = LabDevice::open(setup)?;
            let (card, name) = (device.card, format!("this {}", device.name));
            (Some(device), card, name)
        }
    };
    let problem = unplaced::gemm(&case)?;
    let budget = setup.budget_on(&card);
    let choice =
        Problem::Gemm(problem).choose(Settings { rung: None, precision, budget }, &card)?;
    let plan = Problem::Gemm(problem).plan(choice, &card, 0)?;
    let mut estimates = plan::estimates(precision, &problem, &card, budget);
    estimates.sort_by(|x, y| x.seconds().total_cmp(&y.seconds()));

    let mut kernels: Vec<_> =
        estimates.iter().map(|estimate| Candidate::new(estimate, &case, &card)).collect();
    for i in 1..kernels.len() {
        let reason = why_it_lost([&estimates[i], &estimates[0]], [&kernels[i], &kernels[0]]);
        kernels[i].lost_because = Some(reason);
    }
    let measure = |device| measured::measure(device, case, precision, &estimates, &mut kernels);
    let measured = device.map(measure).transpose()?;

    let limits = Roofline::new(&estimates[0], &case, &card);
    let name_of = |step: &Step| match step {
        Step::Launch(launch) => launch.entry.name,
        Step::Zero { .. } => "memset",
    };
    Ok(Explanation {
        problem: case.problem(),
        card: name,
        sms: card.sms,
        kernels,
        launches: plan.steps.iter().map(name_of).collect(),
        workspace_bytes: plan.workspace_bytes,
        workspace_budget: budget,
        panels: choice.panel.map_or(1, |panel| panel.count(&problem)),
        advice: advice::all(&case, precision, &card, budget)?,
        limits,
        measured,
    })
}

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
