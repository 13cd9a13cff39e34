//! The suite that times GEMV, SYMV and HEMV.

use super::{Changes, Job, Suite, or};
use crate::lab::case::{Case, Level2, Placement, Routine, Shape};
use crate::lab::kernel::Kernel;
use crate::lab::types::{Dtype, Types};
use crate::lab::{Failure, Result};
use crate::{Op, Triangle};

const SIDES: [usize; 4] = [4096, 8191, 16384, 32768];

/// This size is also timed as the block at (1, 1) of a matrix with aligned columns, so that none of
/// its own is.
const SUBMATRIX_SIDE: usize = 16384;
const SUBMATRIX: Placement = Placement { padding: 32, offset: SUBMATRIX_SIDE + 32 + 1 };

/// Both forms of GEMV, and of SYMV or for a complex type HEMV.
fn usual_routines(dtype: Dtype) -> [Routine; 4] {
    let of = if dtype.is_complex() { Routine::Hemv } else { Routine::Symv };
    [
        Routine::Gemv(Op::Plain),
        Routine::Gemv(Op::Transposed),
        of(Triangle::Upper),
        of(Triangle::Lower),
    ]
}

/// Whatever is named replaces the suite's own. A kernel gets the problems that it can do.
pub fn jobs(changes: &Changes) -> Result<Vec<Job>> {
    let Changes { shapes, layouts, batches, dtypes, out_dtype, data, precision, .. } = changes;
    if layouts.len() + batches.len() + data.len() > 0
        || precision.is_some_and(|own| own != Default::default())
    {
        let why = "the suite `level2` takes --op in place of --layout, and no --batch, --data or --precision";
        return Err(Failure::Input(why.into()));
    }
    let squares = SIDES.map(|side| Shape::new(side, side, 1));
    let mut matrices: Vec<_> =
        or(shapes, &squares).iter().map(|&own| (own, Placement::default())).collect();
    if shapes.is_empty() && changes.devices.is_none() {
        matrices.push((Shape::new(SUBMATRIX_SIDE, SUBMATRIX_SIDE, 1), SUBMATRIX));
    }

    let (mut jobs, mut refusal) = (Vec::new(), None);
    for (sides, placement) in matrices {
        for &dtype in or(dtypes, Suite::Level2.dtypes()) {
            let types = Types::new(dtype, *out_dtype).map_err(Failure::Input)?;
            for &routine in or(&changes.routines, &usual_routines(dtype)) {
                let case = Case::of_routine(routine, sides, types, 0).map_err(Failure::Input);
                match case.and_then(|case| job(case, placement, changes)) {
                    Ok(job) => jobs.push(job),
                    Err(why) => refusal = refusal.or(Some(why)),
                }
            }
        }
    }
    refusal.filter(|_| jobs.is_empty()).map_or(Ok(jobs), Err)
}

fn job(plain: Case, placement: Placement, changes: &Changes) -> Result<Job> {
    let level2 = plain.level2.map(|own| Level2 { devices: changes.devices, ..own });
    let mut job = Job {
        placement,
        ..Job::of(&Case { level2, ..plain }, or(&changes.kernels, &[Kernel::AUTO]))
    };
    let (case, first) = (job.case(0), job.kernels[0]);
    job.kernels.retain(|kernel| kernel.insist_on_case(&case).is_ok());
    if job.kernels.is_empty() {
        first.insist_on_case(&case)?;
    }
    Ok(job)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(changes: Changes) -> Result<Vec<String>> {
        Ok(changes.suite().jobs_with(&changes)?.iter().map(|job| job.case(0).problem()).collect())
    }

    #[test]
    fn a_rung_a_type_or_an_op_finds_the_suite_and_narrows_it() {
        let small = || Changes { shapes: vec![Shape::new(9, 9, 9)], ..Changes::default() };
        let of_rung = Changes {
            kernels: vec!["symv-once".parse().unwrap()],
            dtypes: vec![Dtype::C32],
            ..small()
        };
        assert_eq!(problems(of_rung).unwrap(), ["hemv-u 9x9 c32", "hemv-l 9x9 c32"]);
        assert_eq!(problems(Changes { dtypes: vec![Dtype::C64], ..small() }).unwrap().len(), 4);

        let routines = vec!["gemv-t".parse().unwrap()];
        let (shapes, dtypes) = (vec![Shape::new(5, 7, 1)], vec![Dtype::Bf16]);
        let spread = Changes { routines, shapes, dtypes, devices: "0,0".parse().ok(), ..small() };
        assert_eq!(problems(spread).unwrap(), ["gemv-t 5x7 bf16 on 0:0"]);
    }

    #[test]
    fn what_leaves_no_problem_is_refused_with_its_cause() {
        let symv = || Changes { routines: vec!["symv-l".parse().unwrap()], ..Changes::default() };
        for (changes, cause) in [
            (Changes { shapes: vec![Shape::new(5, 7, 1)], ..symv() }, "takes a square matrix"),
            (Changes { shapes: vec![Shape::new(5, 7, 3)], ..symv() }, "as MxNx1"),
            (Changes { dtypes: vec![Dtype::F16], ..symv() }, "not f16"),
            (
                Changes { kernels: vec!["naive".parse().unwrap()], ..symv() },
                "naive computes only GEMM",
            ),
            (Changes { batches: vec![3], ..symv() }, "no --batch"),
        ] {
            let refusal = problems(changes).unwrap_err().to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
