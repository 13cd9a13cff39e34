//! `ladder try`: compiles a reader's own kernel, checks it, and ranks it among the rungs.

pub(super) mod build;
mod declared;
pub mod define;
pub mod edited;
mod headers;
pub mod source;
pub mod standing;
mod supervisor;
pub mod worker;

use std::time::Duration;

use build::{Build, Rejection, Workshop};
use rayon::prelude::*;
use source::Variant;
use standing::{Outcome, Standing, Standings};
use supervisor::Casualty;
use worker::{Message, Task, Work};

use super::bench::suite::{HEADLINE_SHAPES, Suite};
use super::case::{Case, Layout, Routine, Shape};
use super::device::{Device, Setup};
use super::kernel::Kernel;
use super::types::{self, Dtype, Types};
use super::{Failure, Result, output};

/// What to do with the variants.
pub struct Attempt {
    pub setup: Setup,
    /// To check in place of the suite. Nothing is timed then.
    pub cases: Vec<Case>,
    /// To time on. With None, the nearest to 4096³ and NN that the variants take.
    pub shape: Option<Shape>,
    pub layout: Option<Layout>,
    /// In place of GEMM.
    pub routine: Option<Routine>,
    /// With None, f32 or bf16: whichever the variants take, or else the rungs.
    pub dtype: Option<Dtype>,
    pub out_dtype: Option<Dtype>,
    /// To time beside them. With None, the nearest in speed.
    pub rungs: Option<Vec<Kernel>>,
    /// Whether short bursts will do, as they do beside counters.
    pub is_hasty: bool,
    /// How long one call may take.
    pub patience: Duration,
}

impl Attempt {
    pub fn run(&self, variants: &[Variant]) -> Result<Standings> {
        // A card may allow only one context, so this one is gone before a worker starts.
        let Device { name, card, stream, .. } = Device::open(self.setup)?;
        let emulated = { stream }.is_none();
        let mut standings = Standings { device: name, variants: vec![], results: None, emulated };
        let workshop = (!variants.is_empty()).then(|| Workshop::new(card, emulated)).transpose()?;
        standings.variants.extend(workshop.iter().flat_map(|workshop| compile(workshop, variants)));

        let problem = self.problem(&standings)?;
        let timed = (!emulated && self.cases.is_empty()).then_some(problem);
        let count = standings.variants.len();
        for (index, standing) in standings.variants.iter_mut().enumerate() {
            let Some(build) = standing.contender().cloned() else { continue };
            let objection = |case| Some((case, build.declared.limits.objection(case)?));
            if let Some((case, why)) = self.cases.iter().chain(&timed).find_map(objection) {
                standing.rule_out(Outcome::Skipped, format!("it cannot be given {case}: {why}"));
            } else {
                output::note(format!("checking {} ({} of {count})", build.label, index + 1));
                self.check(build, standing)?;
            }
        }
        if let Some(case) = timed {
            self.time(case, &mut standings)?;
        }
        Ok(standings)
    }

    /// The product to time on.
    fn problem(&self, standings: &Standings) -> Result<Case> {
        let builds = || standings.variants.iter().filter_map(Standing::contender);
        let (plain, mut common) = (HEADLINE_SHAPES[0], [1; 3]);
        for build in builds() {
            for (common, own) in common.iter_mut().zip(build.declared.limits.multiples) {
                let mut multiples = (*common..=plain.m).step_by(*common);
                *common =
                    multiples.find(|both: &usize| both.is_multiple_of(own)).unwrap_or(*common);
            }
        }
        let layout = self.layout.or_else(|| Some(builds().next()?.declared.limits.layouts[0]));
        let shape = self.shape.unwrap_or(plain.rounded_up(common));

        let rungs = self.rungs.as_deref().unwrap_or_default();
        let of_build = builds().next().map(|build| build.declared.limits.dtypes[0]);
        let dtype = self.dtype.unwrap_or_else(|| Suite::implied(of_build, rungs).usual_dtype());
        builds()
            .try_for_each(|own| types::insist(&own.label, &own.declared.limits.dtypes, dtype))?;
        let types = Types::new(dtype, self.out_dtype).map_err(Failure::Input)?;
        let plain = Case::plain(shape, layout.unwrap_or(Layout::NN), types, self.setup.seed);
        let case = plain.or_of(self.routine).map_err(Failure::Input)?;
        rungs.iter().try_for_each(|kernel| kernel.insist_on_case(&case))?;
        Ok(case)
    }

