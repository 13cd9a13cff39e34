//! `ladder profile`: checks and times kernels, then has Nsight Compute count one call of each.

pub mod call;
mod counters;
pub mod measures;
pub mod ncu;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::env;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use ncu::{Depth, Ncu};
use serde::Serialize;

use super::bench::baseline_name;
use super::bench::suite::Suite;
use super::case::{Layout, Routine, Shape};
use super::destination::Destination;
use super::device::{Choice, Setup};
use super::kernel::Kernel;
use super::results::{self, Results, Row};
use super::types::Dtype;
use super::user_kernel::Attempt;
use super::user_kernel::define::Sweep;
use super::user_kernel::source::{self, Variant};
use super::user_kernel::standing::{Outcome, Standings};
use super::{Failure, Result, list, output, sources, table};
use crate::Precision;

#[derive(Clone)]
pub enum Subject {
    Kernel(Kernel),
    /// At `Ieee` or `Tf32`.
    Cublas(Precision),
    File(PathBuf),
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let is_named = |own: &Precision| text.eq_ignore_ascii_case(baseline_name(*own));
        if let Some(precision) = [Precision::Ieee, Precision::Tf32].into_iter().find(is_named) {
            Ok(Self::Cublas(precision))
        } else if source::is_source(text.as_ref()) {
            Ok(Self::File(text.into()))
        } else {
            let more = |error| {
                format!("{error}. It may also be `auto`, `cublas`, `cublas-tf32` or a .cu file")
            };
            text.parse().map(Self::Kernel).map_err(more)
        }
    }
}

impl Subject {
    /// The ladder for this type, and cuBLAS.
    pub fn all(dtype: Dtype) -> Vec<Self> {
        let cublas =
            [Precision::Ieee].into_iter().chain((dtype == Dtype::F32).then_some(Precision::Tf32));
        Kernel::ladder(dtype)
            .into_iter()
            .map(Self::Kernel)
            .chain(cublas.map(Self::Cublas))
            .collect()
    }
}

/// Of the subjects that are files.
pub fn variants(subjects: &[Subject], sweeps: &[Sweep]) -> Result<Vec<Variant>> {
    let mut all: Vec<Variant> = Vec::new();
    for subject in subjects {
        let Subject::File(path) = subject else { continue };
        let own = source::variants(path, sweeps)?;
        if all.iter().any(|earlier| earlier.label == own[0].label) {
            return Err(Failure::Input("the two files need different names".into()));
        }
        all.extend(own);
    }
    if all.is_empty() && !sweeps.is_empty() {
        let why = "-D sets a constant of a .cu file: `ladder try --from RUNG FILE.cu` writes one";
        return Err(Failure::Input(why.into()));
    }
    Ok(all)
}

