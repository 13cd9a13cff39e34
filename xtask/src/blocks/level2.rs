//! Blocks on GEMV and SYMV.

use anyhow::{Context, Result};
use gemm_ladder::lab::plot::BandwidthModel;
use gemm_ladder::lab::results::{Results, Row};
use gemm_ladder::lab::table::{self, Table, duration, grouped, or_dash, percent};

use crate::checkout::published;

/// GB/s: a line for each form and type, and a column for each size.
pub fn bandwidths(run: &Results) -> String {
    let size =
        |row: &Row| format!("{}{}", row.n, if row.offset.is_some() { " at (1, 1)" } else { "" });
    let form = |row: &&Row| format!("{} {}", row.routine(), row.dtype);
    let forms = grouped(&run.rows, form);
    let mut table = Table::of(&forms).text("GB/s", |rows| form(&rows[0]));
    for heading in forms[0].iter().map(|row| size(row)) {
        table = table.number(&heading, |rows| {
            let row = rows.iter().find(|row| size(row) == heading);
            or_dash(row.map(|row| format!("{:.0}", row.gbps())))
        });
    }
    table.to_string()
}

/// Each rung of SYMV's time, and the share of the model's speed that it reaches.
pub fn model() -> Result<String> {
    let run = published("symv/level2.json")?;
    let model = BandwidthModel::fit(run.rows.iter()).context("the run lacks the model's GEMVs")?;
    let line = |rungs: Vec<&Row>| {
        let cell = |row: &&Row| {
            let share = percent(model.symv_seconds(row).map(|seconds| seconds / row.seconds));
            format!("{} ({share})", duration(row.seconds))
        };
        let Row { n, baseline_seconds, atomics_seconds, .. } = rungs[0];
        let (plain, atomics) =
            baseline_seconds.zip(*atomics_seconds).context("cuBLAS was not timed")?;
        let cublas = [plain, atomics].map(duration);
        Ok([n.to_string()].into_iter().chain(rungs.iter().map(cell)).chain(cublas).collect())
    };
    let sizes = grouped(run.rows.iter().filter(|row| row.op == "symv"), |row| row.n);
    let headings =
        [">n", ">symv-plain", ">symv-once", ">symv-buffered", ">cuBLAS", ">with atomics"];
    Ok(format!(
        "{}\n\nIn brackets, the share of the model's speed. A launch is {}, and the rate {:.0} GB/s.",
        table::markdown(&headings, sizes.into_iter().map(line).collect::<Result<Vec<_>>>()?),
        duration(model.launch_seconds),
        model.bytes_per_second / 1e9
    ))
}

/// What it costs to spread a matrix over one card that is listed several times.
pub fn spread() -> Result<String> {
    let (whole, spread) = (published("level2.json")?, published("devices/level2.json")?);
    let beside = |row: &Row| {
        let problem = Row { devices: None, ..row.clone() };
        let one = whole.find(&row.kernel, &problem).context("level2.json lacks a problem")?;
        Ok(vec![problem.problem(), duration(one.seconds), duration(row.seconds)])
    };
    let count = spread.rows[0].devices.as_ref().context("the run names no devices")?.len();
    let lines = spread.rows.iter().map(beside).collect::<Result<Vec<_>>>()?;
    Ok(table::markdown(&["problem", ">one card", &format!(">one card as {count}")], lines))
}