    fn check(&self, build: Build, standing: &mut Standing) -> Result<()> {
        let work = Work::Check(self.cases.clone());
        match supervisor::run(&Task { setup: self.setup, builds: vec![build], work }, self.patience)
        {
            Ok(Ok(Message::Checked { passed, failures })) => {
                (standing.passed, standing.failed) = (passed, failures.len());
                if let Some(first) = failures.into_iter().next() {
                    standing.rule_out(Outcome::Failed, first);
                }
            }
            Ok(Ok(_)) => return Err(unexpected()),
            Ok(Err(casualty)) => blame(standing, casualty),
            Err(Failure::Input(why)) => standing.rule_out(Outcome::Skipped, why),
            Err(failure) => standing.rule_out(Outcome::Failed, failure.to_string()),
        }
        Ok(())
    }

    /// Times all that have passed in one process, so that they take turns. If one brings it down,
    /// the rest start again.
    fn time(&self, case: Case, standings: &mut Standings) -> Result<()> {
        let names = |rungs: &Vec<Kernel>| rungs.iter().map(Kernel::to_string).collect();
        let work = Work::Time {
            case: case.into(),
            rungs: self.rungs.as_ref().map(names),
            is_hasty: self.is_hasty,
        };
        let variants = &mut standings.variants;
        loop {
            let builds: Vec<_> = variants.iter().filter_map(Standing::contender).cloned().collect();
            if builds.is_empty() && !variants.is_empty() {
                return Ok(());
            }
            output::note(format!("timing {}", case.problem()));
            let task = Task { setup: self.setup, builds, work: work.clone() };
            let timed = match supervisor::run(&task, self.patience)? {
                Ok(Message::Timed(timed)) => timed,
                Ok(_) => return Err(unexpected()),
                Err(casualty) => {
                    let own = variants.iter_mut().find(|own| own.kernel == casualty.kernel);
                    blame(own.ok_or_else(unexpected)?, casualty);
                    continue;
                }
            };
            timed.note_skipped();
            for words in timed.wrong {
                let is_its =
                    |own: &&mut Standing| words.starts_with(&format!("{} on ", own.kernel));
                match variants.iter_mut().find(is_its) {
                    Some(standing) => standing.rule_out(Outcome::Failed, words),
                    None => return Err(Failure::Run(words)),
                }
            }
            if timed.results.all().next().is_none() {
                return Err(Failure::Run("nothing could be timed".into()));
            }
            standings.results = Some(timed.results);
            return Ok(());
        }
    }
}

fn compile(workshop: &Workshop, variants: &[Variant]) -> Vec<Standing> {
    let progress = output::progress(variants.len()).with_message("compiling");
    progress.enable_steady_tick(output::TICK);
    let standing = |variant: &Variant| {
        let built = workshop.build(variant);
        progress.inc(1);
        let mut standing = Standing::new(&variant.label, built.as_ref().ok().cloned());
        match built {
            Ok(_) => {}
            Err(Rejection::Refused(rule, _)) if variants.len() > 1 => {
                standing.rule_out(Outcome::Skipped, rule);
            }
            Err(Rejection::Refused(_, words) | Rejection::Broken(words)) => {
                standing.rule_out(Outcome::CompileError, words);
            }
        }
        standing
    };
    let standings: Vec<_> = variants.par_iter().map(standing).collect();
    drop(progress);
    let mut builds = standings.iter().filter_map(Standing::contender);
    if let Some(build) = builds.find(|build| !build.warnings.is_empty()) {
        output::note(build.warnings.trim_end());
    }
    standings
}

fn blame(standing: &mut Standing, Casualty { hung, words, .. }: Casualty) {
    standing.rule_out(if hung { Outcome::Hung } else { Outcome::Failed }, words);
}

fn unexpected() -> Failure {
    Failure::Run("the second process answered another question: has `ladder` been replaced?".into())
}
