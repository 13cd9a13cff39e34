//! Keeps the figures in the docs equal to the published results.
//!
//! `UPDATE_DOCS=1 cargo test --lib published` writes them again.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::bench::suite;
use super::results::Results;
use super::{plot, table};

const H100: &str = "results/h100-80gb-hbm3";

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn published(file: &str) -> Results {
    Results::read(&path(H100).join(file)).unwrap()
}

fn assert_current(file: &str, wanted: &str) {
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path(file), wanted).unwrap();
    }
    let is_current = fs::read_to_string(path(file)).unwrap() == wanted;
    assert!(is_current, "{file} is stale: run UPDATE_DOCS=1 cargo test --lib published");
}

/// Each block stands between `<!-- name -->` and `<!-- /name -->`.
fn assert_blocks_current(file: &str, blocks: &[(&str, String)]) {
    let mut text = fs::read_to_string(path(file)).unwrap();
    for (name, block) in blocks {
        let open = format!("<!-- {name} -->\n");
        let (start, end) = (
            text.find(&open).unwrap() + open.len(),
            text.find(&format!("<!-- /{name} -->")).unwrap(),
        );
        text.replace_range(start..end, &format!("{block}\n"));
    }
    assert_current(file, &text);
}

#[test]
fn the_readme_shows_the_published_results() {
    let link = |rung: &crate::Rung| format!("[{}]({})", rung.name(), rung.module.file);
    assert_blocks_current("README.md", &[("fp32", table::headline(&published("fp32.json"), link))]);
}

#[test]
fn the_plot_shows_the_published_results() {
    assert_current(
        "docs/ladder.svg",
        &plot::ladder(&plot::Data::new(&[&published("fp32.json")]).unwrap()).unwrap(),
    );
}

#[test]
fn the_results_page_shows_the_published_results() {
    let blocks =
        [("fp32", "fp32.json"), ("ptx", "ptx/fp32.json"), ("awkward", "awkward/fp32.json")];
    assert_blocks_current(
        "docs/results.md",
        &blocks.map(|(name, file)| (name, table::full(&published(file)))),
    );
}

#[test]
fn the_published_run_is_the_whole_suite() {
    let jobs = suite::fp32();
    let wanted = jobs.iter().flat_map(|job| {
        job.kernels.iter().map(|kernel| (job.shape, job.layout.to_string(), kernel.to_string()))
    });
    let rows =
        published("fp32.json").rows.into_iter().map(|row| (row.shape(), row.layout, row.kernel));
    assert_eq!(rows.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
}

#[test]
fn a_results_file_survives_reading_and_writing_whole() {
    let text = fs::read_to_string(path(H100).join("fp32.json")).unwrap();
    let as_stored: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(serde_json::to_value(published("fp32.json")).unwrap(), as_stored);
}
