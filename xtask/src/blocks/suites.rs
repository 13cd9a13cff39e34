//! Blocks that sum up whole suites.

use anyhow::{Context, Result, ensure};
use gemm_ladder::lab::bench::suite::HEADLINE_SHAPES;
use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::results::{BASELINE, Results, Row, Suite};
use gemm_ladder::lab::table::{self, Ratios, Table, or_dash, scientific, speed_and_ratio, times};

use crate::checkout::published;

/// The ladder that a kernel is on. cuBLAS is on the first.
pub fn suite_of(kernel: &str) -> Suite {
    Suite::implied(None, kernel.parse().ok().as_slice())
}

pub fn run_of(suite: Suite) -> Result<Results> {
    published(&format!("{}.json", suite.name()))
}

/// There is at least one.
pub fn named_runs<'a>(files: &[&'a str]) -> Result<Vec<(&'a str, Results)>> {
    ensure!(!files.is_empty(), "it names no file");
    files.iter().map(|file| Ok((file.trim_end_matches(".json"), published(file)?))).collect()
}

/// A line for each suite and type, with the geometric mean and the least of its ratios.
pub fn summary(runs: &[(&str, Results)]) -> String {
    let all: Vec<_> = runs.iter().map(|(name, run)| (name, Ratios::by_type(run))).collect();
    let lines = all.iter().flat_map(|(name, all)| all.iter().map(move |ratios| (name, ratios)));
    table::shapes::summary_columns(Table::of(lines).text("suite", |(name, _)| format!("`{name}`")))
}

/// Every problem of these suites on which cuBLAS is faster, the worst first.
pub fn losses(runs: &[(&str, Results)]) -> String {
    let all = || runs.iter().flat_map(|(_, run)| &run.rows);
    let mut lost: Vec<_> =
        all().filter_map(|row| Some((row, row.ratio().filter(|&ratio| ratio < 1.0)?))).collect();
    lost.sort_by(|x, y| x.1.total_cmp(&y.1));
    let count = format!("cuBLAS is faster on {} of {} problems.", lost.len(), all().count());
    match lost.is_empty() {
        true => count,
        false => format!(
            "{count}\n\n{}",
            table::shapes::lines(&runs[0].1, lost.iter().map(|loss| loss.0))
        ),
    }
}

/// The summary of a run of the suite `models`, with what it was measured on.
pub fn layers(run: &Results) -> Result<String> {
    ensure!(run.suite() == Suite::Models, "it is not of the suite `models`");
    Ok(format!("{}\n\n{}", table::caption(run), table::models::summary(run)))
}

/// A rung on every problem of its suite: a line for each shape, and a column for each form.
pub fn top(rung: &str) -> Result<String> {
    let run = run_of(suite_of(rung))?;
    let all = run.rows.iter().filter(|row| row.kernel == rung);
    let (mut rows, widened): (Vec<_>, Vec<_>) = all.partition(|row| row.out_dtype.is_none());
    rows.sort_by(|x, y| x.shape().flops().total_cmp(&y.shape().flops()));
    let shapes: Vec<_> = rows.chunk_by(|x, y| x.shape() == y.shape()).collect();

    let mut table = Table::of(&shapes).text("shape", |rows| rows[0].shape());
    for form in *shapes.first().context("that rung has no rows")? {
        table = table.number(format!("{} {}", form.dtype, form.layout), |rows| {
            or_dash(
                rows.iter().find(|row| row.same_form(form)).and_then(|row| speed_and_ratio(row)),
            )
        });
    }
    let ratios = Ratios(rows.iter().filter_map(|&row| Some((row, row.ratio()?))).collect());
    let other = |row: &&Row| format!(" {}: {}.", row.problem(), or_dash(speed_and_ratio(row)));
    Ok(format!(
        "{table}\n\nTFLOP/s of `{rung}` and ratio to cuBLAS; the geometric mean is {}.{}",
        times(Some(ratios.geometric_mean())),
        widened.iter().map(other).collect::<String>()
    ))
}

/// The top rung at each of two precisions, from the least to the most over the headline shapes.
pub fn lead() -> Result<String> {
    let line = |what: &str, file, rung: &str| -> Result<_> {
        let run = published(file)?;
        let is_headline = |row: &&Row| {
            row.layout == "NN" && row.data.is_none() && HEADLINE_SHAPES.contains(&row.shape())
        };
        let span =
            |kernel: &str, value: fn(&Row) -> Option<f64>, show: fn(f64) -> String| -> Result<_> {
                let rows = run.all().filter(|row| row.kernel == kernel).filter(is_headline);
                let end = |pick: fn(f64, f64) -> f64| {
                    rows.clone().filter_map(value).reduce(pick).map(show)
                };
                let (least, most) =
                    end(f64::min).zip(end(f64::max)).context(format!("{file} lacks {kernel}"))?;
                Ok(if least == most { least } else { format!("{least} to {most}") })
            };
        Ok(vec![
            what.into(),
            format!("`{rung}`"),
            span(rung, |row| Some(row.tflops()), |tflops| format!("{tflops:.0}"))?,
            format!("**{}**", span(rung, Row::ratio, |ratio| format!("{ratio:.2}x"))?),
            span(rung, |row| Some(row.error), scientific)?,
            span(BASELINE, |row| Some(row.error), scientific)?,
        ])
    };
    let lines = [
        line("plain FP32", "fp32.json", "stream-k")?,
        line("FP32-accurate, on tensor cores", "split.json", "split-fp16")?,
    ];
    let headings =
        ["f32 on an H100", "rung", ">TFLOP/s", ">vs cuBLAS SGEMM", ">error", ">cuBLAS's error"];
    Ok(table::markdown(&headings, lines))
}

