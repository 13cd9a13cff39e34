//! The shape suites, which time the library's own choice of kernel on many kinds of product.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::job::{Job, Overrides, or, replace};
use crate::Precision;
use crate::lab::case::Dtype::{self, Bf16, F16, F32, F64};
use crate::lab::case::{Data, EpilogueSpec, Layout, Shape, TypePair};
use crate::lab::device::Kernel;
use crate::lab::results::Suite;
use crate::lab::{LabError, Result};

const SWEEP_SHAPES: usize = 100;
const SWEEP_SIDES: [f64; 2] = [16.0, 8192.0];

/// Every other shape of the sweep has sides that are multiples of this.
const SWEEP_ROUNDING: f64 = 64.0;

const AUTO_AT_SPLIT: Kernel = Kernel::Auto(Precision::Split);

/// The batched cubes from this side on are timed at precision `split` too.
const LEAST_SPLIT_CUBE: usize = 256;

fn cube(side: usize) -> Shape {
    Shape::new(side, side, side)
}

/// Each problem in each type.
fn jobs(dtypes: &[Dtype], problems: impl IntoIterator<Item = (Shape, Layout)>) -> Vec<Job> {
    let of = |(shape, layout)| {
        dtypes
            .iter()
            .map(move |&dtype| Job::new(shape, layout, TypePair::same(dtype), &[Kernel::AUTO]))
    };
    problems.into_iter().flat_map(of).collect()
}

/// Odd, small and skinny products, and large ones in f64.
pub fn mixed() -> Vec<Job> {
    let odd = [Shape::new(4095, 4097, 4093), Shape::new(8192, 50257, 768)];
    let small = [
        (cube(512), Layout::NT),
        (cube(1024), Layout::NT),
        (cube(2048), Layout::NN),
        (Shape::new(16, 4096, 4096), Layout::NT),
        (Shape::new(64, 4096, 14336), Layout::NT),
    ];
    [
        jobs(&[F16, Bf16], odd.map(|shape| (shape, Layout::NN))),
        jobs(&[F32, Bf16], small),
        jobs(&[F64], [4096, 8192].map(|side| (cube(side), Layout::NN))),
    ]
    .concat()
}

pub fn batched() -> Vec<Job> {
    let cubes = [128, 160, 192, 256, 384, 512].map(|side| (cube(side), Layout::NN));
    let mut jobs = jobs(&[F32, F16], cubes);
    for Job { case, kernels, .. } in &mut jobs {
        case.batch = 1000;
        if case.types.input == F32 && case.shape.m >= LEAST_SPLIT_CUBE {
            kernels.push(AUTO_AT_SPLIT);
        }
    }
    jobs
}

/// XᵀY, with X and Y row-major and then column-major. Then a wider one at precision `split`.
pub fn tall() -> Vec<Job> {
    let shape = Shape::new(50, 50, 2_100_000);
    let mut jobs = jobs(&[F32, F64, Bf16], [(shape, Layout::TN), (shape, Layout::NT)]);
    let wider = Shape::new(512, 512, 1_000_000);
    jobs.push(Job::new(wider, Layout::TN, TypePair::F32, &[AUTO_AT_SPLIT]));
    jobs
}

