//! The time of a kernel that does nothing but wait for the memory.

use crate::catalog::{self, MatVecKind};
use crate::lab::results::Row;

/// A time for each launch, and a rate for the bytes.
#[derive(Clone, Copy, Debug)]
pub struct BandwidthModel {
    pub launch_seconds: f64,
    pub bytes_per_second: f64,
}

impl BandwidthModel {
    /// The line through the smallest and the largest GEMV that is one launch and reads each byte once.
    /// None unless there are two, and the larger took longer.
    pub fn fit<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Option<Self> {
        let is_read =
            |row: &&Row| (&*row.op, row.workspace_bytes, row.offset) == ("gemv", Some(0), None);
        let points = rows.filter(is_read).map(|row| (row.least_bytes(), row.seconds));
        let by_bytes = |x: &(f64, f64), y: &(f64, f64)| x.0.total_cmp(&y.0);
        let (small, large) = (points.clone().min_by(by_bytes)?, points.max_by(by_bytes)?);
        let bytes_per_second = (large.0 - small.0) / (large.1 - small.1);
        let launch_seconds = (small.1 - small.0 / bytes_per_second).max(0.0);
        (large.0 > small.0 && large.1 > small.1)
            .then_some(Self { launch_seconds, bytes_per_second })
    }

    /// Of a rung of the SYMV ladder on one device. None for any other row.
    pub fn symv_seconds(self, row: &Row) -> Option<f64> {
        let workspace = row.workspace_bytes? as f64;
        let (launches, bytes) =
            match catalog::level2().find(|rung| rung.name() == row.ran())?.family.mat_vec_kind()? {
                MatVecKind::SymvPlain => (1.0, 2.0 * row.least_bytes()),
                // A triangle's tiles write half of the workspace, and the second launch reads that.
                MatVecKind::Symv => (2.0, row.least_bytes() + workspace),
                _ => return None,
            };
        Some(launches * self.launch_seconds + bytes / self.bytes_per_second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(kernel: &str, case: &str, seconds: f64, workspace: u64) -> Row {
        Row {
            workspace_bytes: Some(workspace),
            ..Row::new(kernel, &case.parse().unwrap(), seconds, 0.0)
        }
    }

    #[test]
    fn two_reads_give_the_time_of_each_rung() {
        // 2 µs, and 1000 GB/s.
        let reads = [("1000x1x1000", 6e-6, 0), ("2000x1x2000", 18e-6, 0), ("4000x1x4000", 1.0, 64)]
            .map(|(shape, seconds, workspace)| {
                row("auto", &format!("{shape},op=gemv-n"), seconds, workspace)
            });
        let model = BandwidthModel::fit(reads.iter()).unwrap();
        let micros = |kernel, workspace| {
            let seconds = model.symv_seconds(&row(kernel, "999x1x999,op=symv-l", 1.0, workspace));
            seconds.map(|seconds| format!("{:.3}", seconds * 1e6))
        };
        assert_eq!(micros("symv-plain", 0).unwrap(), "5.996");
        assert_eq!(micros("symv-once", 50_000).unwrap(), "6.048");
        assert_eq!(micros("cublas", 0), None);
        assert!(BandwidthModel::fit(reads[..1].iter()).is_none());
    }
}