/// A line for each problem of the suite, and a column for each kernel's worst element.
pub fn accuracy() -> Result<String> {
    let run = published("accuracy/accuracy.json")?;
    let usual = run.rows[0].shape();
    let line = |cublas: &Row| {
        let row =
            |name| run.find(name, cublas).context(format!("{} lacks {name}", cublas.problem()));
        let data: Data =
            cublas.data.as_deref().unwrap_or("uniform").parse().map_err(anyhow::Error::msg)?;
        let what = if cublas.shape() == usual {
            data.description().into()
        } else {
            format!("on {}", cublas.shape())
        };
        let mut cells = vec![format!("`{data}`"), what];
        for name in [BASELINE, "auto", "split-tf32", "split-fp16"] {
            cells.push(or_dash(row(name)?.worst_ratio.map(scientific)));
        }
        let top = row("split-fp16")?;
        let (path, ratio) = top.route().zip(top.ratio()).context("split-fp16 has no path")?;
        Ok([cells, vec![path, format!("{ratio:.1}x")]].concat())
    };
    let headings =
        ["data", "is", ">cuBLAS", ">ieee", ">split-tf32", ">split-fp16", "path", ">vs cuBLAS"];
    let table =
        table::markdown(&headings, run.baselines.iter().map(line).collect::<Result<Vec<_>>>()?);
    Ok(format!("{table}\n\n{usual} NN unless stated; {}", table::caption(&run)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_models_are_summed_up_by_kind_of_product_and_by_epilogue() {
        let mut run = published("tall.json").unwrap();
        assert!(layers(&run).is_err());
        // The small layers run at `ieee`, and an epilogue takes 2% or 10% longer.
        let row = |job: &gemm_ladder::lab::bench::suite::Job| {
            let (case, is_small) = (&job.case, job.case.flops() < 4e9);
            let (seconds, ratio) = match case.epilogue.name() {
                Some("bias") => (1.02, 1.25),
                Some(_) => (1.1, 0.9),
                None if case.batch > 1 => (1.0, 1.5),
                None => (1.0, if is_small { 1.0 } else { 2.0 }),
            };
            let precision = if is_small { Default::default() } else { job.kernels[0].precision() };
            Row {
                precision: precision.to_string(),
                baseline_seconds: Some(ratio * seconds),
                ..Row::new("auto", case, seconds, 0.0)
            }
        };
        (run.suite, run.rows) =
            (Some("models".into()), Suite::Models.jobs(0).iter().map(row).collect());
        let block = layers(&run).unwrap();
        for dtype in ["f32 at split", "bf16"] {
            for line in [
                "layers | 24 | 1.834x | 1.000x | 512x768x768 NT",
                "of 4 GFLOP or more | 21 | 2.000x | 2.000x |",
                "smaller | 3 | 1.000x |",
                "attention | 4 | 1.500x |",
                "with a bias | 8 | 1.250x |",
                "with a bias and GELU | 8 | 0.900x |",
                "with a bias | 8 | 2.0% | 2.0% |",
                "with a bias and GELU | 8 | 10.0% | 10.0% |",
            ] {
                let line = format!("| {dtype} | {line}").replace(' ', "");
                assert!(block.replace(' ', "").contains(&line), "{line}\n{block}");
            }
        }
    }

    #[test]
    fn a_suite_is_summed_up_by_type_and_its_losses_are_listed_worst_first() {
        let mut run = published("half.json").unwrap();
        let row = |(case, ratio): (&str, f64)| Row {
            baseline_seconds: Some(ratio * 1e-3),
            ..Row::new("auto", &case.parse().unwrap(), 1e-3, 0.0)
        };
        run.rows =
            [("8", 0.9), ("9,dtype=f64", 1.5), ("7,batch=3", 0.5), ("6", 60.0)].map(row).into();
        let (runs, squeezed) = ([("tall", run)], |text: String| text.replace(' ', ""));
        let summary = squeezed(summary(&runs));
        assert!(
            summary.contains("|`tall`|f32|3|3.000x|0.500x|3of7x7x7NN|2|\n|`tall`|f64|1|"),
            "{summary}"
        );
        let losses = squeezed(losses(&runs));
        let problems: Vec<_> =
            losses.lines().skip(4).filter_map(|line| line.split('|').nth(1)).collect();
        assert_eq!(problems, ["3of7x7x7NN", "8x8x8NN"], "{losses}");
    }
}
