//! The plots in the docs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use gemm_ladder::lab::plot::{self, PlotData};
use gemm_ladder::lab::results::{Results, Row};

use crate::checkout::published;

/// Each file and its text.
pub fn all() -> Result<Vec<(PathBuf, String)>> {
    let data = |runs: &[&Results]| PlotData::new(runs).context("a plot has no rows");
    let (mut fp32, mut profile) = (published("fp32.json")?, published("profile.json")?);
    profile.rows.retain(Row::is_ieee);
    profile.baselines.retain(Row::is_ieee);
    let ladder =
        data(&[&fp32, &profile, &published("sizes/fp32.json")?, &published("awkward/fp32.json")?])?;
    fp32.rows.retain(|row| row.kernel == "stream-k");
    let split = data(&[&published("split.json")?, &fp32])?;
    let (half, symv) =
        (data(&[&published("half.json")?])?, data(&[&published("symv/level2.json")?])?);
    Ok(vec![
        ("docs/ladder.svg".into(), plot::ladder(&ladder)?),
        ("docs/sizes.svg".into(), plot::sizes(&ladder)?),
        ("docs/book/roofline.svg".into(), plot::roofline(&ladder)?),
        ("docs/ladder-split.svg".into(), plot::ladder(&split)?),
        ("docs/ladder-half.svg".into(), plot::ladder(&half)?),
        ("docs/book/symv.svg".into(), plot::bandwidth(&symv)?),
    ])
}
