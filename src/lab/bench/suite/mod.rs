//! What a run times.

mod ladders;
mod level2;
mod surveys;

pub use ladders::accuracy;

use crate::Precision;
use crate::lab::case::{Case, Data, Devices, Layout, Level2, Placement, Routine, Shape};
use crate::lab::kernel::Kernel;
use crate::lab::results::Results;
use crate::lab::types::{Dtype, Types};
use crate::lab::{Failure, Result};

macro_rules! published {
    ($file:literal) => {
        include_str!(concat!("../../../../results/h100-80gb-hbm3/", $file))
    };
}

/// One problem, and the kernels that are timed on it beside cuBLAS.
#[derive(Clone, Debug)]
pub struct Job {
    pub shape: Shape,
    pub layout: Layout,
    pub types: Types,
    pub batch: usize,
    pub data: Data,
    /// Of A.
    pub placement: Placement,
    pub level2: Option<Level2>,
    pub kernels: Vec<Kernel>,
}

impl Job {
    /// One product, on uniform data.
    pub fn new(shape: Shape, layout: Layout, types: Types, kernels: &[Kernel]) -> Self {
        Self::of(&Case::plain(shape, layout, types, 0), kernels)
    }

    /// With as much of the case as a job has.
    pub fn of(case: &Case, kernels: &[Kernel]) -> Self {
        let &Case {
            shape, layout, types, batch, data, placements: [placement, ..], level2, ..
        } = case;
        Self { shape, layout, types, batch, data, placement, level2, kernels: kernels.into() }
    }

    pub fn case(&self, seed: u64) -> Case {
        let plain = Case::plain(self.shape, self.layout, self.types, seed);
        let placements = [self.placement, Placement::default(), Placement::default()];
        Case { batch: self.batch, data: self.data, placements, level2: self.level2, ..plain }
    }

    /// The precisions at which cuBLAS is timed.
    pub fn baselines(&self) -> impl Iterator<Item = Precision> + use<> {
        let has_tf32 = self.kernels.iter().any(|own| own.precision() == Precision::Tf32);
        [Precision::Ieee].into_iter().chain(has_tf32.then_some(Precision::Tf32))
    }
}

pub const HEADLINE_SHAPES: [Shape; 3] =
    [Shape::new(4096, 4096, 4096), Shape::new(10240, 4096, 4096), Shape::new(16384, 16384, 16384)];

/// The suite `half` times every rung on the first.
const HALF_SHAPES: [Shape; 4] =
    [Shape::new(8192, 8192, 8192), HEADLINE_SHAPES[0], HEADLINE_SHAPES[1], HEADLINE_SHAPES[2]];

/// Some kernels, and the problems that they are timed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Fp32,
    Half,
    /// The rungs that multiply f32 on tensor cores.
    Split,
    // The surveys, which time the library's own choice.
    Shapes,
    Batched,
    Tall,
    Sweep,
    Level2,
}

/// What the user has named, each in place of the suite's own.
#[derive(Default)]
pub struct Changes {
    pub shapes: Vec<Shape>,
    pub layouts: Vec<Layout>,
    pub batches: Vec<usize>,
    pub dtypes: Vec<Dtype>,
    pub out_dtype: Option<Dtype>,
    pub data: Vec<Data>,
    /// Picks the rungs, if none are named.
    pub precision: Option<Precision>,
    pub kernels: Vec<Kernel>,
    pub routines: Vec<Routine>,
    pub devices: Option<Devices>,
    /// Draws the sweep's shapes.
    pub seed: u64,
}

impl Suite {
    pub const LADDERS: [Self; 3] = [Self::Fp32, Self::Half, Self::Split];
    pub const SURVEYS: [Self; 5] =
        [Self::Shapes, Self::Batched, Self::Tall, Self::Sweep, Self::Level2];
    pub const ALL: [Self; 8] = [
        Self::Fp32,
        Self::Half,
        Self::Split,
        Self::Shapes,
        Self::Batched,
        Self::Tall,
        Self::Sweep,
        Self::Level2,
    ];

    pub fn is_survey(self) -> bool {
        Self::SURVEYS.contains(&self)
    }

    /// The ladder that is nearest to this type.
    pub fn of(dtype: Dtype) -> Self {
        if dtype.is_half() { Self::Half } else { Self::Fp32 }
    }

