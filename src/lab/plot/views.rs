//! The plots that are made of points: the roofline, speed over size, error against speed, the
//! ratios to cuBLAS, and bandwidth over size.

use super::chart::{Chart, ChartAxis, Guide, Point, Series};
use super::data::PlotData;
use crate::catalog::{self, MatVecKind};
use crate::lab::Result;
use crate::lab::results::{BASELINE, BASELINE_ATOMICS, BASELINE_TF32, Row};
use crate::lab::table::grouped;

/// Each kernel's speed on one problem, against the operations for each byte of DRAM traffic: as
/// Nsight Compute counted it, or with no counters the least that the problem allows.
pub fn roofline(data: &PlotData) -> Result<String> {
    let counted = data.rows.iter().find(|row| row.dram_bytes().is_some());
    let problem = counted.unwrap_or(data.first());
    let least = problem.flops() / problem.least_bytes();
    let point = |row: &Row| {
        let intensity = match counted {
            Some(_) => row.flops() / row.dram_bytes()?,
            None => least,
        };
        row.same_problem(problem).then_some((intensity, row.tflops()))
    };

    let mut guides = Vec::new();
    if let Some((peak, gbps)) = data.peak_tflops.zip(data.peak_gbps) {
        let (slope, ridge) = (gbps / 1e3, peak * 1e3 / gbps);
        guides.push(Guide {
            name: format!("{peak:.1} TFLOP/s, {slope:.2} TB/s"),
            anchor: (ridge / 10.0, peak),
            path: Box::new(move |xs, ys| {
                let start = xs.start.max(ys.start / slope);
                vec![(start, start * slope), (ridge, peak), (xs.end, peak)]
            }),
        });
    } else {
        guides.extend(data.peak_tflops.map(level));
    }
    guides.extend(counted.map(|_| upright("least possible traffic".into(), least)));
    let traffic = if counted.is_some() { "measured" } else { "least possible" };
    let title = format!("FLOP per byte of {traffic} DRAM traffic");
    Chart {
        title: format!("Roofline of {} on {}", problem.problem(), data.gpu),
        x: ChartAxis { title, log_base: Some(10.0) },
        y: ChartAxis { title: "TFLOP/s".into(), log_base: Some(10.0) },
        series: series(data, point),
        joined: false,
        guides,
    }
    .svg()
}

/// In the first problem's layout and types. Where there are several cubes, other shapes are left
/// out.
pub fn sizes(data: &PlotData) -> Result<String> {
    let (first, layout) = (data.first(), &data.first().layout);
    let is_cube = |row: &Row| row.m == row.n && row.n == row.k && row.same_form(first);
    let mut sides = data.rows.iter().filter(|row| is_cube(row)).map(|row| row.m);
    let cubes_only = sides.next().is_some_and(|first| sides.any(|other| other != first));
    let point = |row: &Row| {
        let is_shown = if cubes_only { is_cube(row) } else { row.same_form(first) };
        is_shown.then(|| ((row.shape().flops() / 2.0).cbrt(), row.tflops()))
    };
    let title =
        if cubes_only { "m = n = k, in elements" } else { "cube root of m·n·k, in elements" };
    Chart {
        title: format!("Speed over size, {}, layout {layout}, on {}", first.types(), data.gpu),
        x: ChartAxis { title: title.into(), log_base: Some(2.0) },
        y: ChartAxis { title: "TFLOP/s".into(), log_base: None },
        series: series(data, point),
        joined: true,
        guides: data.peak_tflops.map(level).into_iter().collect(),
    }
    .svg()
}

/// On the first problem. An exact result has no place on the axis, and is left out.
pub fn errors(data: &PlotData) -> Result<String> {
    let first = data.first();
    let point = |row: &Row| {
        (row.same_problem(first) && row.error > 0.0).then_some((row.tflops(), row.error))
    };
    let mut guides: Vec<_> =
        data.peak_tflops.map(|peak| upright(peak_name(peak), peak)).into_iter().collect();
    // Results that give cuBLAS's time but not its error still show its speed.
    if let Some(cublas) = data.cublas_on(first).filter(|cublas| cublas.error == 0.0) {
        guides.push(upright("cuBLAS".into(), cublas.tflops()));
    }
    Chart {
        title: format!("Error against speed, {} on {}", first.problem(), data.gpu),
        x: ChartAxis { title: "TFLOP/s".into(), log_base: None },
        y: ChartAxis {
            title: "relative error, ‖C − C64‖ / ‖C64‖".into(), log_base: Some(10.0)
        },
        series: series(data, point),
        joined: false,
        guides,
    }
    .svg()
}

