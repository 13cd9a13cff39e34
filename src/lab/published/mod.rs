//! Keeps the docs' figures equal to the published results, and their excerpts to the sources.
//!
//! `UPDATE_DOCS=1 cargo test --lib published` writes them again.

mod bindings;
mod blocks;
mod examples;
mod level2;

use std::path::{Path, PathBuf};
use std::{env, fs};

use regex::{Captures, Regex};
use walkdir::WalkDir;

use super::bench::baseline_name;
use super::bench::suite::{self, Job, Suite};
use super::case::Layout;
use super::destination::Destination;
use super::kernel::Kernel;
use super::plot::{self, Data};
use super::results::{Results, Row};
use super::user_kernel::source;
use crate::Rung;

const H100: &str = "results/h100-80gb-hbm3";

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn published(file: &str) -> Results {
    Results::read(&path(H100).join(file)).unwrap()
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let all = WalkDir::new(path(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    all.filter(|file| file.extension().is_some_and(|own| own == extension)).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let all = files("docs", "md").into_iter().chain([path("README.md")]);
    all.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

/// Named after its source, such as `docs/book/05-tile-2d.md` or `docs/book/half/01-mma.md`.
fn chapter(rung: &Rung) -> String {
    let stem = Path::new(rung.module.file).file_stem().unwrap().to_string_lossy();
    let folder = if rung.takes::<f32>() { "" } else { "half/" };
    format!("docs/book/{folder}{}.md", stem.replace('_', "-"))
}

fn assert_current(file: &Path, wanted: &str) {
    let is_current = fs::read_to_string(file).is_ok_and(|text| text == wanted);
    if env::var_os("UPDATE_DOCS").is_none() {
        let file = file.display();
        assert!(is_current, "{file} is stale: run UPDATE_DOCS=1 cargo test --lib published");
    } else if !is_current {
        Destination::new(file).unwrap().write(|to| to.write_all(wanted.as_bytes())).unwrap();
    }
}

#[test]
fn every_generated_block_is_current() {
    let block = Regex::new(r"(?s)<!-- ([^\n]+) -->\n.*?<!-- end -->").unwrap();
    for (page, text) in pages() {
        let (blocks, marks) = (block.find_iter(&text).count(), text.matches("<!--").count());
        assert_eq!(2 * blocks, marks, "{} has a block with no end", page.display());
        let fresh = |found: &Captures| {
            format!("<!-- {} -->\n{}\n<!-- end -->", &found[1], blocks::generate(&found[1]))
        };
        assert_current(&page, &block.replace_all(&text, fresh));
    }
}

#[test]
fn the_plots_show_the_published_results() {
    let mut runs =
        ["fp32.json", "profile.json", "sizes/fp32.json", "awkward/fp32.json"].map(published);
    runs[1].rows.retain(Row::is_ieee);
    runs[1].baselines.retain(Row::is_ieee);
    let data = Data::new(&runs.each_ref()).unwrap();
    assert_current(&path("docs/ladder.svg"), &plot::ladder(&data).unwrap());
    assert_current(&path("docs/sizes.svg"), &plot::sizes(&data).unwrap());
    assert_current(&path("docs/book/roofline.svg"), &plot::roofline(&data).unwrap());

    runs[0].rows.retain(|row| row.kernel == "stream-k");
    let split = Data::new(&[&published("split.json"), &runs[0]]).unwrap();
    assert_current(&path("docs/ladder-split.svg"), &plot::ladder(&split).unwrap());

    let half = Data::new(&[&published("half.json")]).unwrap();
    assert_current(&path("docs/ladder-half.svg"), &plot::ladder(&half).unwrap());

    let symv = Data::new(&[&published(level2::RUNGS)]).unwrap();
    assert_current(&path("docs/book/symv.svg"), &plot::bandwidth(&symv).unwrap());
}

#[test]
fn every_rung_has_a_chapter_with_an_exercise_that_fits_it() {
    let option = Regex::new(r" -D (\S+)").unwrap();
    for rung in crate::rungs() {
        let text = fs::read_to_string(path(&chapter(rung))).unwrap();
        let start = format!("ladder try --from {} my.cu\n", rung.name());
        for part in ["```text\n", "<!-- lines ", "<!-- counters ", "<!-- gain ", &start] {
            assert!(text.contains(part), "the chapter on {} has no {part}", rung.name());
        }
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join("my.cu");
        source::start(rung, &copy).unwrap();
        for sweep in option.captures_iter(&text) {
            source::variants(&copy, &[sweep[1].parse().unwrap()]).unwrap();
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -".contains(c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    let code = Regex::new(r"(?s)```.*?```").unwrap();
    for (page, text) in pages() {
        for found in link.captures_iter(&code.replace_all(&text, "")) {
            let file =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted: &str| {
                let target = fs::read_to_string(&file).unwrap();
                target.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let is_there = file.exists() && found.get(2).is_none_or(|wanted| has(wanted.as_str()));
            assert!(is_there, "{} links to {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn each_published_run_is_its_whole_suite() {
    let runs = Suite::ALL.into_iter().map(|suite| {
        let run = suite.recorded().unwrap();
        (suite.jobs(run.seed.unwrap()), run)
    });
    for (jobs, run) in runs.chain([(suite::accuracy(), published("accuracy/accuracy.json"))]) {
        let wanted = jobs.iter().flat_map(|job| {
            job.kernels.iter().map(|kernel| (job.case(0).problem(), kernel.name()))
        });
        let rows = run.rows.iter().map(|row| (row.problem(), &*row.kernel));
        assert_eq!(rows.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
    }
}

#[test]
fn each_published_profile_counts_every_rung_and_cublas() {
    for suite in Suite::LADDERS {
        let profile = suite.recorded_profile().unwrap();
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
    let [speed, accuracy] = ["split.json", "accuracy/accuracy.json"].map(published);
    let beside = |run: &Results, row: &Row, name: &str| {
        run.all().find(|other| other.kernel == name && other.same_problem(row)).unwrap().clone()
    };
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
    let others = [bindings::FILE, examples::FOLDER].map(|own| path(H100).join(own));
    let is_results = |file: &PathBuf| !others.iter().any(|own| file.starts_with(own));
    for file in files("results", "json").into_iter().filter(is_results) {
        let as_stored: serde_json::Value =
            serde_json::from_str(&fs::read_to_string(&file).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(Results::read(&file).unwrap()).unwrap(), as_stored);
    }
}
