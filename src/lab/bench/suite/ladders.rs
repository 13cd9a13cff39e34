//! The suites that time the rungs of a ladder.

use super::job::{Job, Overrides, or, replace};
use crate::Precision;
use crate::lab::case::{Case, Data, Dtype, Layout, Shape, TypePair};
use crate::lab::device::Kernel;
use crate::lab::results::Suite;
use crate::lab::{LabError, Result};

pub const HEADLINE_SHAPES: [Shape; 3] =
    [Shape::new(4096, 4096, 4096), Shape::new(10240, 4096, 4096), Shape::new(16384, 16384, 16384)];

/// The suite `half` times every rung on the first.
const HALF_SHAPES: [Shape; 4] =
    [Shape::new(8192, 8192, 8192), HEADLINE_SHAPES[0], HEADLINE_SHAPES[1], HEADLINE_SHAPES[2]];

/// Every rung on the headline shapes, and on the first of them in the other layouts the top rung
/// and the top portable one.
pub fn fp32() -> Vec<Job> {
    let (rungs, types) = (Suite::Fp32.rungs(), TypePair::F32);
    let portable =
        rungs.iter().rfind(|kernel| kernel.rung().is_some_and(|rung| rung.is_portable()));
    let tops: Vec<_> = portable.into_iter().chain(rungs.last()).copied().collect();
    let ladder = |shape| Job::new(shape, Layout::NN, types, &rungs);
    let transposed = |layout| Job::new(HEADLINE_SHAPES[0], layout, types, &tops);
    let others = [Layout::NT, Layout::TN, Layout::TT].map(transposed);
    [HEADLINE_SHAPES.map(ladder), others].concat()
}

/// The top rung on each shape in both types and in layouts NN and NT, with the other rungs on the
/// first shape in NN. Then the top rung once more, from f16 into f32.
pub fn half() -> Vec<Job> {
    let rungs = Suite::Half.rungs();
    let top = &rungs[rungs.len() - 1..];
    let mut jobs = Vec::new();
    for shape in HALF_SHAPES {
        for layout in [Layout::NN, Layout::NT] {
            let kernels =
                if (shape, layout) == (HALF_SHAPES[0], Layout::NN) { &rungs } else { top };
            let job = |&dtype| Job::new(shape, layout, TypePair::same(dtype), kernels);
            jobs.extend(Suite::Half.dtypes().iter().map(job));
        }
    }
    let types = TypePair { input: Dtype::F16, output: Dtype::F32 };
    jobs.push(Job::new(HALF_SHAPES[0], Layout::NT, types, top));
    jobs
}

/// On each headline shape: every rung; the top one on normal data, and on data that trips its
/// guard; and `tf32` in the layout that it need not pack. On the first shape the library's choice
/// too, on uniform data and on the kinds that models have and a guard finds hard.
pub fn split() -> Vec<Job> {
    let rungs = Suite::Split.rungs();
    let (first, top) = (&rungs[..1], &rungs[rungs.len() - 1..]);
    let on = |shape| {
        let job = |layout, kernels| Job::new(shape, layout, TypePair::F32, kernels);
        let top_on = |data| job(Layout::NN, top).with(|case| case.data = data);
        [
            job(Layout::NN, &rungs),
            top_on(Data::Normal),
            top_on(Data::Opposed),
            job(Layout::NT, first),
        ]
    };
    let [mut jobs, second, third] = HEADLINE_SHAPES.map(|shape| Vec::from(on(shape)));
    let auto = Kernel::Auto(Precision::Split);
    jobs[0].kernels.push(auto);
    let auto_on = |data| Job::of(&Case { data, ..jobs[0].case }, &[auto]);
    let hard = [Data::Softmax, Data::LogNormal, Data::Triangular, Data::Infinity, Data::Nan];
    let hard = hard.map(auto_on).into();
    [jobs, hard, second, third].concat()
}

