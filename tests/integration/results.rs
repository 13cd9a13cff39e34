//! Results files: adding a run to one, and reading those of earlier releases.

use std::fs;
use std::path::Path;

use gemm_ladder::lab::results::{self, Results, Row};
use serde_json::Value;

use crate::support::{assert_says, ladder_in};

crate::tests! {
    Nothing => [
        files_of_format_1_open_whole,
        a_run_joins_those_of_the_same_card_and_build,
        a_row_that_is_measured_again_keeps_its_place,
        rows_that_differ_only_by_their_epilogue_are_kept_apart,
        a_joined_file_names_the_kernels_of_both_runs,
        a_file_that_cannot_be_joined_is_kept,
    ],
    Gpu => [two_benchmarks_share_a_file],
}

macro_rules! frozen {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("format1/", $name, ".json")))),*] };
}

/// What release 0.1.0 wrote, cut down to rows that between them have every field. Never edit these.
const FORMAT_1: [(&str, &str); 12] = frozen![
    "fp32", "half", "split", "accuracy", "batched", "shapes", "level2", "devices", "pitfalls",
    "profile", "ptx", "try"
];

/// A later release may add fields.
fn holds(read: &Value, stored: &Value) -> bool {
    match (read, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| holds(&read[name], value)),
        (Value::Array(read), Value::Array(stored)) => {
            read.len() == stored.len() && read.iter().zip(stored).all(|(x, y)| holds(x, y))
        }
        _ => read == stored,
    }
}

fn files_of_format_1_open_whole() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FORMAT_1 {
        let results = Results::parse(name, text).unwrap();
        let (read, stored) = (serde_json::to_value(&results), serde_json::from_str(text));
        assert!(holds(&read.unwrap(), &stored.unwrap()), "{name}");

        fs::write(folder.path().join("run.json"), text).unwrap();
        ladder_in(folder.path(), "report . --out .").succeeded();
        let report = fs::read_to_string(folder.path().join("report.md")).unwrap();
        for row in &results.rows {
            assert_says(
                &report,
                &[&row.problem(), &gemm_ladder::lab::table::duration(row.seconds)],
            );
        }
    }
}

/// Of these kernels and cuBLAS on one cube.
fn run(side: usize, kernels: &[&str], seconds: f64) -> Results {
    let case = side.to_string().parse().unwrap();
    let row = |kernel: &&str| Row::new(kernel, &case, seconds, 1e-7);
    let (rows, baselines) = (kernels.iter().map(row).collect(), vec![row(&"cublas")]);
    Results { rows, baselines, ..Results::parse("fp32", FORMAT_1[0].1).unwrap() }
}

/// Saves each in turn, and returns what the file then holds.
fn saved(folder: &Path, runs: &[&Results]) -> Results {
    let destination = results::destination(Some(folder), "fp32").unwrap().unwrap();
    runs.iter().for_each(|run| run.save(&destination).unwrap());
    Results::read(destination.path()).unwrap()
}

fn a_run_joins_those_of_the_same_card_and_build() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (run(256, &["naive"], 1.0), run(128, &["naive"], 2.0));
    let both = saved(folder.path(), &[&first, &second]);
    assert_eq!(both.rows, [&first.rows[..], &second.rows].concat());
    assert_eq!(both.baselines, [first.baselines, second.baselines].concat());

    let all = saved(folder.path(), &[&Results { seed: Some(7), ..run(64, &["naive"], 3.0) }]);
    let seeds: Vec<_> = all.rows.iter().map(|row| row.seed.or(all.seed)).collect();
    assert_eq!(seeds, [first.seed, first.seed, Some(7)]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

fn a_row_that_is_measured_again_keeps_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let (first, mut second) = (run(8, &["naive", "auto"], 1.0), run(8, &["auto", "naive"], 2.0));
    second.rows[0].precision = "split".into();
    let both = saved(folder.path(), &[&first, &second]);
    let rows: Vec<_> = both.all().map(|row| (&*row.kernel, row.seconds)).collect();
    assert_eq!(rows, [("naive", 2.0), ("auto", 1.0), ("auto", 2.0), ("cublas", 2.0)]);
}

fn rows_that_differ_only_by_their_epilogue_are_kept_apart() {
    let fused = |options: &str, seconds| {
        let rows = vec![Row::new("auto", &format!("8{options}").parse().unwrap(), seconds, 1e-7)];
        Results { rows, ..run(8, &[], seconds) }
    };
    let (bias, gelu) = (",bias=cols", ",bias=cols,activation=gelu-tanh");
    let runs = [fused("", 1.0), fused(bias, 2.0), fused(gelu, 3.0), fused(bias, 4.0)];
    let all = saved(tempfile::tempdir().unwrap().path(), &runs.each_ref());
    let rows = serde_json::to_value(all.rows).unwrap();
    let figures = rows.as_array().unwrap().iter().map(|row| {
        (row.get("epilogue").map(|name| name.as_str().unwrap()), row["seconds"].as_f64().unwrap())
    });
    assert!(figures.eq([(None, 1.0), (Some("bias"), 4.0), (Some("bias-gelu"), 3.0)]), "{rows}");
}

fn a_joined_file_names_the_kernels_of_both_runs() {
    let folder = tempfile::tempdir().unwrap();
    let of = |side, file: &str, digest: &str| Results {
        kernel_digests: Some([(file.into(), digest.into())].into()),
        ..run(side, &["auto"], 1.0)
    };
    let both = saved(folder.path(), &[&of(8, "a.cu", "1"), &of(16, "b.cu", "2")]);
    assert_eq!(both.rows.len(), 2);
    assert!(both.kernel_digests.unwrap().keys().eq(["a.cu", "b.cu"]));
    // Neither another version of a kernel, nor rows of unknown kernels, can join.
    for other in [of(32, "a.cu", "3"), run(64, &["auto"], 1.0)] {
        assert_eq!(saved(folder.path(), &[&other]), other);
    }
}

fn a_file_that_cannot_be_joined_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (file, new) = (folder.path().join("fp32.json"), run(8, &["naive"], 1.0));
    let old = serde_json::to_string(&run(16, &["naive"], 1.0)).unwrap();
    let others = [
        old.replace("H100", "H200"),
        old.replace(&new.kernels_hash, "0"),
        old.replace(&new.binary.as_ref().unwrap().sha256, "0"),
        old.replace("\"ptx\":false", "\"ptx\":true"),
        old.replace("f32", "bf16"),
        old[..100].to_owned(),
    ];
    for other in &others {
        fs::write(&file, other).unwrap();
        assert_eq!(saved(folder.path(), &[&new]), new);
    }
    for (other, number) in others.iter().zip(1..) {
        let kept = fs::read_to_string(folder.path().join(format!("fp32.json.{number}")));
        assert_eq!(&kept.unwrap(), other);
    }
}

fn two_benchmarks_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    for side in [256, 128] {
        ladder_in(folder.path(), &format!("bench --shape {side} --rung naive --out .")).succeeded();
    }
    let results = Results::read(&folder.path().join("fp32.json")).unwrap();
    assert!(results.rows.iter().map(|row| row.m).eq([256, 128]));
    assert!(results.changed_kernels().is_empty());
    let files: Vec<_> = results.kernel_digests.unwrap().into_keys().collect();
    assert!(matches!(&files[..], [file] if file.ends_with("naive.cu")), "{files:?}");
}
