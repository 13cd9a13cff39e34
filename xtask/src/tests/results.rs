//! The published results are whole, and keep the docs' promises.

use gemm_ladder::lab::bench::suite::Job;
use gemm_ladder::lab::case::Layout;
use gemm_ladder::lab::device::Kernel;
use gemm_ladder::lab::results::{Results, Row, Suite, baseline_name, recorded};

use crate::checkout::{path, published, read, results_files};

#[test]
fn each_published_run_is_its_whole_suite() {
    let runs = Suite::benchmarked().map(|suite| {
        let run = recorded(&suite.name()).unwrap();
        (suite.jobs(run.seed.unwrap()), run)
    });
    for (jobs, run) in
        runs.chain([(Suite::Accuracy.jobs(0), published("accuracy/accuracy.json").unwrap())])
    {
        let wanted = jobs
            .iter()
            .flat_map(|job| job.kernels.iter().map(|kernel| (job.case.problem(), kernel.name())));
        let rows = run.rows.iter().map(|row| (row.problem(), &*row.kernel));
        assert_eq!(rows.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
    }
}

#[test]
fn each_published_profile_counts_every_rung_and_cublas() {
    for suite in Suite::LADDERS {
        let profile = recorded(suite.profile_name()).unwrap();
        let counted =
            profile.all().filter(|row| row.dram_bytes().is_some()).map(|row| &*row.kernel);
        let ladder = Kernel::ladder(suite.usual_dtype());
        let job = Job::new(profile.rows[0].shape(), Layout::NN, profile.rows[0].types(), &ladder);
        let wanted = ladder.into_iter().map(Kernel::name).chain(job.baselines().map(baseline_name));
        assert_eq!(counted.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
    }
}

/// This guards what the docs show. The integration tests hold the kernels themselves to the promise.
#[test]
fn the_published_split_figures_are_within_the_promise() {
    let [speed, accuracy] =
        ["split.json", "accuracy/accuracy.json"].map(|file| published(file).unwrap());
    let beside = |run: &Results, row: &Row, name: &str| run.find(name, row).unwrap().clone();
    let is_split = |row: &&Row| row.precision == "split";
    for row in speed.rows.iter().filter(is_split) {
        assert!(row.error <= beside(&speed, row, "cublas").error, "{row:?}");
    }
    for row in accuracy.rows.iter().filter(is_split) {
        let is_as_ieee = row.worst_ratio == beside(&accuracy, row, "auto").worst_ratio;
        assert!(row.worst_ratio.unwrap() <= 2e-6 || is_as_ieee, "{row:?}");
    }
}

#[test]
fn a_results_file_survives_reading_and_writing_whole() {
    for file in results_files().unwrap() {
        let as_stored: serde_json::Value = serde_json::from_str(&read(&file).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(Results::read(&path(file)).unwrap()).unwrap(), as_stored);
    }
}
