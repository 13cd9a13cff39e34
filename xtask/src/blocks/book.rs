//! Blocks for the book's chapters.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use gemm_ladder::lab::device::Kernel;
use gemm_ladder::lab::profile::measures::{self, Measure, count};
use gemm_ladder::lab::results::{BASELINE, BASELINE_TF32, Results, Row, Suite};
use gemm_ladder::lab::sources::{self, chapter};
use gemm_ladder::lab::table::{self, Table, duration, scientific, times};

use super::suites::{run_of, suite_of};
use crate::checkout::{published, read};

fn profile_of(suite: Suite) -> Result<Results> {
    published(&format!("{}.json", suite.profile_name()))
}

/// Of the suite that starts with this rung.
pub fn contents(first: &str) -> Result<String> {
    let suite = suite_of(first.parse::<Kernel>()?.name());
    let is_in_suite = |name| suite.rungs().iter().any(|rung| rung.name() == name);
    let ladder = Kernel::ladder(suite.usual_dtype()).into_iter().filter_map(Kernel::rung).zip(1..);
    Ok(Table::of(ladder.filter(|(rung, _)| is_in_suite(rung.name())))
        .number("rung", |(_, number)| number)
        .text("chapter", |(rung, _)| format!("[{}]({})", rung.name(), chapter(rung)))
        .text("its one idea", |(rung, _)| rung.idea())
        .to_string())
}

pub fn roofline() -> Result<String> {
    let profile = profile_of(Suite::Fp32)?;
    let first = &profile.rows[0];
    let (flops, bytes) = (first.flops(), first.least_bytes());
    let (tflops, gbps) =
        profile.peak_tflops.zip(profile.peak_gbps).context("the profile has no peaks")?;
    let lines = [
        ["work", "2 m n k", &format!("{}FLOP", count(flops))],
        ["least bytes", "4 (m k + k n + m n)", &format!("{}B", count(bytes))],
        ["peak of arithmetic", "2 x FP32 lanes x clock", &format!("{tflops:.1} TFLOP/s")],
        ["peak of memory", "2 x bus width x clock", &format!("{:.2} TB/s", gbps / 1e3)],
        ["**least time for the arithmetic**", "work / its peak", &duration(flops / tflops / 1e12)],
        ["**least time for the memory**", "least bytes / its peak", &duration(bytes / gbps / 1e9)],
        ["intensity", "work / least bytes", &format!("{:.0} FLOP/B", flops / bytes)],
        ["ridge", "one peak over the other", &format!("{:.0} FLOP/B", tflops * 1e3 / gbps)],
    ]
    .map(|line| Vec::from(line.map(str::to_owned)));
    Ok(table::markdown(&["quantity", "from", &format!(">{}", first.shape())], lines))
}

/// From the one line of a kernel's file that holds `first` to the next that holds `last`, and on
/// until the braces have closed.
pub fn excerpt(file: &str, first: &str, last: &str) -> Result<String> {
    let text = read(Path::new("kernels").join(file))?;
    let found = text.matches(first).count();
    ensure!(found == 1, "`{first}` must stand once in {file}, and stands {found} times");
    let lines = sources::lines_between(&text, first, last);
    Ok(sources::excerpt(&text[lines.context(format!("no `{last}` follows in {file}"))?]))
}

/// A label is a measure's, without what it has in brackets.
fn labelled<'a>(all: &'a [Measure], labels: &[&str]) -> Result<Vec<&'a Measure>> {
    let find = |label| all.iter().find(|measure| measure.label.split(" (").next() == Some(label));
    labels.iter().map(|&label| find(label).context(format!("no counter is `{label}`"))).collect()
}

/// A column for each kernel.
pub fn counters(kernels: &[&str], labels: &[&str]) -> Result<String> {
    let profile = profile_of(suite_of(kernels.first().context("it names no kernel")?))?;
    let row =
        |&name| profile.find(name, &profile.rows[0]).context(format!("{name} has no profile"));
    let rows = kernels.iter().map(row).collect::<Result<Vec<_>>>()?;
    Ok(measures::table(&rows, labelled(&measures::measures(&rows, usize::MAX), labels)?))
}

