//! The suites of f64 at precision `split`, of complex GEMM, and of SYRK and HERK.

use super::job::Job;
use crate::Precision;
use crate::lab::bench::budget::TimingBudget;
use crate::lab::case::Dtype::{self, C32, C64, F32, F64};
use crate::lab::case::{Data, Layout, RankK, Shape, TypePair};
use crate::lab::device::Kernel;
use crate::lab::results::Suite;

const AT_IEEE: Kernel = Kernel::AUTO;
const AT_SPLIT: Kernel = Kernel::Auto(Precision::Split);

/// The suite `fp64` has each on its first shape, for their errors.
pub const FP64_DATA: [Data; 6] =
    [Data::Uniform, Data::Normal, Data::LogNormal, Data::Triangular, Data::Graded, Data::Opposed];

fn cube(side: usize, layout: Layout, dtype: Dtype, kernels: &[Kernel]) -> Job {
    Job::new(Shape::new(side, side, side), layout, TypePair::same(dtype), kernels)
}

/// Each cube on uniform data, and on data that trips the guard. Then the other kinds.
pub fn fp64() -> Vec<Job> {
    let on =
        |data, side, layout| cube(side, layout, F64, &[AT_SPLIT]).with(|case| case.data = data);
    let mut jobs = Vec::new();
    for layout in [Layout::NN, Layout::NT] {
        jobs.extend([4096, 8192].map(|side| cube(side, layout, F64, &[AT_IEEE, AT_SPLIT])));
        jobs.push(on(Data::Uniform, 16384, layout));
        jobs.extend([4096, 8192, 16384].map(|side| on(Data::Opposed, side, layout)));
    }
    jobs.sort_by_key(|job| (job.case.data.is_hard(), job.case.shape.m));
    jobs[0].kernels.extend(Suite::Fp64.rungs());

    // As in the suite `accuracy`, their speeds are rough.
    let budget = Some(TimingBudget::ShortBursts);
    let others = FP64_DATA.into_iter().filter(|&data| data.is_hard() && data != Data::Opposed);
    jobs.extend(others.map(|data| Job { budget, ..on(data, 4096, Layout::NN) }));
    jobs
}

pub fn complex() -> Vec<Job> {
    let of = |dtype| {
        [Layout::NN, Layout::NT].map(|layout| cube(4096, layout, dtype, &[AT_IEEE, AT_SPLIT]))
    };
    [C32, C64].map(of).concat()
}

/// SYRK as `A * Aᵀ` and as `Aᵀ * A`, and then HERK.
pub fn syrk() -> Vec<Job> {
    let (square, long) = (Shape::new(8192, 8192, 8192), Shape::new(2048, 2048, 100_000));
    let mut jobs = Vec::new();
    for (shape, dtype, kernels) in [
        (square, F32, &[AT_IEEE, AT_SPLIT][..]),
        (square, F64, &[AT_SPLIT]),
        (long, F32, &[AT_SPLIT]),
    ] {
        let job = |layout| Job::new(shape, layout, TypePair::same(dtype), kernels);
        jobs.extend([Layout::NT, Layout::TN].map(job));
    }
    jobs.extend([C32, C64].map(|dtype| cube(4096, Layout::NT, dtype, &[AT_SPLIT])));
    for Job { case, .. } in &mut jobs {
        case.rank_k = Some(if case.types.input.is_complex() { RankK::HERK } else { RankK::SYRK });
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::Result;
    use crate::lab::bench::suite::Overrides;

    fn jobs(overrides: Overrides) -> Result<(Suite, Vec<String>)> {
        let overrides = Overrides { shapes: vec![Shape::new(9, 9, 7)], ..overrides };
        let (suite, name) = (overrides.suite(), |job: &Job| job.case.problem());
        Ok((suite, suite.jobs_with(&overrides)?.iter().map(name).collect()))
    }

    fn of(ops: &[&str], dtypes: &[Dtype]) -> Overrides {
        let ops = ops.iter().map(|op| op.parse().unwrap()).collect();
        Overrides { ops, dtypes: dtypes.into(), ..Overrides::default() }
    }

    #[test]
    fn a_type_an_op_or_a_precision_finds_its_suite() {
        let at_split = Overrides { precision: Some(Precision::Split), ..of(&[], &[F64]) };
        for (overrides, suite, problems) in [
            (at_split, Suite::Fp64, &["9x9x7 NN f64"][..]),
            (of(&[], &[C64]), Suite::Complex, &["9x9x7 NN c64"]),
            (of(&["syrk-u"], &[]), Suite::Syrk, &["syrk-u 9x9x7 NT", "syrk-u 9x9x7 NT f64"]),
            (of(&["herk-l"], &[C32]), Suite::Syrk, &["herk-l 9x9x7 NT c32"]),
            (of(&["syrk-m"], &[Dtype::Bf16]), Suite::Syrk, &["syrk-m 9x9x7 NT bf16"]),
        ] {
            let (found, names) = jobs(overrides).unwrap();
            assert!(found == suite && names == problems, "{found:?}: {names:?}");
        }
    }

    #[test]
    fn what_a_rank_k_product_cannot_be_is_refused() {
        let in_nn = Overrides { layouts: vec![Layout::NN], ..of(&["syrk-l"], &[]) };
        assert!(jobs(in_nn).unwrap_err().to_string().contains("in layout NT"));
        let mixed = jobs(of(&["syrk-l", "gemv-n"], &[])).unwrap_err().to_string();
        assert!(mixed.contains("for the suite `syrk`"), "{mixed}");
    }

    #[test]
    fn a_complex_term_counts_eight_operations_and_a_triangle_half() {
        let flops = |jobs: Vec<Job>, index: usize| jobs[index].case.flops() / 4096f64.powi(3);
        assert_eq!([flops(complex(), 0), flops(syrk(), 0), flops(syrk(), 7)], [8.0, 8.0, 4.0]);
    }
}
