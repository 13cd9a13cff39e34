//! What a run times.

use crate::Precision;
use crate::lab::case::{Case, Data, Layout, Shape};
use crate::lab::kernel::Kernel;
use crate::lab::results::Results;
use crate::lab::types::{Dtype, Types};
use crate::lab::{Failure, Result};

/// One problem, and the kernels that are timed on it beside cuBLAS.
#[derive(Clone, Debug)]
pub struct Job {
    pub shape: Shape,
    pub layout: Layout,
    pub types: Types,
    pub data: Data,
    pub kernels: Vec<Kernel>,
}

impl Job {
    /// On uniform data.
    pub fn new(shape: Shape, layout: Layout, types: Types, kernels: &[Kernel]) -> Self {
        Self { shape, layout, types, data: Data::Uniform, kernels: kernels.into() }
    }

    pub fn case(&self, seed: u64) -> Case {
        Case { data: self.data, ..Case::plain(self.shape, self.layout, self.types, seed) }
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

/// Some rungs, and the problems that they are timed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Fp32,
    Half,
    /// The rungs that multiply f32 on tensor cores.
    Split,
}

/// What the user has named, each in place of the suite's own.
pub struct Changes {
    pub shapes: Vec<Shape>,
    pub layouts: Vec<Layout>,
    pub dtypes: Vec<Dtype>,
    pub out_dtype: Option<Dtype>,
    pub data: Vec<Data>,
    /// Picks the rungs, if none are named.
    pub precision: Option<Precision>,
    pub kernels: Vec<Kernel>,
}

impl Suite {
    pub const ALL: [Self; 3] = [Self::Fp32, Self::Half, Self::Split];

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
        }
    }

    pub fn dtypes(self) -> &'static [Dtype] {
        match self {
            Self::Fp32 | Self::Split => &[Dtype::F32],
            Self::Half => &[Dtype::Bf16, Dtype::F16],
        }
    }

    /// The one that is taken where only one can be.
    pub fn usual_dtype(self) -> Dtype {
        self.dtypes()[0]
    }

    pub fn rungs(self) -> Vec<Kernel> {
        let mut rungs = Kernel::ladder(self.usual_dtype());
        rungs.retain(|rung| (rung.precision() != Precision::Ieee) == (self == Self::Split));
        rungs
    }

    /// Of the file that holds its ladder's profile, without `.json`.
    pub fn profile_name(self) -> &'static str {
        match self {
            Self::Fp32 | Self::Split => "profile",
            Self::Half => "profile-half",
        }
    }

    /// The published run, and the published profile.
    pub fn recorded(self) -> Result<[Results; 2]> {
        macro_rules! published {
            ($($file:literal),*) => {
                [$(include_str!(concat!("../../../results/h100-80gb-hbm3/", $file))),*]
            };
        }
        let [run, profile] = match self {
            Self::Fp32 => published!("fp32.json", "profile.json"),
            Self::Half => published!("half.json", "profile-half.json"),
            Self::Split => published!("split.json", "profile.json"),
        };
        Ok([
            Results::parse("the recorded results", run)?,
            Results::parse("the recorded profile", profile)?,
        ])
    }

    pub fn jobs(self) -> Vec<Job> {
        match self {
            Self::Fp32 => fp32(),
            Self::Half => half(),
            Self::Split => split(),
        }
    }

    pub fn jobs_with(self, changes: &Changes) -> Result<Vec<Job>> {
        let Changes { shapes, layouts, dtypes, out_dtype, data, precision, kernels } = changes;
        if let Some(dtype) = dtypes.iter().find(|dtype| !self.dtypes().contains(dtype)) {
            let why = format!(
                "{dtype} is timed in the suite `{}`, and this is `{}`",
                Self::of(*dtype).name(),
                self.name()
            );
            return Err(Failure::Input(why));
        }
        let dtypes = or(dtypes, self.dtypes());
        let at_precision = precision.map(Kernel::Auto);
        kernels.iter().chain(&at_precision).try_for_each(|kernel| kernel.insist_on(dtypes[0]))?;

        let mut jobs = Vec::new();
        if shapes.is_empty() && layouts.is_empty() && data.is_empty() && out_dtype.is_none() {
            jobs.extend(self.jobs().into_iter().filter(|job| dtypes.contains(&job.types.input)));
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
            && !self.dtypes.iter().chain(&self.out_dtype).any(|own| own.is_half())
            && self.precision.is_none_or(|own| own == Precision::Ieee)
    }

    pub fn suite(&self) -> Suite {
        let kernels: Vec<_> =
            self.kernels.iter().copied().chain(self.precision.map(Kernel::Auto)).collect();
        Suite::implied(self.dtypes.first().copied(), &kernels)
    }
}

