//! The rows that a plot is drawn from.

use crate::lab::device::Kernel;
use crate::lab::results::{BASELINE, Results, Row, baseline_name};

/// What the plots show of some runs on one card.
pub struct PlotData {
    pub(super) gpu: String,
    pub(super) peak_tflops: Option<f64>,
    pub(super) peak_gbps: Option<f64>,
    /// Never empty. cuBLAS's are among them.
    pub(super) rows: Vec<Row>,
}

impl PlotData {
    /// None if they have no row that was timed by the method.
    pub fn new(runs: &[&Results]) -> Option<Self> {
        let rows = runs.iter().flat_map(|run| run.all()).filter(|row| row.condition.is_none());
        let mut rows: Vec<_> = rows.cloned().collect();
        // A file need not give cuBLAS rows of its own. Its error is then unknown, and left as zero.
        let implied = |row: &Row| {
            let precision = row.baseline_precision();
            Some(Row {
                kernel: baseline_name(precision).into(),
                precision: precision.to_string(),
                seconds: row.baseline_seconds?,
                error: 0.0,
                workspace_bytes: None,
                launches: Vec::new(),
                ..row.clone()
            })
        };
        let lacking = runs.iter().filter(|run| run.baselines.is_empty());
        rows.extend(lacking.flat_map(|run| &run.rows).filter_map(implied));
        // The automatic choice at a lower precision is not the same kernel as at `ieee`.
        for row in rows.iter_mut().filter(|row| row.kernel == Kernel::AUTO.name() && !row.is_ieee())
        {
            row.kernel = format!("{}, {}", row.kernel, row.precision);
        }
        rows.first()?;
        Some(Self {
            gpu: runs[0].gpu.chars().filter(|c| !c.is_control()).collect(),
            peak_tflops: runs.iter().find_map(|run| run.peak_tflops),
            peak_gbps: runs.iter().find_map(|run| run.peak_gbps),
            rows,
        })
    }

    /// Its problem is the one that a plot of one problem shows.
    pub(super) fn first(&self) -> &Row {
        &self.rows[0]
    }

    /// The rungs in climbing order, whether or not they have rows, then other kernels and cuBLAS.
    pub(super) fn names(&self) -> Vec<&str> {
        let ladder = Kernel::ladder(self.first().types().input);
        let mut names: Vec<&str> = ladder.into_iter().map(Kernel::name).collect();
        for row in self.rows.iter().filter(|row| row.kernel != BASELINE) {
            if !names.contains(&&*row.kernel) {
                names.push(&row.kernel);
            }
        }
        names.push(BASELINE);
        names
    }

    fn row(&self, kernel: &str, problem: &Row) -> Option<&Row> {
        self.rows.iter().find(|row| row.kernel == kernel && row.same_problem(problem))
    }

    pub(super) fn kernels_on<'a>(&'a self, problem: &'a Row) -> impl Iterator<Item = &'a Row> {
        let names = self.names().into_iter().filter(|&name| name != BASELINE);
        names.filter_map(|name| self.row(name, problem))
    }

    pub(super) fn cublas_on(&self, problem: &Row) -> Option<&Row> {
        self.row(BASELINE, problem)
    }
}