pub fn sweep(seed: u64) -> Vec<Job> {
    let (random, mut problems) = (&mut SmallRng::seed_from_u64(seed), Vec::new());
    let [least, most] = SWEEP_SIDES.map(f64::ln);
    while problems.len() < SWEEP_SHAPES {
        let unit = if problems.len().is_multiple_of(2) { 1.0 } else { SWEEP_ROUNDING };
        let [m, n, k] = [(); 3].map(|()| {
            let side = random.random_range(least..=most).exp();
            ((side / unit).round().max(1.0) * unit) as usize
        });
        let problem = (Shape::new(m, n, k), Layout::ALL[random.random_range(0..Layout::ALL.len())]);
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    jobs(&[F32, Bf16], problems)
}

/// A type that the suite has narrows it to that type's problems, as an epilogue does in `models`. All
/// else replaces the suite's own.
pub fn overridden(suite: Suite, mut jobs: Vec<Job>, overrides: &Overrides) -> Result<Vec<Job>> {
    let auto = [Kernel::Auto(overrides.precision.unwrap_or_default())];
    let kernels = or(&overrides.kernels, &auto);
    let keeps_precisions = overrides.precision.is_none() && matches!(kernels, [Kernel::Auto(_)]);
    let ops = overrides.rank_k();
    if overrides.dtypes.is_empty() {
        let is_named = |name| ops.is_empty() || ops.iter().any(|op| op.name() == name);
        jobs.retain(|job| job.case.rank_k.is_none_or(|op| is_named(op.name())));
        jobs.retain(|job| kernels.iter().any(|kernel| kernel.takes(job.case.types.input)));
    } else {
        let in_type = |&dtype: &Dtype| {
            let is_foreign = !suite.dtypes().contains(&dtype);
            let kept = jobs.iter().filter(move |job| is_foreign || job.case.types.input == dtype);
            kept.map(move |job| job.clone().with(|case| case.types = TypePair::same(dtype)))
        };
        jobs = overrides.dtypes.iter().flat_map(in_type).collect();
    }
    if suite == Suite::Models && overrides.shapes.is_empty() {
        let named = &overrides.epilogues;
        jobs.retain(|job| named.is_empty() || named.contains(&job.case.epilogue));
    } else {
        let epilogues = or(&overrides.epilogues, &[EpilogueSpec::NONE]);
        replace(&mut jobs, epilogues, |case, epilogue| case.epilogue = epilogue);
    }
    replace(&mut jobs, &overrides.shapes, |case, shape| {
        // The other suites' layouts and data go with their shapes, as do the batches of attention.
        if suite == Suite::Models {
            case.batch = 1;
        }
        let layout = match suite {
            Suite::Tall => case.layout,
            Suite::Syrk => Layout::NT,
            _ => Layout::NN,
        };
        (case.shape, case.layout, case.data) = (shape, layout, Data::Uniform);
    });
    replace(&mut jobs, &ops, |case, op| case.rank_k = Some(op));
    replace(&mut jobs, &overrides.layouts, |case, layout| case.layout = layout);
    replace(&mut jobs, &overrides.batches, |case, batch| case.batch = batch);
    replace(&mut jobs, &overrides.data, |case, data| case.data = data);

    let mut distinct: Vec<Job> = Vec::new();
    for Job { mut case, kernels: mut usual, budget } in jobs {
        case.types =
            TypePair::new(case.types.input, overrides.out_dtype).map_err(LabError::Input)?;
        if distinct.iter().all(|other| other.case != case) {
            let is_wanted =
                |kernel: &Kernel| kernel.rung().is_none() || overrides.kernels.is_empty();
            usual.retain(|kernel| {
                keeps_precisions && is_wanted(kernel) && kernel.takes(case.types.input)
            });
            distinct.push(Job { budget, ..Job::of(&case, or(&usual, kernels)) }.narrowed()?);
        }
    }
    Ok(distinct)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(jobs: &[Job]) -> Vec<String> {
        jobs.iter().map(|job| job.case.problem()).collect()
    }

    #[test]
    fn with_no_changes_each_suite_is_whole_and_has_its_types() {
        for (suite, count) in
            Suite::SHAPE_SUITES.into_iter().zip([16, 12, 7, 200, 88, 80, 16, 4, 8])
        {
            let jobs = suite.jobs_with(&Overrides::default()).unwrap();
            assert_eq!((jobs.len(), problems(&jobs)), (count, problems(&suite.jobs(0))));
            for dtype in Dtype::ALL {
                let has = jobs.iter().any(|job| job.case.types.input == dtype);
                assert_eq!(has, suite.dtypes().contains(&dtype), "{suite:?}");
            }
        }
    }

    #[test]
    fn the_sweep_follows_its_seed_and_spreads_over_sizes_and_layouts() {
        let jobs = sweep(7);
        assert!(problems(&jobs) == problems(&sweep(7)) && problems(&jobs) != problems(&sweep(8)));
        let sides = || jobs.iter().flat_map(|job| job.case.shape.sides());
        assert!(sides().all(|side| (16..=8192).contains(&side)));
        // 362 is the geometric mean of the two ends.
        assert!((240..360).contains(&sides().filter(|&side| side < 362).count()));
        assert_eq!(
            jobs.iter().filter(|job| job.case.shape.rounded_up([64; 3]) == job.case.shape).count(),
            100
        );
        assert!(Layout::ALL.iter().all(|&layout| jobs.iter().any(|job| job.case.layout == layout)));
    }

    #[test]
    fn f64_and_a_batch_find_their_suites() {
        let implied =
            |overrides: Overrides| problems(&overrides.suite().jobs_with(&overrides).unwrap());
        let in_f64 = || Overrides { dtypes: vec![F64], ..Overrides::default() };
        assert_eq!(implied(in_f64()), ["4096x4096x4096 NN f64", "8192x8192x8192 NN f64"]);
        assert_eq!(implied(Overrides { shapes: vec![cube(9)], ..in_f64() }), ["9x9x9 NN f64"]);
        assert_eq!(
            implied(Overrides { batches: vec![5], ..in_f64() })[5],
            "5 of 512x512x512 NN f64"
        );
        let overrides =
            Overrides { batches: vec![5], shapes: vec![cube(9)], ..Overrides::default() };
        assert_eq!(implied(overrides), ["5 of 9x9x9 NN", "5 of 9x9x9 NN f16"]);
    }

    #[test]
    fn the_larger_cubes_and_the_wider_tall_product_are_timed_at_split() {
        let at_split = |suite: Suite, overrides| {
            let mut jobs = suite.jobs_with(&overrides).unwrap();
            jobs.retain(|job| job.kernels.iter().any(|one| one.precision() == Precision::Split));
            problems(&jobs)
        };
        assert_eq!(
            at_split(Suite::Batched, Overrides::default()),
            [256, 384, 512].map(|side| format!("1000 of {} NN", cube(side)))
        );
        assert_eq!(at_split(Suite::Tall, Overrides::default()), ["512x512x1000000 TN"]);
        let named = Overrides { shapes: vec![cube(9)], ..Overrides::default() };
        assert!(at_split(Suite::Tall, named).is_empty());
    }

    #[test]
    fn a_rung_gets_the_problems_of_its_types() {
        let mut overrides =
            Overrides { kernels: vec!["mma".parse().unwrap()], ..Overrides::default() };
        let jobs = Suite::Tall.jobs_with(&overrides).unwrap();
        assert_eq!(problems(&jobs), ["50x50x2100000 TN bf16", "50x50x2100000 NT bf16"]);
        overrides.dtypes = vec![F64];
        let refusal = Suite::Tall.jobs_with(&overrides).unwrap_err().to_string();
        assert_eq!(refusal, "mma takes f16 or bf16, not f64");
    }
}