fn or<'a, T>(named: &'a [T], default: &'a [T]) -> &'a [T] {
    if named.is_empty() { default } else { named }
}

/// Every rung on the headline shapes, and on the first of them in the other layouts the top rung
/// and the top portable one.
fn fp32() -> Vec<Job> {
    let (rungs, types) = (Suite::Fp32.rungs(), Types::F32);
    let portable = rungs.iter().rfind(|kernel| kernel.rung().is_some_and(|own| own.is_portable()));
    let tops: Vec<_> = portable.into_iter().chain(rungs.last()).copied().collect();
    let ladder = |shape| Job::new(shape, Layout::NN, types, &rungs);
    let transposed = |layout| Job::new(HEADLINE_SHAPES[0], layout, types, &tops);
    HEADLINE_SHAPES
        .map(ladder)
        .into_iter()
        .chain([Layout::NT, Layout::TN, Layout::TT].map(transposed))
        .collect()
}

/// The top rung on each shape in both types and in layouts NN and NT, with the other rungs on the
/// first shape in NN. Then the top rung once more, from f16 into f32.
fn half() -> Vec<Job> {
    let rungs = Suite::Half.rungs();
    let top = &rungs[rungs.len() - 1..];
    let mut jobs = Vec::new();
    for shape in HALF_SHAPES {
        for layout in [Layout::NN, Layout::NT] {
            let kernels =
                if (shape, layout) == (HALF_SHAPES[0], Layout::NN) { &rungs } else { top };
            let job = |&dtype| Job::new(shape, layout, Types::same(dtype), kernels);
            jobs.extend(Suite::Half.dtypes().iter().map(job));
        }
    }
    let types = Types { input: Dtype::F16, output: Dtype::F32 };
    jobs.push(Job::new(HALF_SHAPES[0], Layout::NT, types, top));
    jobs
}

/// On each headline shape: every rung; the top one on normal data, and on data that trips its
/// guard; and `tf32` in the layout that it need not pack.
fn split() -> Vec<Job> {
    let rungs = Suite::Split.rungs();
    let (first, top) = (&rungs[..1], &rungs[rungs.len() - 1..]);
    let on = |shape| {
        let job = |layout, kernels| Job::new(shape, layout, Types::F32, kernels);
        let top_on = |data| Job { data, ..job(Layout::NN, top) };
        [
            job(Layout::NN, &rungs),
            top_on(Data::Normal),
            top_on(Data::Opposed),
            job(Layout::NT, first),
        ]
    };
    HEADLINE_SHAPES.into_iter().flat_map(on).collect()
}

/// The split rungs beside plain f32 on every kind of hard data, and then with the least k and a
/// long one.
pub fn accuracy() -> Vec<Job> {
    let split = Suite::Split.rungs().into_iter().filter(|own| own.precision() == Precision::Split);
    let kernels: Vec<_> = [Kernel::AUTO].into_iter().chain(split).collect();
    let every_kind =
        [Data::Uniform].into_iter().chain(Data::hard()).map(|data| (HEADLINE_SHAPES[0], data));
    let (short, long) = (Shape::new(4096, 4096, 1), Shape::new(2048, 1024, 65536));
    let other_k = [(short, Data::Normal), (long, Data::Normal), (long, Data::Constant)];
    let job = |(shape, data)| Job { data, ..Job::new(shape, Layout::NN, Types::F32, &kernels) };
    every_kind.chain(other_k).map(job).collect()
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
        let (layouts, dtypes, kernels) = Default::default();
        let (shapes, data) = (vec![Shape::new(8, 8, 8)], data.into());
        let changes =
            Changes { shapes, layouts, dtypes, out_dtype: None, data, precision, kernels };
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
