//! Brings the pages and the plots up to date, or finds those that are not.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gemm_ladder::lab::destination::Destination;
use gemm_ladder::lab::output;
use gemm_ladder::lab::plot::{self, PlotData};
use gemm_ladder::lab::profile::machine_code::NVCC_VERSION;
use gemm_ladder::lab::results::{Results, Row};
use regex::Regex;

use crate::checkout::{pages, path, published, read};
use crate::{blocks, figures};

pub fn write() -> Result<()> {
    for (file, text) in stale()? {
        Destination::new(&path(&file))?.write(|to| to.write_all(text.as_bytes()))?;
        output::print(format!("wrote {}", file.display()))?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let names: Vec<_> = stale()?.iter().map(|(file, _)| file.display().to_string()).collect();
    ensure!(
        names.is_empty(),
        "run `cargo xtask docs`, since these are stale: {}",
        names.join(", ")
    );
    Ok(())
}

/// Each with the text that it should have.
fn stale() -> Result<Vec<(PathBuf, String)>> {
    let mut all = [plots()?, figures::all()?].concat();
    for page in pages()? {
        let fresh = refreshed(&read(&page)?).with_context(|| page.display().to_string())?;
        all.push((page, fresh));
    }
    all.retain(|(file, wanted)| !read(file).is_ok_and(|text| text == *wanted));
    Ok(all)
}

/// A block stands between a comment that says what is wanted and `<!-- end -->`.
pub(crate) fn refreshed(page: &str) -> Result<String> {
    let block = Regex::new(r"(?s)<!-- ([^\n]+) -->\n.*?<!-- end -->")?;
    ensure!(
        2 * block.find_iter(page).count() == page.matches("<!--").count(),
        "a block has no end"
    );
    let mut between = block.split(page);
    let mut fresh = between.next().unwrap_or_default().to_owned();
    for (found, after) in block.captures_iter(page).zip(between) {
        let request = &found[1];
        // Another nvcc makes other machine code than the one that the book argues from.
        if request.starts_with("sass ") && published("profile.json")?.nvcc != NVCC_VERSION {
            fresh += &format!("{}{after}", &found[0]);
            continue;
        }
        let text = blocks::generate(request).with_context(|| format!("<!-- {request} -->"))?;
        fresh += &format!("<!-- {request} -->\n{text}\n<!-- end -->{after}");
    }
    Ok(fresh)
}

/// Each plot's file and its text.
fn plots() -> Result<Vec<(PathBuf, String)>> {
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
        ("docs/losses.svg".into(), blocks::programs::loss_curves()?),
        ("docs/book/symv.svg".into(), plot::bandwidth(&symv)?),
    ])
}
