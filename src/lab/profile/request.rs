//! What can be profiled, and how a request goes from its timings to its counters.

use std::collections::{HashMap, HashSet};
use std::env;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use super::diagnosis::Diagnosis;
use super::machine_code::InnerLoop;
use super::ncu::{Depth, Ncu};
use super::summary::Profile;
use crate::Precision;
use crate::lab::case::{Dtype, Layout};
use crate::lab::check::Scope;
use crate::lab::destination::Destination;
use crate::lab::device::{DeviceId, Kernel, LabDevice, Setup};
use crate::lab::results::{self, Results, Row, Suite, baseline_name};
use crate::lab::user_kernel::Attempt;
use crate::lab::user_kernel::define::Sweep;
use crate::lab::user_kernel::plain::LaunchFlags;
use crate::lab::user_kernel::report::{Outcome, TryReport, VariantReport};
use crate::lab::user_kernel::source::{self, Variant};
use crate::lab::{LabError, Result, output, sources};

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
        let is_named = |precision: &Precision| text.eq_ignore_ascii_case(baseline_name(*precision));
        if let Some(precision) = [Precision::Ieee, Precision::Tf32].into_iter().find(is_named) {
            Ok(Self::Cublas(precision))
        } else if source::is_source(text.as_ref()) {
            Ok(Self::File(text.into()))
        } else {
            let more = "It may also be `auto`, `cublas`, `cublas-tf32` or a .cu file";
            text.parse().map(Self::Kernel).map_err(|error| format!("{error}. {more}"))
        }
    }
}

impl Subject {
    /// The ladder for this type, and cuBLAS.
    pub fn all(dtype: Dtype) -> Vec<Self> {
        let cublas =
            [Precision::Ieee].into_iter().chain((dtype == Dtype::F32).then_some(Precision::Tf32));
        let rungs = Kernel::ladder(dtype).into_iter().map(Self::Kernel);
        rungs.chain(cublas.map(Self::Cublas)).collect()
    }
}

/// Of the subjects that are files.
pub fn variants(
    subjects: &[Subject],
    sweeps: &[Sweep],
    flags: &LaunchFlags,
) -> Result<Vec<Variant>> {
    let mut all: Vec<Variant> = Vec::new();
    for subject in subjects {
        let Subject::File(path) = subject else { continue };
        let of_file = source::variants(path, sweeps, flags)?;
        if all.iter().any(|earlier| earlier.label == of_file[0].label) {
            return Err(LabError::Input("the two files need different names".into()));
        }
        all.extend(of_file);
    }
    if all.is_empty() && !sweeps.is_empty() {
        let why = "-D sets a constant of a .cu file: `ladder try --from RUNG FILE.cu` writes one";
        return Err(LabError::Input(why.into()));
    }
    source::require_use_of(flags, &all).map(|()| all)
}

pub struct ProfileRequest {
    pub subjects: Vec<Subject>,
    pub variants: Vec<Variant>,
    /// What is checked and timed, beside the rungs among the subjects.
    pub attempt: Attempt,
    pub depth: Depth,
    pub out: Option<PathBuf>,
}

impl ProfileRequest {
    pub fn run(&self) -> Result<Profile> {
        let names = self.columns().into_iter().map(|(name, _)| name).collect();
        let mut profile = Profile { names, ..Profile::default() };
        if let DeviceId::Gpu(_) = self.attempt.setup.choice {
            // Which files they will be is known only later, but a folder can be refused now.
            let folder = results::folder(self.out.as_deref())?.unwrap_or(".".into());
            let timed = self.check_and_time(&mut profile)?;
            let mut results =
                timed.ok_or_else(|| LabError::Run("nothing could be timed".into()))?;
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
            profile.recorded = self.recorded(&profile)?;
            // Where the profiler is not allowed, the emulator can still count a reader's kernel.
            if profile.measured.is_some() && !self.variants.is_empty() {
                let setup = Setup { choice: DeviceId::Emulator, ..self.attempt.setup };
                let attempt = Attempt { setup, scope: Scope::Quick, rungs: None, ..self.attempt };
                profile.diagnoses = diagnoses(&attempt.run(&self.variants)?);
            }
        }
        profile.diagnose();
        Ok(profile)
    }

    /// The published counters of its kernels. Those of another type or routine would mislead, since cuBLAS
    /// has one name for all.
    fn recorded(&self, profile: &Profile) -> Result<Option<Results>> {
        let measured = profile.measured.as_ref().and_then(|results| results.all().next());
        let usual = || Suite::implied(None, &self.rungs()).usual_dtype();
        let dtype = measured.map(|row| row.types().input).or(self.attempt.dtype);
        let dtype = dtype.unwrap_or_else(usual);
        let ladder = Suite::of(dtype);
        if self.attempt.routine.is_some() || !ladder.dtypes().contains(&dtype) {
            return Ok(None);
        }
        let mut recorded = results::recorded(ladder.profile_name())?;
        recorded.rows.retain(|row| profile.names.contains(&row.kernel));
        recorded.baselines.retain(|row| profile.names.contains(&row.kernel));
        Ok(Some(recorded))
    }

