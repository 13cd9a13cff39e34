//! Gathers the plan for a product, the planner's other candidates, and its limits.

use serde::Serialize;

use super::candidate::{Candidate, why_it_lost};
use super::{advice, measured};
use crate::Precision;
use crate::backend::{Card, Step};
use crate::lab::Result;
use crate::lab::case::Case;
use crate::lab::check::Trial;
use crate::lab::device::{DeviceId, Kernel, LabDevice, Setup};
use crate::plan::{self, Estimate, Gemm, Problem, Settings};

/// From one kernel to the next in a graph, if it does nothing and uses programmatic dependent
/// launch.
pub const LEAST_LAUNCH_SECONDS: f64 = 1e-6;

/// The seconds that no kernel can beat, for each of three reasons.
#[derive(Serialize)]
pub struct Roofline {
    pub compute_seconds: f64,
    pub memory_seconds: f64,
    pub launch_seconds: f64,
    /// The reason that gives the most.
    pub bound: &'static str,
    pub least_seconds: f64,
}

impl Roofline {
    pub fn new(chosen: &Estimate, problem: &Gemm, card: &Card) -> Self {
        let compute_seconds =
            card.seconds_for(problem.multiply_adds(), problem.a.dtype, chosen.rung.precision());
        let memory_seconds = problem.least_bytes() / card.bytes_per_second;
        let launch_seconds = LEAST_LAUNCH_SECONDS;
        let all =
            [(compute_seconds, "compute"), (memory_seconds, "memory"), (launch_seconds, "launch")];
        let least_seconds = largest(all.map(|limit| (limit.0, limit.0)));
        Self { compute_seconds, memory_seconds, launch_seconds, bound: largest(all), least_seconds }
    }
}

/// What goes with the largest number.
pub fn largest<T: Copy, const N: usize>(all: [(f64, T); N]) -> T {
    all.into_iter().fold(all[0], |most, next| if next.0 > most.0 { next } else { most }).1
}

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
    Kernel::Auto(precision).require_case(&case)?;
    let (device, card, name) = match setup.choice {
        DeviceId::Emulator => (None, Card::H100, "an H100 80GB HBM3".to_owned()),
        DeviceId::EmulatorSm80 => (None, Card::A100, "an A100 80GB".to_owned()),
        DeviceId::Gpu(_) => {
            let device = LabDevice::open(setup)?;
            let (card, name) = (device.card, format!("this {}", device.name));
            (Some(device), card, name)
        }
    };
    let problem = Trial::problem(&case)?;
    let budget = setup.budget_on(&card);
    let choice =
        Problem::Gemm(problem).choose(Settings { rung: None, precision, budget }, &card)?;
    let plan = Problem::Gemm(problem).plan(choice, &card, 0)?;
    let mut estimates = plan::estimates(precision, &problem, &card, budget);
    estimates.sort_by(|x, y| x.seconds().total_cmp(&y.seconds()));

    let mut kernels: Vec<_> =
        estimates.iter().map(|estimate| Candidate::new(estimate, &problem, &card)).collect();
    for i in 1..kernels.len() {
        let reason = why_it_lost([&estimates[i], &estimates[0]], [&kernels[i], &kernels[0]]);
        kernels[i].lost_because = Some(reason);
    }
    let measure = |device| measured::measure(device, case, precision, &estimates, &mut kernels);
    let measured = device.map(measure).transpose()?;

    let limits = Roofline::new(&estimates[0], &problem, &card);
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
