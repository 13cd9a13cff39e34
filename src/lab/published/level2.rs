//! The generated blocks of the pages on GEMV and SYMV.

use super::published;
use crate::lab::bandwidth::Model;
use crate::lab::results::{Results, Row};
use crate::lab::table::{self, duration, percent, times};

/// The SYMV ladder over n, with the GEMVs that the model is fitted to.
pub const RUNGS: &str = "symv/level2.json";

/// One card, listed several times.
const SPREAD: &str = "devices/level2.json";

/// NVLink between two H100s, in one direction: its nominal rate.
const LINK_BYTES_PER_SECOND: f64 = 450e9;

/// Assumed, for a wait for another card and the start of a copy.
const HOP_SECONDS: f64 = 10e-6;

/// GB/s: a line for each form and type, and a column for each size.
pub fn bandwidths(run: &Results) -> String {
    let size =
        |row: &Row| format!(">{}{}", row.n, if row.offset.is_some() { " at (1, 1)" } else { "" });
    let form = |row: &Row| format!("{}-{} {}", row.op, row.layout.to_lowercase(), row.dtype);
    let of =
        |first: &Row| run.rows.iter().filter(|row| form(row) == form(first)).collect::<Vec<_>>();
    let headings: Vec<_> =
        ["GB/s".into()].into_iter().chain(of(&run.rows[0]).into_iter().map(size)).collect();
    let line = |first: &Row| {
        [form(first)]
            .into_iter()
            .chain(of(first).iter().map(|row| format!("{:.0}", row.gbps())))
            .collect()
    };
    let firsts = run.rows.iter().filter(|row| size(row) == headings[1]);
    table::markdown(&headings.iter().map(|own| &**own).collect::<Vec<_>>(), firsts.map(line))
}

/// Each rung's time, and the share of the model's speed that it reaches.
pub fn model() -> String {
    let run = published(RUNGS);
    let model = Model::fit(run.rows.iter()).unwrap();
    let rows: Vec<_> = run.rows.iter().filter(|row| row.op == "symv").collect();
    let line = |rungs: &[&Row]| {
        let cell = |row: &&Row| {
            let share = percent(model.symv_seconds(row).map(|own| own / row.seconds));
            format!("{} ({share})", duration(row.seconds))
        };
        let cublas =
            [rungs[0].baseline_seconds, rungs[0].atomics_seconds].map(|own| duration(own.unwrap()));
        [rungs[0].n.to_string()].into_iter().chain(rungs.iter().map(cell)).chain(cublas).collect()
    };
    let headings =
        [">n", ">symv-plain", ">symv-once", ">symv-buffered", ">cuBLAS", ">with atomics"];
    format!(
        "{}\n\nIn brackets, the share of the model's speed. A launch is {}, and the rate {:.0} GB/s.",
        table::markdown(&headings, rows.chunk_by(|x, y| x.n == y.n).map(line)),
        duration(model.launch_seconds),
        model.bytes_per_second / 1e9
    )
}

/// What several cards would gain over one, on the problems that one card has run as several.
pub fn scaling() -> String {
    let (whole, spread) = (published("level2.json"), published(SPREAD));
    let launch = Model::fit(published(RUNGS).rows.iter()).unwrap().launch_seconds;
    let line = |row: &Row| {
        let twin = Row { devices: None, ..row.clone() };
        let one = whole.rows.iter().find(|own| own.same_problem(&twin)).unwrap().seconds;
        let vector = row.n as f64 * row.types().input.bytes() as f64;
        let gain = |cards: f64| {
            let sent = 2.0 * (cards - 1.0) * vector / LINK_BYTES_PER_SECOND;
            times(Some(one / (one / cards + 2.0 * (launch + HOP_SECONDS) + sent)))
        };
        let measured = [twin.problem(), duration(one), duration(row.seconds)];
        measured.into_iter().chain([2.0, 4.0, 8.0].map(gain)).collect()
    };
    let listed =
        format!(">measured: one card as {}", spread.rows[0].devices.as_ref().unwrap().len());
    let headings =
        ["problem", ">measured: one card", &listed, ">model: 2 cards", ">model: 4", ">model: 8"];
    table::markdown(&headings, spread.rows.iter().map(line))
}
