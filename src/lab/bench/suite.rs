//! What a run times.

use crate::lab::case::{Layout, Shape};
use crate::lab::kernel::Kernel;

/// One problem, and the kernels that are timed on it beside cuBLAS.
#[derive(Clone, Debug)]
pub struct Job {
    pub shape: Shape,
    pub layout: Layout,
    pub kernels: Vec<Kernel>,
}

pub const HEADLINE_SHAPES: [Shape; 3] =
    [Shape::new(4096, 4096, 4096), Shape::new(10240, 4096, 4096), Shape::new(16384, 16384, 16384)];

/// Every rung on the headline shapes, and on the first of them in the other layouts the top rung
/// and the top portable one.
pub fn fp32() -> Vec<Job> {
    let tops = [crate::rungs().rfind(|rung| rung.is_portable()), crate::rungs().next_back()];
    let tops: Vec<_> = tops.into_iter().flatten().map(Kernel::Rung).collect();
    let ladder = |shape| Job { shape, layout: Layout::NN, kernels: Kernel::every_rung() };
    let transposed = |layout| Job { shape: HEADLINE_SHAPES[0], layout, kernels: tops.clone() };
    HEADLINE_SHAPES
        .map(ladder)
        .into_iter()
        .chain([Layout::NT, Layout::TN, Layout::TT].map(transposed))
        .collect()
}

/// The suite, with whichever of its shapes, layouts and kernels the user has named replaced.
pub fn select(shapes: &[Shape], layouts: &[Layout], kernels: &[Kernel]) -> Vec<Job> {
    let mut jobs = fp32();
    if !shapes.is_empty() || !layouts.is_empty() {
        let shapes = if shapes.is_empty() { &HEADLINE_SHAPES } else { shapes };
        let layouts = if layouts.is_empty() { &[Layout::NN] } else { layouts };
        let job = |shape, layout| Job { shape, layout, kernels: Kernel::every_rung() };
        jobs = shapes
            .iter()
            .flat_map(|&shape| layouts.iter().map(move |&layout| job(shape, layout)))
            .collect();
    }
    if !kernels.is_empty() {
        jobs.iter_mut().for_each(|job| job.kernels = kernels.to_vec());
    }
    jobs
}
