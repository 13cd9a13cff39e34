//! Blocks from the suites `fp64`, `complex` and `syrk`.

use anyhow::{Context, Result};
use gemm_ladder::lab::bench::suite::FP64_DATA;
use gemm_ladder::lab::case::Data;
use gemm_ladder::lab::results::{BASELINE, Results, Row};
use gemm_ladder::lab::table::{self, Table, or_dash, scientific, speed_and_ratio};

/// The library's own choice: a line for each problem, and a column for cuBLAS and each precision.
pub fn speeds(run: &Results) -> String {
    let choice = |problem: &Row, precision: &str| {
        let is_it = |row: &&Row| row.kernel == "auto" && row.precision == precision;
        run.rows.iter().filter(is_it).find(|row| row.same_problem(problem))
    };
    // The other kinds of data are there for their errors, and are timed roughly.
    let is_timed =
        |row: &&Row| row.data.as_ref().is_none_or(|data| *data == Data::Opposed.to_string());
    let table = Table::of(run.baselines.iter().filter(is_timed))
        .text("problem", Row::problem)
        .number("cuBLAS", |cublas| format!("{:.1}", cublas.tflops()))
        .number("`ieee`", |cublas| or_dash(choice(cublas, "ieee").and_then(speed_and_ratio)))
        .number("`split`", |cublas| or_dash(choice(cublas, "split").and_then(speed_and_ratio)))
        .text("path", |cublas| or_dash(choice(cublas, "split").and_then(Row::route)))
        .number("its error", |cublas| {
            or_dash(choice(cublas, "split").map(|row| scientific(row.error)))
        })
        .number("cuBLAS's", |cublas| scientific(cublas.error));
    format!("{table}\n\nTFLOP/s and ratio to cuBLAS; {}", table::caption(run))
}

/// A line for each kind of data on the first problem of the suite `fp64`, with its worst elements.
pub fn fp64_accuracy(run: &Results) -> Result<String> {
    let first = run.rows.first().context("it has no rows")?;
    let line = |data: Data| {
        let problem =
            Row { data: (data != Data::Uniform).then(|| data.to_string()), ..first.clone() };
        let is_ours =
            |row: &&Row| row.kernel == "auto" && !row.is_ieee() && row.same_problem(&problem);
        let (ours, cublas) = (run.rows.iter().find(is_ours)?, run.find(BASELINE, &problem)?);
        Some(vec![
            format!("`{data}`"),
            data.description().into(),
            scientific(cublas.worst_ratio?),
            scientific(ours.worst_ratio?),
            ours.route()?,
            format!("{:.1}x", ours.ratio()?),
        ])
    };
    let lines = FP64_DATA.map(|data| line(data).context(format!("it lacks figures on `{data}`")));
    let headings = ["data", "is", ">cuBLAS", ">`split`", "path", ">vs cuBLAS"];
    Ok(format!(
        "{}\n\nThe worst element's error over its |A|·|B| on {}, where the promise is {}; {}",
        table::markdown(&headings, lines.into_iter().collect::<Result<Vec<_>>>()?),
        first.problem(),
        scientific(first.k as f64 * f64::EPSILON / 2.0),
        table::caption(run)
    ))
}

#[cfg(test)]
mod tests {
    use gemm_ladder::lab::results::Suite;

    use super::*;

    /// In which cuBLAS takes 10 ms, `ieee` 8 and `split` 5.
    fn made_up(suite: Suite) -> Results {
        let mut run = Results { suite: Some(suite.name()), ..Results::default() };
        for job in suite.jobs(0) {
            let row = |name, seconds, error| Row {
                baseline_seconds: Some(0.01),
                worst_ratio: Some(error / 10.0),
                ..Row::new(name, &job.case, seconds, error)
            };
            run.baselines.push(row(BASELINE, 0.01, 3e-15));
            run.rows.extend(job.kernels.iter().map(
                |kernel| match &*kernel.precision().to_string() {
                    "ieee" => row(kernel.name(), 0.008, 2e-15),
                    precision => Row {
                        precision: precision.into(),
                        path: Some(job.case.data.to_string()),
                        ..row(kernel.name(), 0.005, 1e-15)
                    },
                },
            ));
        }
        run
    }

    #[test]
    fn each_problem_has_its_precisions_beside_cublas() {
        for (suite, count, line) in [
            (
                Suite::Fp64,
                12,
                "|4096x4096x4096NTf64|13.7|17.2(1.25x)|27.5(2.00x)|uniform|1.0e-15|3.0e-15|",
            ),
            (Suite::Complex, 4, "|4096x4096x4096NNc64|55.0|68.7(1.25x)|110.0(2.00x)|"),
            (Suite::Syrk, 8, "|syrk-l8192x8192x8192TNf64|55.0|-|110.0(2.00x)|"),
        ] {
            let block = speeds(&made_up(suite)).replace(' ', "");
            assert!(block.contains(line) && block.lines().count() == count + 4, "{block}");
        }
    }

    #[test]
    fn each_kind_of_data_has_its_errors_and_its_path() {
        let block = fp64_accuracy(&made_up(Suite::Fp64)).unwrap().replace(' ', "");
        for data in FP64_DATA {
            assert!(block.contains(&format!("|3.0e-16|1.0e-16|{data}|2.0x|")), "{block}");
        }
        assert!(fp64_accuracy(&made_up(Suite::Complex)).is_err());
    }
}
