//! The suites that time the rungs of a ladder.

use super::{HALF_SHAPES, HEADLINE_SHAPES, Job, Suite};
use crate::Precision;
use crate::lab::case::{Data, Layout, Shape};
use crate::lab::kernel::Kernel;
use crate::lab::types::{Dtype, Types};

/// Every rung on the headline shapes, and on the first of them in the other layouts the top rung
/// and the top portable one.
pub fn fp32() -> Vec<Job> {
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
pub fn half() -> Vec<Job> {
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
pub fn split() -> Vec<Job> {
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
