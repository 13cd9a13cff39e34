//! The problems and kernels of each suite.

mod job;
mod ladders;
mod level2;
mod models;
mod products;
mod shapes;

use crate::lab::{LabError, Result};
pub use job::{Job, Overrides};
pub use ladders::HEADLINE_SHAPES;
pub use products::FP64_DATA;

use crate::lab::results::Suite;

impl Suite {
    /// Only the sweep depends on `seed`. The suite `pitfalls` has no jobs: it times in its own ways.
    pub fn jobs(self, seed: u64) -> Vec<Job> {
        match self {
            Self::Fp32 => ladders::fp32(),
            Self::Half => ladders::half(),
            Self::Split => ladders::split(),
            Self::Shapes => shapes::mixed(),
            Self::Batched => shapes::batched(),
            Self::Tall => shapes::tall(),
            Self::Sweep => shapes::sweep(seed),
            Self::Models => models::jobs(),
            Self::Level2 => level2::jobs(&Overrides::default()).unwrap_or_default(),
            Self::Fp64 => products::fp64(),
            Self::Complex => products::complex(),
            Self::Syrk => products::syrk(),
            Self::Accuracy => ladders::accuracy(),
            Self::Pitfalls => Vec::new(),
        }
    }

    pub fn jobs_with(self, overrides: &Overrides) -> Result<Vec<Job>> {
        let (name, usual) = (self.name(), self.jobs(overrides.seed));
        match self {
            _ if self.is_fixed() && overrides.are_none() => Ok(usual),
            _ if self.is_fixed() => Err(LabError::Input(format!(
                "the suite `{name}` has its own shapes, layouts, types, data and kernels"
            ))),
            _ if self != Self::Syrk && !overrides.rank_k().is_empty() => Err(LabError::Input(
                format!("SYRK and HERK are for the suite `syrk`, and this is `{name}`"),
            )),
            Self::Level2 => level2::jobs(overrides),
            _ if overrides.are_of_level2() => Err(LabError::Input(format!(
                "--devices, and the ops and kernels of GEMV and SYMV, are for the suite \
                 `level2`, and this is `{name}`"
            ))),
            _ if self.is_shape_suite() => shapes::overridden(self, usual, overrides),
            _ => ladders::overridden(self, usual, overrides),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Precision;
    use crate::lab::case::{Data, Shape};

    /// The suite that runs, and the kernels of each of its jobs on one shape.
    fn picked(
        suite: Option<Suite>,
        precision: Option<Precision>,
        data: &[Data],
    ) -> (Suite, Vec<String>) {
        let (shapes, data) = (vec![Shape::new(8, 8, 8)], data.into());
        let overrides = Overrides { shapes, data, precision, ..Overrides::default() };
        let suite = suite.unwrap_or_else(|| overrides.suite());
        let jobs = suite.jobs_with(&overrides).unwrap();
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