pub struct Request {
    pub subjects: Vec<Subject>,
    pub variants: Vec<Variant>,
    pub setup: Setup,
    pub shape: Shape,
    pub layout: Layout,
    pub routine: Option<Routine>,
    /// As for [`Attempt`].
    pub dtype: Option<Dtype>,
    pub out_dtype: Option<Dtype>,
    pub depth: Depth,
    pub patience: Duration,
    pub out: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Profile {
    /// On this machine, with counters unless `missing` says why not. None with no GPU.
    measured: Option<Results>,
    /// Why there are no counters, and how to get them.
    missing: Option<String>,
    /// In their place, the published ones.
    recorded: Option<Results>,
    /// The ncu command that makes each report, and the report.
    commands: Vec<String>,
    reports: Vec<PathBuf>,
    /// In the order of the columns.
    #[serde(skip)]
    names: Vec<String>,
    /// The check of the reader's files, with the compiler's figures.
    #[serde(skip)]
    checked: Option<String>,
}

impl Request {
    pub fn run(&self) -> Result<Profile> {
        let columns = self.columns();
        let mut profile = Profile {
            measured: None,
            missing: None,
            recorded: None,
            commands: Vec::new(),
            reports: Vec::new(),
            names: columns.iter().map(|(name, _)| name.clone()).collect(),
            checked: None,
        };
        if let Choice::Gpu(_) = self.setup.choice {
            // Which files they will be is known only later, but a folder can be refused now.
            let folder = results::folder(self.out.as_deref())?.unwrap_or(".".into());
            let timed = self.check_and_time(&mut profile)?;
            let mut results = timed.ok_or_else(|| Failure::Run("nothing could be timed".into()))?;
            let destination =
                results::destination(self.out.as_deref(), results.suite().profile_name())?;
            profile.missing = match Ncu::find() {
                Ok(ncu) => {
                    let reports = self.reports(&results, &folder)?;
                    self.count(ncu, &mut results, &reports, &mut profile).err()
                }
                Err(why) => Some(why),
            };
            if let Some(destination) = destination.filter(|_| profile.missing.is_none()) {
                results.save(&destination)?;
            }
            profile.measured = Some(results);
        } else {
            self.check_and_time(&mut profile)?;
            let why = "counters and timings take a GPU. `ladder doctor` says what is missing";
            profile.missing = Some(why.into());
        }
        if profile.missing.is_some() {
            let implied = || Suite::implied(self.dtype, &self.rungs());
            let suite = profile.measured.as_ref().map_or_else(implied, Results::suite);
            let mut recorded = suite.recorded_profile()?;
            recorded.rows.retain(|row| profile.names.contains(&row.kernel));
            recorded.baselines.retain(|row| profile.names.contains(&row.kernel));
            profile.recorded = Some(recorded);
        }
        Ok(profile)
    }

    /// A script that names a folder must not find it empty, or as an earlier run left it.
    pub fn verdict(&self, profile: &Profile) -> Result<()> {
        match self.out.as_ref().filter(|_| profile.missing.is_some()) {
            Some(out) => Err(Failure::Run(format!("no profile was written to {}", out.display()))),
            None => Ok(()),
        }
    }

    /// Each kernel's name, and the arguments by which `ladder call` knows it.
    fn columns(&self) -> Vec<(String, Vec<String>)> {
        let named = |name: &str| vec![(name.to_owned(), vec![name.to_owned()])];
        let of = |subject: &Subject| match subject {
            Subject::Kernel(kernel) => named(kernel.name()),
            &Subject::Cublas(precision) => named(baseline_name(precision)),
            Subject::File(path) => (self.variants.iter().filter(|own| own.path == *path))
                .map(|own| (own.label.clone(), own.arguments.clone()))
                .collect(),
        };
        let mut columns: Vec<_> = self.subjects.iter().flat_map(of).collect();
        columns.dedup();
        columns
    }

    fn rungs(&self) -> Vec<Kernel> {
        let rung = |own: &Subject| match own {
            &Subject::Kernel(own) => Some(own),
            // cuBLAS is timed with TF32 on beside a rung of that precision.
            Subject::Cublas(Precision::Tf32) => {
                Kernel::every_rung().into_iter().find(|own| own.precision() == Precision::Tf32)
            }
            _ => None,
        };
        let mut seen = HashSet::new();
        self.subjects.iter().filter_map(rung).filter(|own| seen.insert(own.name())).collect()
    }

    /// The emulator only checks the files, and has no results.
    fn check_and_time(&self, profile: &mut Profile) -> Result<Option<Results>> {
        let &Self { setup, shape, layout, routine, dtype, out_dtype, patience, .. } = self;
        let (shape, layout, rungs) = (Some(shape), Some(layout), Some(self.rungs()));
        let attempt = Attempt {
            setup,
            cases: Vec::new(),
            shape,
            layout,
            routine,
            dtype,
            out_dtype,
            rungs,
            is_hasty: true,
            patience,
        };
        let mut standings: Standings = attempt.run(&self.variants)?;
        let results = standings.results.take();
        if standings.variants.iter().any(|variant| variant.outcome != Outcome::Passed) {
            output::note(standings.summary());
            standings.verdict()?;
        }
        profile.checked = (!self.variants.is_empty()).then(|| standings.summary());
        Ok(results)
    }