    /// A script that names a folder must not find it empty, or as an earlier run left it.
    pub fn verdict(&self, profile: &Profile) -> Result<()> {
        match self.out.as_ref().filter(|_| profile.missing.is_some()) {
            Some(out) => Err(LabError::Run(format!("no profile was written to {}", out.display()))),
            None => Ok(()),
        }
    }

    /// Each kernel's name, and the arguments by which `ladder call` knows it.
    fn columns(&self) -> Vec<(String, Vec<String>)> {
        let named = |name: &str| vec![(name.to_owned(), vec![name.to_owned()])];
        let of = |subject: &Subject| match subject {
            Subject::Kernel(kernel) => named(kernel.name()),
            &Subject::Cublas(precision) => named(baseline_name(precision)),
            Subject::File(path) => (self.variants.iter().filter(|variant| variant.path == *path))
                .map(|variant| (variant.label.clone(), variant.arguments.clone()))
                .collect(),
        };
        let mut columns: Vec<_> = self.subjects.iter().flat_map(of).collect();
        columns.dedup();
        columns
    }

    fn rungs(&self) -> Vec<Kernel> {
        let rung = |subject: &Subject| match subject {
            &Subject::Kernel(kernel) => Some(kernel),
            // cuBLAS is timed with TF32 on beside a rung of that precision.
            Subject::Cublas(Precision::Tf32) => "tf32".parse().ok(),
            _ => None,
        };
        let mut seen = HashSet::new();
        self.subjects.iter().filter_map(rung).filter(|kernel| seen.insert(kernel.name())).collect()
    }

    /// The emulator only checks the files, and has no results.
    fn check_and_time(&self, profile: &mut Profile) -> Result<Option<Results>> {
        let attempt = Attempt { rungs: Some(self.rungs()), scope: Scope::Full, ..self.attempt };
        let mut tried = attempt.run(&self.variants)?;
        let results = tried.results.take();
        if tried.variants.iter().any(|variant| variant.outcome != Outcome::Passed) {
            output::note(tried.summary());
            tried.verdict()?;
        }
        profile.checked = (!self.variants.is_empty()).then(|| tried.summary());
        profile.diagnoses = diagnoses(&tried);
        Ok(results)
    }

    /// Of each kernel, as it compiles for the device. Nothing is run.
    pub fn inner_loops(&self) -> Result<String> {
        let layout = format!("_{}", self.attempt.layout.unwrap_or(Layout::NN)).to_lowercase();
        let card = LabDevice::open(self.attempt.setup)?.card;
        let mut loops = Vec::new();
        for subject in &self.subjects {
            match subject {
                Subject::Kernel(Kernel::Rung(rung)) => {
                    loops.push(InnerLoop::of_rung(rung, &layout)?)
                }
                Subject::File(path) => {
                    for variant in self.variants.iter().filter(|variant| variant.path == *path) {
                        loops.push(InnerLoop::of_file(variant, card, &layout)?);
                    }
                }
                _ => return Err(LabError::Input("--inner-loop takes a rung or a .cu file".into())),
            }
        }
        Ok(Vec::from_iter(loops.iter().map(InnerLoop::summary)).join("\n\n"))
    }

    /// The file for each timed kernel's report, by its name.
    fn reports(&self, results: &Results, folder: &Path) -> Result<HashMap<String, Destination>> {
        let columns = self.columns();
        let report = |row: &Row| {
            let is_odd = |c: char| !c.is_alphanumeric() && !"_.=".contains(c);
            let (stem, problem) =
                (row.kernel.replace(is_odd, "-"), row.problem().replace(' ', "-"));
            let path = path::absolute(folder.join(format!("{stem}-{problem}.ncu-rep")));
            let path = path.map_err(|error| LabError::Run(error.to_string()))?;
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
        for (name, arguments) in self.columns() {
            let mut rows = results.rows.iter_mut().chain(&mut results.baselines);
            // What the card cannot run has been named already.
            let Some(row) = rows.find(|row| row.kernel == name) else { continue };
            let heuristic =
                row.heuristic.map(|index| format!(" --heuristic {index}")).unwrap_or_default();
            let options = format!("{} {}{heuristic}", row.options(), self.attempt.setup);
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

/// Of the variants that the emulator has counted.
fn diagnoses(tried: &TryReport) -> Vec<Diagnosis> {
    let of = |one: &VariantReport| {
        Some(Diagnosis::of_counts(&one.kernel, &one.counts?, one.resources?.stack_bytes))
    };
    tried.variants.iter().filter_map(of).collect()
}