/// Every problem's ratio to cuBLAS over cuBLAS's time, with a series for each kernel and type.
pub fn ratios(data: &PlotData) -> Result<String> {
    let is_ours = |row: &&Row| ![BASELINE, BASELINE_TF32, BASELINE_ATOMICS].contains(&&*row.kernel);
    let point = |row: &Row| Some((row.baseline_seconds? * 1e6, row.ratio()?));
    let rows = data.rows.iter().filter(is_ours).filter(|row| point(row).is_some());
    let name = |row: &&Row| format!("{}, {}", row.kernel, row.types());
    let of = |(index, rows): (usize, Vec<&Row>)| Series {
        name: name(&rows[0]),
        index,
        points: rows.into_iter().filter_map(point).collect(),
    };
    let series = grouped(rows, name).into_iter().enumerate().map(of).collect();
    Chart {
        title: format!("Speed against cuBLAS on {}", data.gpu),
        x: ChartAxis { title: "cuBLAS's time, in µs".into(), log_base: Some(10.0) },
        y: ChartAxis { title: "times cuBLAS's speed".into(), log_base: Some(2.0) },
        series,
        joined: false,
        guides: vec![Guide { name: "cuBLAS".into(), ..level(1.0) }],
    }
    .svg()
}

/// In the form of the first SYMV or HEMV, or else of the first problem. The model is drawn if the
/// runs have the GEMVs that it needs, once for rungs of which it says the same.
pub fn bandwidth(data: &PlotData) -> Result<String> {
    let first = data.rows.iter().find(|row| row.op != "gemv").unwrap_or(data.first());
    let side = |row: &Row| row.same_form(first).then(|| (row.m as f64 * row.n as f64).sqrt());
    let model = BandwidthModel::fit(data.rows.iter());
    let mut predicted =
        series(data, |row| Some((side(row)?, row.least_bytes() / model?.symv_seconds(row)? / 1e9)));
    predicted.reverse();
    predicted.dedup_by(|x, y| x.points == y.points);
    let guide = |Series { name, points, .. }: Series| Guide {
        name: format!("model of {name}"),
        anchor: points[points.len() - 1],
        path: Box::new(move |_, _| points.clone()),
    };
    let form = format!("{}, {}", first.routine(), first.types());
    Chart {
        title: format!("Bandwidth over size, {form}, on {}", data.gpu),
        x: ChartAxis { title: "the matrix's side, in elements".into(), log_base: Some(2.0) },
        y: ChartAxis { title: "GB/s of the stored elements".into(), log_base: None },
        series: series(data, |row| Some((side(row)?, row.gbps()))),
        joined: true,
        guides: predicted.into_iter().map(guide).collect(),
    }
    .svg()
}

/// For each kernel that has any, its points from left to right. Where rows of several runs fall on
/// one problem, the first counts.
fn series(data: &PlotData, point: impl Fn(&Row) -> Option<Point>) -> Vec<Series> {
    let of = |(index, name): (usize, &str)| {
        let rows = data.rows.iter().filter(|row| row.kernel == name);
        let mut points: Vec<_> = rows.filter_map(|row| Some((row.shape(), point(row)?))).collect();
        points.sort_by(|x, y| x.0.flops().total_cmp(&y.0.flops()));
        points.dedup_by_key(|(shape, _)| *shape);
        let points: Vec<_> = points.into_iter().map(|(_, point)| point).collect();
        (!points.is_empty()).then(|| Series { name: name.into(), index, points })
    };
    data.names().into_iter().enumerate().filter_map(of).collect()
}

fn peak_name(tflops: f64) -> String {
    format!("peak {tflops:.1} TFLOP/s")
}

fn level(peak: f64) -> Guide {
    let path =
        Box::new(move |xs: &std::ops::Range<f64>, _: &_| vec![(xs.start, peak), (xs.end, peak)]);
    Guide { name: peak_name(peak), anchor: (f64::NAN, peak), path }
}

fn upright(name: String, x: f64) -> Guide {
    let path = Box::new(move |_: &_, ys: &std::ops::Range<f64>| vec![(x, ys.start), (x, ys.end)]);
    Guide { name, anchor: (x, f64::NAN), path }
}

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