    /// The file for each timed kernel's report, by its name.
    fn reports(&self, results: &Results, folder: &Path) -> Result<HashMap<String, Destination>> {
        let columns = self.columns();
        let report = |row: &Row| {
            let is_odd = |c: char| !c.is_alphanumeric() && !"_.=".contains(c);
            let (stem, problem) =
                (row.kernel.replace(is_odd, "-"), row.problem().replace(' ', "-"));
            let path = path::absolute(folder.join(format!("{stem}-{problem}.ncu-rep")));
            let path = path.map_err(|error| Failure::Run(error.to_string()))?;
            Ok((row.kernel.clone(), Destination::new(&path)?))
        };
        let is_wanted = |row: &&Row| columns.iter().any(|(name, _)| *name == row.kernel);
        results.all().filter(is_wanted).map(report).collect()
    }

    /// Adds the counters to the rows, or says why it cannot.
    fn count(
        &self,
        ncu: Ncu,
        results: &mut Results,
        reports: &HashMap<String, Destination>,
        profile: &mut Profile,
    ) -> std::result::Result<(), String> {
        let program = env::current_exe().map_err(|error| error.to_string())?;
        let sources = sources::unpacked().map_err(|error| error.to_string())?;
        let Self { shape, layout, setup, .. } = self;
        for (name, arguments) in self.columns() {
            let mut rows = results.rows.iter_mut().chain(&mut results.baselines);
            // What the card cannot run has been named already.
            let Some(row) = rows.find(|row| row.kernel == name) else { continue };
            let heuristic =
                row.heuristic.map(|own| format!(" --heuristic {own}")).unwrap_or_default();
            let types = row.types().options();
            let form =
                self.routine.map_or(format!("--layout {layout}"), |own| format!("--op {own}"));
            let options = format!("--shape {shape} {form} {types} {setup}{heuristic}");
            let mut target = vec![program.to_string_lossy().into_owned(), "call".into()];
            target.extend(arguments.into_iter().chain(options.split(' ').map(str::to_owned)));

            let report = &reports[&name];
            let command = ncu.command(self.depth, &target, &sources, report.path());
            output::note(format!("profiling {name}"));
            profile.commands.push(output::shell(&command));
            row.launches = ncu.profile(self.depth, &target, &sources, report)?;
            profile.reports.push(report.path().into());
        }
        if profile.reports.is_empty() {
            return Err("none of these kernels could run here".into());
        }
        results.ncu = Some(ncu.version);
        Ok(())
    }
}

impl Profile {
    pub fn summary(&self) -> String {
        let mut parts = Vec::new();
        if let Some(why) = &self.missing {
            parts.push(format!("No counters were read: {why}."));
            parts.extend(self.measured.as_ref().map(table::ranking));
            parts.extend(self.checked.clone());
            parts.extend(list::summary_of(|name| self.names.iter().any(|own| own == name)));
            let recorded = self.recorded.as_ref().and_then(|own| Some((own, self.counters(own)?)));
            parts.extend(
                recorded.map(|(own, table)| format!("{}\n\n{table}", own.recorded_label())),
            );
        } else {
            parts.extend(self.measured.as_ref().and_then(|results| self.counters(results)));
        }
        let mut list = |title: &str, lines: Vec<String>| {
            parts.extend((!lines.is_empty()).then(|| format!("{title}\n  {}", lines.join("\n  "))));
        };
        list("To make the reports again:", self.commands.clone());
        let open = |report: &PathBuf| output::shell(["ncu-ui", &report.to_string_lossy()]);
        list("For the GUI:", self.reports.iter().map(open).collect());
        parts.join("\n\n")
    }

    fn counters(&self, results: &Results) -> Option<String> {
        let row = |name: &String| results.all().find(|row| row.kernel == *name);
        let rows: Vec<&Row> = self.names.iter().filter_map(row).collect();
        let (problem, caption) = (rows.first()?.problem(), table::caption(results));
        Some(format!("{problem}; {caption}\n\n{}", measures::side_by_side(&rows)))
    }
}