/// The split rungs beside plain f32 on every kind of hard data, and then with the least k and a
/// long one.
pub fn accuracy() -> Vec<Job> {
    let split =
        Suite::Split.rungs().into_iter().filter(|rung| rung.precision() == Precision::Split);
    let kernels: Vec<_> = [Kernel::AUTO].into_iter().chain(split).collect();
    // Scaling each line undoes `graded`, which leaves `uniform`.
    let hard = Data::hard().filter(|&data| data != Data::Graded);
    let every_kind = [Data::Uniform].into_iter().chain(hard).map(|data| (HEADLINE_SHAPES[0], data));
    let (short, long) = (Shape::new(4096, 4096, 1), Shape::new(2048, 1024, 65536));
    let other_k = [(short, Data::Normal), (long, Data::Normal), (long, Data::Constant)];
    let job = |(shape, data)| {
        Job::new(shape, Layout::NN, TypePair::F32, &kernels).with(|case| case.data = data)
    };
    every_kind.chain(other_k).map(job).collect()
}

/// A type narrows the suite. A shape, a layout, data or an output's type has every rung timed on that.
pub fn overridden(suite: Suite, mut jobs: Vec<Job>, overrides: &Overrides) -> Result<Vec<Job>> {
    let Overrides { shapes, layouts, dtypes, out_dtype, data, precision, kernels, .. } = overrides;
    if let Some(&dtype) = dtypes.iter().find(|dtype| !suite.dtypes().contains(dtype)) {
        let right = match dtype {
            Dtype::F64 => Suite::Shapes,
            Dtype::C32 | Dtype::C64 => Suite::Complex,
            Dtype::F32 | Dtype::F16 | Dtype::Bf16 => Suite::of(dtype),
        };
        let [right, this] = [right, suite].map(Suite::name);
        return Err(LabError::Input(format!(
            "{dtype} is timed in the suite `{right}`, and this is `{this}`"
        )));
    }
    let dtypes = or(dtypes, suite.dtypes());
    let at_precision = precision.map(Kernel::Auto);
    kernels.iter().chain(&at_precision).try_for_each(|kernel| kernel.require_dtype(dtypes[0]))?;

    if shapes.is_empty() && layouts.is_empty() && data.is_empty() && out_dtype.is_none() {
        jobs.retain(|job| dtypes.contains(&job.case.types.input));
    } else {
        let types =
            dtypes.iter().map(|&dtype| TypePair::new(dtype, *out_dtype).map_err(LabError::Input));
        let usual_shapes = if suite == Suite::Half { &HALF_SHAPES[..] } else { &HEADLINE_SHAPES };
        jobs = vec![Job::new(usual_shapes[0], Layout::NN, TypePair::F32, &suite.rungs())];
        replace(&mut jobs, data, |case, data| case.data = data);
        replace(&mut jobs, &types.collect::<Result<Vec<_>>>()?, |case, types| case.types = types);
        replace(&mut jobs, layouts, |case, layout| case.layout = layout);
        replace(&mut jobs, or(shapes, usual_shapes), |case, shape| case.shape = shape);
    }
    replace(&mut jobs, &overrides.batches, |case, batch| case.batch = batch);
    replace(&mut jobs, &overrides.epilogues, |case, epilogue| case.epilogue = epilogue);
    for job in &mut jobs {
        if !kernels.is_empty() {
            job.kernels.clone_from(kernels);
            // A rung that is named is not passed over, as others are on data that they cannot hold.
            let case = job.case.checked().map_err(LabError::Input)?;
            kernels.iter().try_for_each(|kernel| kernel.require_case(&case))?;
        } else if let &Some(precision) = precision {
            let is_picked = |rung: &Kernel| rung.precision() == precision;
            // A suite with no such rung lends its problems to the ladder's.
            if !suite.rungs().iter().any(is_picked) {
                job.kernels = Kernel::ladder(job.case.types.input);
            }
            job.kernels.retain(is_picked);
        }
    }
    jobs.into_iter().filter(|job| !job.kernels.is_empty()).map(Job::narrowed).collect()
}
