//! The suite that times GEMV, SYMV and HEMV.

use super::job::{Job, Overrides, or};
use crate::lab::case::{Case, Dtype, Level2, Placement, Routine, Shape, TypePair};
use crate::lab::device::Kernel;
use crate::lab::results::Suite;
use crate::lab::{LabError, Result};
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
pub fn jobs(overrides: &Overrides) -> Result<Vec<Job>> {
    let Overrides { shapes, layouts, batches, dtypes, out_dtype, data, precision, .. } = overrides;
    if layouts.len() + batches.len() + data.len() > 0
        || overrides.fuses()
        || precision.is_some_and(|precision| precision != Default::default())
    {
        let why = "the suite `level2` takes --op in place of --layout, and no --batch, --data, --epilogue or --precision";
        return Err(LabError::Input(why.into()));
    }
    let squares = SIDES.map(|side| Shape::new(side, side, 1));
    let mut matrices: Vec<_> =
        or(shapes, &squares).iter().map(|&shape| (shape, Placement::default())).collect();
    if shapes.is_empty() && overrides.devices.is_none() {
        matrices.push((Shape::new(SUBMATRIX_SIDE, SUBMATRIX_SIDE, 1), SUBMATRIX));
    }

    let (mut jobs, mut refusal) = (Vec::new(), None);
    for (sides, placement) in matrices {
        for &dtype in or(dtypes, Suite::Level2.dtypes()) {
            let types = TypePair::new(dtype, *out_dtype).map_err(LabError::Input)?;
            for &routine in or(&overrides.routines(), &usual_routines(dtype)) {
                let case = Case::of_routine(routine, sides, types, 0).map_err(LabError::Input);
                match case.and_then(|case| job(case, placement, overrides)) {
                    Ok(job) => jobs.push(job),
                    Err(why) => refusal = refusal.or(Some(why)),
                }
            }
        }
    }
    refusal.filter(|_| jobs.is_empty()).map_or(Ok(jobs), Err)
}

fn job(mut case: Case, placement: Placement, overrides: &Overrides) -> Result<Job> {
    case.level2 = case.level2.map(|level2| Level2 { devices: overrides.devices, ..level2 });
    case.placements[0] = placement;
    Job::of(&case, or(&overrides.kernels, &[Kernel::AUTO])).narrowed()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(overrides: Overrides) -> Result<Vec<String>> {
        Ok(overrides.suite().jobs_with(&overrides)?.iter().map(|job| job.case.problem()).collect())
    }

    #[test]
    fn a_rung_a_type_or_an_op_finds_the_suite_and_narrows_it() {
        let small = || Overrides { shapes: vec![Shape::new(9, 9, 9)], ..Overrides::default() };
        let of_rung = Overrides {
            kernels: vec!["symv-once".parse().unwrap()],
            dtypes: vec![Dtype::C32],
            ..small()
        };
        assert_eq!(problems(of_rung).unwrap(), ["hemv-u 9x9 c32", "hemv-l 9x9 c32"]);
        let in_c64 = Overrides { dtypes: vec![Dtype::C64], ..small() };
        assert_eq!(Suite::Level2.jobs_with(&in_c64).unwrap().len(), 4);

        let ops = vec!["gemv-t".parse().unwrap()];
        let (shapes, dtypes) = (vec![Shape::new(5, 7, 1)], vec![Dtype::Bf16]);
        let spread = Overrides { ops, shapes, dtypes, devices: "0,0".parse().ok(), ..small() };
        assert_eq!(problems(spread).unwrap(), ["gemv-t 5x7 bf16 on 0:0"]);
    }

    #[test]
    fn what_leaves_no_problem_is_refused_with_its_cause() {
        let symv = || Overrides { ops: vec!["symv-l".parse().unwrap()], ..Overrides::default() };
        for (overrides, cause) in [
            (Overrides { shapes: vec![Shape::new(5, 7, 1)], ..symv() }, "takes a square matrix"),
            (Overrides { shapes: vec![Shape::new(5, 7, 3)], ..symv() }, "as MxNx1"),
            (Overrides { dtypes: vec![Dtype::F16], ..symv() }, "not f16"),
            (
                Overrides { kernels: vec!["naive".parse().unwrap()], ..symv() },
                "naive computes only GEMM",
            ),
            (Overrides { batches: vec![3], ..symv() }, "no --batch"),
        ] {
            let refusal = problems(overrides).unwrap_err().to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
