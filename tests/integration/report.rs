//! `ladder report`, on published results and on a reader's own.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{CommandOutput, assert_says, ladder_in};

crate::tests! {
    Nothing => [
        published_results_give_tables_plots_and_one_page,
        the_fewest_fields_are_enough_however_they_are_saved,
        text_stays_text,
        other_cards_get_plots_of_their_own,
        runs_share_a_plot_unless_a_kernel_of_both_differs,
        each_ladder_and_type_is_plotted_apart,
        a_suite_of_many_problems_gets_its_ratios,
        products_with_a_vector_get_their_bandwidth_and_its_model,
        bad_results_are_named_and_nothing_is_written,
    ],
}

const PLOTS: [&str; 4] = ["ladder.svg", "roofline.svg", "sizes.svg", "error.svg"];

struct WrittenReport(TempDir, CommandOutput);

impl WrittenReport {
    fn of(files: &[(&str, String)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join("in").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let run = ladder_in(folder.path(), "report in --out out");
        Self(folder, run)
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        assert_eq!(self.1.status, 0, "{}", self.1.stderr);
        fs::read_to_string(self.0.path().join("out").join(name)).unwrap()
    }
}

fn fewest(gpu: &str, kernel: &str) -> Value {
    json!({"format": 1, "gpu": gpu, "driver": "580", "cublas": "13", "nvcc": "13", "kernels_hash": "0",
           "rows": [{"kernel": kernel, "op": "gemm", "dtype": "f32", "precision": "ieee",
                     "m": 1000, "n": 1000, "k": 1000, "batch": 1, "layout": "NN",
                     "seconds": 1e-4, "spread": 0.0, "error": 0.0,
                     "baseline": "cublas", "baseline_seconds": 5e-5}]})
}

fn published_results_give_tables_plots_and_one_page() {
    // Only runs of the same sources share a plot, and these two need not be published together.
    let same_sources = |text| {
        let mut results: Value = serde_json::from_str(text).unwrap();
        (results["kernels_hash"], results["kernel_digests"]) = ("0".into(), Value::Null);
        results.to_string()
    };
    let report = WrittenReport::of(&[
        ("fp32.json", same_sources(include_str!("../../results/h100-80gb-hbm3/fp32.json"))),
        ("profile.json", same_sources(include_str!("../../results/h100-80gb-hbm3/profile.json"))),
    ]);
    let (markdown, page) = (report.read("report.md"), report.read("report.html"));
    for name in PLOTS {
        let plot = report.read(name);
        assert_says(&plot, &["TFLOP/s", "cuBLAS", "66.9", "stream-k", "prefers-color-scheme:dark"]);
        assert!(markdown.contains(&format!("]({name})")) && page.contains(&plot));
    }
    assert_says(&report.read("roofline.svg"), &["measured DRAM traffic", "3.35 TB/s"]);
    assert_says(&markdown, &["| vs cuBLAS |", "| shared bank conflicts "]);
    assert_says(&page, &["<table>", "sgemm_stream_k"]);
    assert!(["src=", "href=", "url(", "<script"].iter().all(|outside| !page.contains(outside)));
}

fn the_fewest_fields_are_enough_however_they_are_saved() {
    let text = serde_json::to_string_pretty(&fewest("A card", "mine")).unwrap();
    let clean = WrittenReport::of(&[("fp32.json", text.clone())]);
    assert_says(&clean.read("report.md"), &["| mine ", " 20.00 |", " 0.500x |"]);
    assert_says(&clean.read("ladder.svg"), &["cuBLAS 40.0"]);
    assert!(PLOTS.iter().all(|name| !clean.read(name).contains("NaN")));

    let saved = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let others = [
        ("notes.json", "[1]"),
        ("package.json", r#"{"format": "cjs"}"#),
        ("settings.json", "// Mine.\n{\"format\": 2}"),
        ("lock.json", r#"{"format": 2, "rows": []}"#),
        ("nested.json", r#"{"device": "0", "results": {"format": 1, "kernels_hash": "0"}}"#),
        ("large.json", &format!("[{}0]", "0,".repeat(9 << 20))),
        ("._fp32.json", "\0"),
        ("a.txt", "{"),
    ]
    .map(|(name, text)| (name, text.into()));
    let cluttered = WrittenReport::of(&[&[("fp32.json", saved)], &others[..]].concat());
    assert_eq!(cluttered.read("report.html"), clean.read("report.html"));
    assert_says(&cluttered.1.stderr, &["skipped in/notes.json"]);

    std::os::unix::fs::symlink("gone", clean.0.path().join("in/link")).unwrap();
    let again = ladder_in(clean.0.path(), "report in --out out");
    assert_says(&again.stderr, &["skipped", "in/link"]);
    assert_eq!(again.status, 0);
}

fn text_stays_text() {
    let hostile = "<script>a|b</script> ![x](y)\n# *z*";
    let mut results = fewest(hostile, hostile);
    for field in ["driver", "cublas", "nvcc", "ncu", "kernels_hash"] {
        results[field] = hostile.into();
    }
    for field in ["layout", "dtype", "out_dtype", "precision"] {
        results["rows"][0][field] = hostile.into();
    }
    let stall = format!("smsp__average_warps_issue_stalled_{hostile}_per_issue_active.ratio");
    results["rows"][0]["launches"] =
        json!([{"name": hostile, "metrics": {stall: 1.0}, "opcodes": {}}]);
    let report = WrittenReport::of(&[("<b>.json", results.to_string())]);
    let page = report.read("report.html");
    assert_says(&page, &["<td>&lt;script&gt;a|b&lt;/script&gt; ![x](y) # *z*</td>"]);
    assert!(["<script", "<b>", "<em>", "<img"].iter().all(|tag| !page.contains(tag)), "{page}");
}

fn other_cards_get_plots_of_their_own() {
    let run = |gpu, kernel| fewest(gpu, kernel).to_string();
    let report = WrittenReport::of(&[
        ("a/fp32.json", run("First", "naive")),
        ("a/try.json", run("First", "mine")),
        ("b/fp32.json", run("Second", "tile-2d")),
    ]);
    assert_says(&report.read("ladder.svg"), &["First", "naive", "mine"]);
    assert_says(&report.read("ladder-2.svg"), &["Second", "tile-2d"]);
    assert!(!report.read("ladder.svg").contains("tile-2d"));
}

fn runs_share_a_plot_unless_a_kernel_of_both_differs() {
    let run = |kernel: &str, digests: Value| {
        let mut results = fewest("A card", kernel);
        (results["kernels_hash"], results["kernel_digests"]) = (kernel.into(), digests);
        results.to_string()
    };
    let report = WrittenReport::of(&[
        ("a.json", run("naive", json!({"naive.cu": "1"}))),
        ("b.json", run("tile-1d", json!({"pack.cu": "2"}))),
        ("c.json", run("tile-2d", json!({"pack.cu": "3"}))),
    ]);
    assert_says(&report.read("ladder.svg"), &["naive", "tile-1d"]);
    assert_says(&report.read("ladder-2.svg"), &["tile-2d"]);
    assert_says(&report.read("report.md"), &["Kernel sources naive, tile-1d."]);
}

fn each_ladder_and_type_is_plotted_apart() {
    let run = |dtype: &str, kernel| fewest("A card", kernel).to_string().replace("f32", dtype);
    let report = WrittenReport::of(&[
        ("a.json", run("f32", "naive")),
        ("b.json", run("bf16", "mma")),
        ("c.json", run("f16", "wgmma")),
    ]);
    for (name, shown, others) in [
        ("ladder.svg", "naive", "mma"),
        ("ladder-2.svg", "mma", "wgmma"),
        ("sizes-2.svg", "mma", "wgmma"),
    ] {
        assert!(report.read(name).contains(shown) && !report.read(name).contains(others), "{name}");
    }
    assert_says(&report.read("report.md"), &["| 1000x1000x1000 NN f16 | wgmma "]);
}

fn products_with_a_vector_get_their_bandwidth_and_its_model() {
    let mut results = fewest("A card", "auto");
    let row = |(kernel, op, layout, n, seconds): (&str, &str, &str, usize, f64)| {
        let mut row = results["rows"][0].clone();
        (row["kernel"], row["op"], row["layout"]) = (kernel.into(), op.into(), layout.into());
        (row["m"], row["n"], row["k"]) = (n.into(), n.into(), 1.into());
        (row["seconds"], row["workspace_bytes"]) = (seconds.into(), 0.into());
        row
    };
    let rows = [
        ("symv-plain", "symv", "L", 1000, 1e-5),
        ("gemv-dot", "gemv", "T", 1000, 6e-6),
        ("gemv-dot", "gemv", "T", 2000, 18e-6),
    ]
    .map(row);
    for count in [1, 3] {
        (results["suite"], results["rows"]) = ("level2".into(), rows[..count].into());
        let plot = WrittenReport::of(&[("a.json", results.to_string())]).read("bandwidth.svg");
        assert_says(&plot, &["symv-l, f32", "symv-plain", "cuBLAS"]);
        assert_eq!(
            (plot.contains("model of symv-plain"), plot.contains("NaN")),
            (count == 3, false)
        );
    }
}

fn a_suite_of_many_problems_gets_its_ratios() {
    let mut results = fewest("A card", "auto");
    let row = |index: usize| {
        let mut row = results["rows"][0].clone();
        let is_f64 = index % 2 == 1;
        row["dtype"] = if is_f64 { "f64" } else { "f32" }.into();
        row["baseline_seconds"] = [1e-4, 5e-5, 4e-4, 8e-4][index % 4].into();
        (row["batch"], row["chosen"]) = ((index + 1).into(), "*tiny*".into());
        row
    };
    results["rows"] = (0..200).map(row).collect();
    let unnamed = results.to_string();
    (results["suite"], results["peak_gbps"]) = ("sweep".into(), 2400.into());
    let report = WrittenReport::of(&[("a.json", results.to_string()), ("b.json", unnamed)]);
    assert_says(
        &report.read("report.md").replace(' ', ""),
        &[
            "|2of1000x1000x1000NNf64|\\*tiny\\*|100.0µs|0.0%|50.0µs|0.500x|40.00|20.0%|",
            "|f32|100|2.000x|1.000x|1000x1000x1000NN|0|",
            "|f64|100|2.000x|0.500x|2of1000x1000x1000NNf64|50|",
        ],
    );
    assert_says(&report.read("ratios.svg"), &["auto, f32", "auto, f64", "cuBLAS"]);
    for name in PLOTS.map(|name| name.replace(".svg", "-2.svg")) {
        assert!(!report.read(&name).contains("NaN"), "{name}");
    }
}

fn bad_results_are_named_and_nothing_is_written() {
    let good = fewest("A card", "mine").to_string();
    for (bad, cause) in [
        (good[..40].to_owned(), "EOF"),
        ("{\n  \"form".to_owned(), "EOF"),
        (String::new(), "it is empty"),
        ("\0\0\n".to_owned(), "it is empty"),
        (format!("{}[]}}", &good[..good.find("[").unwrap()]), "it has no rows"),
        (good.clone() + &" ".repeat(16 << 20), "16 MiB"),
        (good.replace("\"format\":1", "\"format\":2"), "format 2"),
        (good.replace("\"seconds\":0.0001", "\"seconds\":0"), "impossible"),
        (good.chars().flat_map(|c| [c, '\0']).collect(), "not UTF-8"),
        (good.replace("\"m\":1000,", ""), "missing field `m`"),
    ] {
        let report = WrittenReport::of(&[("a.json", good.clone()), ("b.json", bad)]);
        report.1.failed(2, &["in/b.json", cause]);
        assert!(!report.0.path().join("out").exists());
    }
    WrittenReport::of(&[("notes.txt", good)]).1.failed(2, &["holds no results"]);
    WrittenReport::of(&[]).1.failed(2, &["No such file"]);
}