/// A line for each kernel of f32 at precision `ieee`.
pub fn all_counters(labels: &[&str]) -> Result<String> {
    let profile = profile_of(Suite::Fp32)?;
    let rows: Vec<_> = profile.all().filter(|row| row.is_ieee()).collect();
    let all = measures::measures(&rows, usize::MAX);
    let mut table = Table::of(0..rows.len()).text("kernel", |index| &rows[index].kernel);
    for (label, measure) in labels.iter().zip(labelled(&all, labels)?) {
        table = table.number(label, |index| measure.shown(index));
    }
    Ok(table.to_string())
}

/// On the product that the counters are of. A profile's short bursts are too rough for the
/// tensor-core rungs, so theirs comes from the suite's run.
pub fn gain(rung: &str) -> Result<String> {
    let suite = suite_of(rung);
    if suite == Suite::Fp64 {
        return gain_in_f64(rung);
    }
    let (run, profile) = (run_of(suite)?, profile_of(suite)?);
    let timed = if suite == Suite::Fp32 { &profile } else { &run };
    let row_of = |name| timed.find(name, &profile.rows[0]).context(format!("{name} has no row"));
    let row = row_of(rung)?;
    let speed = format!("**{:.1} TFLOP/s**", row.tflops());
    if suite == Suite::Split {
        let beside = |name, tf32| -> Result<_> {
            let Row { seconds, error, .. } = row_of(name)?;
            let (ratio, error) = (times(Some(seconds / row.seconds)), scientific(*error));
            Ok(format!("{ratio} cuBLAS with TF32 {tf32}, whose error is {error}"))
        };
        let mut comparisons = beside(BASELINE, "off")?;
        if row.precision == "tf32" {
            comparisons += &format!("; and {}", beside(BASELINE_TF32, "on")?);
        }
        return Ok(format!("{speed}, with an error of {}: {comparisons}.", scientific(row.error)));
    }
    let over = |below: &Row| {
        let gain = below.seconds / row.seconds;
        let is_noise = gain - 1.0 < row.spread.max(below.spread);
        let caveat = if is_noise { " (which is within the spread)" } else { "" };
        format!("{} the speed of `{}`{caveat}, ", times(Some(gain)), below.kernel)
    };
    Ok(format!(
        "{speed}: {}{} cuBLAS's speed, and {:.1}% of the peak.",
        table::rung_below(timed, row).map(over).unwrap_or_default(),
        times(row.ratio()),
        100.0 * row.tflops() / timed.peak_tflops.context("the run has no peak")?
    ))
}

/// On the suite's first product.
fn gain_in_f64(rung: &str) -> Result<String> {
    let run = run_of(Suite::Fp64)?;
    let row = run.find(rung, &run.rows[0]).context(format!("{rung} has no row"))?;
    let (tflops, ratio) = (row.tflops(), times(row.ratio()));
    Ok(format!("**{tflops:.1} TFLOP/s** on {}: {ratio} cuBLAS's speed.", row.shape()))
}

/// A kernel is given with its precision, as in `cublas,tf32`.
pub fn pitfalls(kernels: &[&str], conditions: &[&str]) -> Result<String> {
    let (results, mut rows) = (published("pitfalls.json")?, Vec::new());
    for (&kernel, &how) in
        kernels.iter().flat_map(|kernel| conditions.iter().map(move |how| (kernel, how)))
    {
        let is_it = |row: &&Row| {
            format!("{},{}", row.kernel, row.precision) == kernel
                && row.condition.as_deref() == Some(how)
        };
        rows.push(results.all().find(is_it).context(format!("{kernel} was not timed `{how}`"))?);
    }
    Ok(table::conditions(rows))
}