    /// That of a lower precision among the kernels, or else of the type, or else of the first rung.
    pub fn implied(dtype: Option<Dtype>, kernels: &[Kernel]) -> Self {
        if kernels.iter().any(|own| own.precision() != Precision::Ieee)
            && dtype.is_none_or(|own| !own.is_half())
        {
            return Self::Split;
        }
        let of_rung = || kernels.iter().find_map(|kernel| Some(kernel.rung()?.dtypes()[0]));
        dtype.or_else(of_rung).map_or(Self::Fp32, Self::of)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Half => "half",
            Self::Split => "split",
            Self::Shapes => "shapes",
            Self::Batched => "batched",
            Self::Tall => "tall",
            Self::Sweep => "sweep",
            Self::Level2 => "level2",
        }
    }

    pub fn dtypes(self) -> &'static [Dtype] {
        match self {
            Self::Fp32 | Self::Split => &[Dtype::F32],
            Self::Half => &[Dtype::Bf16, Dtype::F16],
            Self::Shapes => &Dtype::REAL,
            Self::Batched => &[Dtype::F32, Dtype::F16],
            Self::Tall => &[Dtype::F32, Dtype::F64, Dtype::Bf16],
            Self::Sweep => &[Dtype::F32, Dtype::Bf16],
            Self::Level2 => &[Dtype::F32, Dtype::F64, Dtype::C32, Dtype::C64],
        }
    }

    /// The one that is taken where only one can be.
    pub fn usual_dtype(self) -> Dtype {
        self.dtypes()[0]
    }

    /// Of a ladder.
    pub fn rungs(self) -> Vec<Kernel> {
        let mut rungs = Kernel::ladder(self.usual_dtype());
        rungs.retain(|rung| (rung.precision() != Precision::Ieee) == (self == Self::Split));
        rungs
    }

    /// Of the file that holds its ladder's profile, without `.json`.
    pub fn profile_name(self) -> &'static str {
        match self {
            Self::Half => "profile-half",
            _ => "profile",
        }
    }

    /// The published run.
    pub fn recorded(self) -> Result<Results> {
        let text = match self {
            Self::Fp32 => published!("fp32.json"),
            Self::Half => published!("half.json"),
            Self::Split => published!("split.json"),
            Self::Shapes => published!("shapes.json"),
            Self::Batched => published!("batched.json"),
            Self::Tall => published!("tall.json"),
            Self::Sweep => published!("sweep.json"),
            Self::Level2 => published!("level2.json"),
        };
        Results::parse("the recorded results", text)
    }

    /// The published file of its [`profile_name`](Self::profile_name).
    pub fn recorded_profile(self) -> Result<Results> {
        let text = match self {
            Self::Half => published!("profile-half.json"),
            _ => published!("profile.json"),
        };
        Results::parse("the recorded profile", text)
    }

    /// Only the sweep depends on `seed`.
    pub fn jobs(self, seed: u64) -> Vec<Job> {
        match self {
            Self::Fp32 => ladders::fp32(),
            Self::Half => ladders::half(),
            Self::Split => ladders::split(),
            Self::Shapes => surveys::shapes(),
            Self::Batched => surveys::batched(),
            Self::Tall => surveys::tall(),
            Self::Sweep => surveys::sweep(seed),
            Self::Level2 => level2::jobs(&Changes::default()).unwrap_or_default(),
        }
    }

    pub fn jobs_with(self, changes: &Changes) -> Result<Vec<Job>> {
        if self == Self::Level2 {
            return level2::jobs(changes);
        } else if changes.are_of_level2() {
            let why = "--op, --devices, complex types and the kernels of GEMV and SYMV are for the suite `level2`";
            return Err(Failure::Input(format!("{why}, and this is `{}`", self.name())));
        } else if self.is_survey() {
            return surveys::changed(self, changes);
        }
        let Changes {
            shapes,
            layouts,
            batches,
            dtypes,
            out_dtype,
            data,
            precision,
            kernels,
            seed,
            ..
        } = changes;
        if let Some(dtype) = dtypes.iter().find(|dtype| !self.dtypes().contains(dtype)) {
            let why = format!(
                "{dtype} is timed in the suite `{}`, and this is `{}`",
                if *dtype == Dtype::F64 { Self::Shapes } else { Self::of(*dtype) }.name(),
                self.name()
            );
            return Err(Failure::Input(why));
        }
        let dtypes = or(dtypes, self.dtypes());
        let at_precision = precision.map(Kernel::Auto);
        kernels.iter().chain(&at_precision).try_for_each(|kernel| kernel.insist_on(dtypes[0]))?;

        let mut jobs = Vec::new();
        if shapes.is_empty() && layouts.is_empty() && data.is_empty() && out_dtype.is_none() {
            jobs.extend(
                self.jobs(*seed).into_iter().filter(|job| dtypes.contains(&job.types.input)),
            );
        } else {
            let own_shapes = if self == Self::Half { &HALF_SHAPES[..] } else { &HEADLINE_SHAPES };
            for &shape in or(shapes, own_shapes) {
                for &layout in or(layouts, &[Layout::NN]) {
                    for &dtype in dtypes {
                        let types = Types::new(dtype, *out_dtype).map_err(Failure::Input)?;
                        for &data in or(data, &[Data::Uniform]) {
                            let job = Job { data, ..Job::new(shape, layout, types, &self.rungs()) };
                            job.case(0).checked().map_err(Failure::Input)?;
                            jobs.push(job);
                        }
                    }
                }
            }
        }
        replace(&mut jobs, batches, |job, batch| Job { batch, ..job });
        if !kernels.is_empty() {
            jobs.iter_mut().for_each(|job| job.kernels.clone_from(kernels));
        } else if let &Some(precision) = precision {
            let is_picked = |rung: &Kernel| rung.precision() == precision;
            for job in &mut jobs {
                // A suite with no such rung lends its problems to the ladder's.
                if !self.rungs().iter().any(is_picked) {
                    job.kernels = Kernel::ladder(job.types.input);
                }
                job.kernels.retain(is_picked);
            }
            jobs.retain(|job| !job.kernels.is_empty());
        }
        // A rung that cannot hold the data is passed over, unless it is named or the only one.
        for job in &mut jobs {
            let case = job.case(0);
            let fits = |kernel: &Kernel| kernel.insist_on_case(&case);
            if kernels.is_empty() && job.kernels.len() > 1 {
                job.kernels.retain(|kernel| fits(kernel).is_ok());
            }
            job.kernels.iter().try_for_each(fits)?;
        }
        Ok(jobs)
    }
}

