//! What a run times.

use crate::lab::case::{Case, Layout, Shape};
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
    pub kernels: Vec<Kernel>,
}

impl Job {
    pub fn case(&self, seed: u64) -> Case {
        Case::plain(self.shape, self.layout, self.types, seed)
    }
}

pub const HEADLINE_SHAPES: [Shape; 3] =
    [Shape::new(4096, 4096, 4096), Shape::new(10240, 4096, 4096), Shape::new(16384, 16384, 16384)];

/// The suite `half` times every rung on the first.
const HALF_SHAPES: [Shape; 4] =
    [Shape::new(8192, 8192, 8192), HEADLINE_SHAPES[0], HEADLINE_SHAPES[1], HEADLINE_SHAPES[2]];

/// A ladder, and the problems that it is timed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Fp32,
    Half,
}

/// What the user has named, each in place of the suite's own.
pub struct Changes {
    pub shapes: Vec<Shape>,
    pub layouts: Vec<Layout>,
    pub dtypes: Vec<Dtype>,
    pub out_dtype: Option<Dtype>,
    pub kernels: Vec<Kernel>,
}

impl Suite {
    pub const ALL: [Self; 2] = [Self::Fp32, Self::Half];

    pub fn of(dtype: Dtype) -> Self {
        if dtype.is_half() { Self::Half } else { Self::Fp32 }
    }

    /// That of the type, if one is named, or else of the first rung.
    pub fn implied(dtype: Option<Dtype>, kernels: &[Kernel]) -> Self {
        let of_rung = || kernels.iter().find_map(|kernel| Some(kernel.rung()?.dtypes()[0]));
        dtype.or_else(of_rung).map_or(Self::Fp32, Self::of)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Half => "half",
        }
    }

    pub fn dtypes(self) -> &'static [Dtype] {
        match self {
            Self::Fp32 => &[Dtype::F32],
            Self::Half => &[Dtype::Bf16, Dtype::F16],
        }
    }

    /// The one that is taken where only one can be.
    pub fn usual_dtype(self) -> Dtype {
        self.dtypes()[0]
    }

    pub fn rungs(self) -> Vec<Kernel> {
        Kernel::ladder(self.usual_dtype())
    }

    /// Of the file that holds its profile, without `.json`.
    pub fn profile_name(self) -> &'static str {
        match self {
            Self::Fp32 => "profile",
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
        }
    }

    pub fn jobs_with(self, changes: &Changes) -> Result<Vec<Job>> {
        let Changes { shapes, layouts, dtypes, out_dtype, kernels } = changes;
        if let Some(dtype) = dtypes.iter().find(|dtype| !self.dtypes().contains(dtype)) {
            let why = format!(
                "{dtype} is timed in the suite `{}`, and this is `{}`",
                Self::of(*dtype).name(),
                self.name()
            );
            return Err(Failure::Input(why));
        }
        let dtypes = or(dtypes, self.dtypes());
        kernels.iter().try_for_each(|kernel| kernel.insist_on(dtypes[0]))?;

        let mut jobs = Vec::new();
        if shapes.is_empty() && layouts.is_empty() && out_dtype.is_none() {
            jobs.extend(self.jobs().into_iter().filter(|job| dtypes.contains(&job.types.input)));
        } else {
            let own_shapes = if self == Self::Half { &HALF_SHAPES[..] } else { &HEADLINE_SHAPES };
            for &shape in or(shapes, own_shapes) {
                for &layout in or(layouts, &[Layout::NN]) {
                    for &dtype in dtypes {
                        let types = Types::new(dtype, *out_dtype).map_err(Failure::Input)?;
                        jobs.push(Job { shape, layout, types, kernels: self.rungs() });
                    }
                }
            }
        }
        if !kernels.is_empty() {
            jobs.iter_mut().for_each(|job| job.kernels.clone_from(kernels));
        }
        Ok(jobs)
    }
}

impl Changes {
    pub fn suite(&self) -> Suite {
        Suite::implied(self.dtypes.first().copied(), &self.kernels)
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
    let ladder = |shape| Job { shape, layout: Layout::NN, types, kernels: rungs.clone() };
    let transposed =
        |layout| Job { shape: HEADLINE_SHAPES[0], layout, types, kernels: tops.clone() };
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
            let job =
                |&dtype| Job { shape, layout, types: Types::same(dtype), kernels: kernels.into() };
            jobs.extend(Suite::Half.dtypes().iter().map(job));
        }
    }
    let types = Types { input: Dtype::F16, output: Dtype::F32 };
    jobs.push(Job { shape: HALF_SHAPES[0], layout: Layout::NT, types, kernels: top.into() });
    jobs
}