impl Changes {
    /// Whether nothing is named but the defaults: f32, at `ieee`.
    pub fn are_none(&self) -> bool {
        self.shapes.len() + self.layouts.len() + self.data.len() + self.kernels.len() == 0
            && self.batches.is_empty()
            && !self.are_of_level2()
            && self.dtypes.iter().chain(&self.out_dtype).all(|&own| own == Dtype::F32)
            && self.precision.is_none_or(|own| own == Precision::Ieee)
    }

    fn are_of_level2(&self) -> bool {
        !self.routines.is_empty()
            || self.devices.is_some()
            || self.dtypes.iter().any(|own| own.is_complex())
            || self.kernels.iter().any(|own| own.is_level2())
    }

    /// No ladder has batches or f64.
    pub fn suite(&self) -> Suite {
        if self.are_of_level2() {
            return Suite::Level2;
        } else if !self.batches.is_empty() {
            return Suite::Batched;
        } else if self.dtypes.contains(&Dtype::F64) {
            return Suite::Shapes;
        }
        let kernels: Vec<_> =
            self.kernels.iter().copied().chain(self.precision.map(Kernel::Auto)).collect();
        Suite::implied(self.dtypes.first().copied(), &kernels)
    }
}

fn or<'a, T>(named: &'a [T], default: &'a [T]) -> &'a [T] {
    if named.is_empty() { default } else { named }
}

/// Each job once with each of the values, if any are named.
fn replace<T: Copy>(jobs: &mut Vec<Job>, named: &[T], with: impl Fn(Job, T) -> Job) {
    if !named.is_empty() {
        let pairs = named.iter().flat_map(|&value| jobs.iter().map(move |job| (job, value)));
        *jobs = pairs.map(|(job, value)| with(job.clone(), value)).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The suite that runs, and the kernels of each of its jobs on one shape.
    fn picked(
        suite: Option<Suite>,
        precision: Option<Precision>,
        data: &[Data],
    ) -> (Suite, Vec<String>) {
        let (shapes, data) = (vec![Shape::new(8, 8, 8)], data.into());
        let changes = Changes { shapes, data, precision, ..Changes::default() };
        let suite = suite.unwrap_or_else(|| changes.suite());
        let jobs = suite.jobs_with(&changes).unwrap();
        (suite, jobs.iter().map(|job| format!("{:?}", job.kernels)).collect())
    }

    #[test]
    fn a_precision_picks_the_suite_and_the_rungs() {
        let split = vec!["[split-tf32, split-fp16]".to_owned()];
        assert_eq!(picked(None, Some(Precision::Split), &[]), (Suite::Split, split.clone()));
        assert_eq!(picked(Some(Suite::Fp32), Some(Precision::Split), &[]).1, split);
        assert_eq!(picked(None, Some(Precision::Tf32), &[]).1, ["[tf32]"]);
        let (suite, plain) = picked(None, None, &[]);
        assert!(suite == Suite::Fp32 && plain[0].ends_with(", stream-k]"));
        assert_eq!(picked(None, Some(Precision::Ieee), &[]), (suite, plain));
    }

    #[test]
    fn tf32_is_passed_over_on_data_that_it_cannot_hold() {
        let (_, jobs) = picked(Some(Suite::Split), None, &[Data::Normal, Data::Largest]);
        assert_eq!(jobs, ["[tf32, split-tf32, split-fp16]", "[split-tf32, split-fp16]"]);
    }
}
