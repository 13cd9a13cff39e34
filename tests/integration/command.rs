//! `ladder list`, `bench`, `check` and `doctor`, as scripts use them.

use gemm_ladder::lab::results::{Results, Timing};

use crate::Needs;
use crate::support::{ladder, ladder_in};

crate::tests! {
    Needs::Nothing => [
        list_gives_every_rung_in_order,
        every_subcommand_has_help_with_an_example,
        bad_usage_exits_with_2_and_names_the_cause,
        a_missing_gpu_exits_with_1_and_gives_the_fix,
        doctor_reports_on_everything_even_without_a_gpu,
    ],
    Needs::Gpu => [
        bench_writes_what_it_prints,
        bench_skips_a_shape_too_large_and_times_the_rest,
        check_tells_skipped_from_passed,
    ],
}

fn list_gives_every_rung_in_order() {
    let listed = ladder("list --json").json();
    let listed = listed.as_array().unwrap();
    assert!(
        listed
            .iter()
            .map(|kernel| &kernel["name"])
            .eq(gemm_ladder::rungs().map(|rung| rung.name()))
    );
    for kernel in listed {
        assert_eq!(
            [&kernel["ladder"], &kernel["dtypes"][0], &kernel["precision"]],
            ["fp32", "f32", "ieee"]
        );
        assert!((16..=255).contains(&kernel["registers"].as_u64().unwrap()));
    }
    let blocking = listed.iter().find(|kernel| kernel["name"] == "smem-blocking").unwrap();
    let [m, n, k] = [0, 1, 2].map(|side| blocking["tile"][side].as_u64().unwrap());
    assert_eq!(blocking["shared_bytes"], 4 * (m + n) * k);
    assert!(ladder("list").succeeded().contains("| cp-async "));
}

fn every_subcommand_has_help_with_an_example() {
    for name in ["list", "bench", "check", "matmul", "doctor"] {
        assert!(
            ladder(&format!("{name} --help"))
                .succeeded()
                .contains(&format!("Example:\n  ladder {name}"))
        );
    }
}

fn bad_usage_exits_with_2_and_names_the_cause() {
    ladder("bench --shape 64x64").failed(2, &["MxNxK"]);
    ladder("bench --shape 64x0x64").failed(2, &["`0`"]);
    ladder("bench --shape 99999999999").failed(2, &["2147483647"]);
    ladder("bench --layout NX").failed(2, &["NN, NT, TN or TT"]);
    ladder("bench --dtype f8").failed(2, &["f32"]);
    ladder("check --rung fastest").failed(2, &["no rung `fastest`", "tile-2d"]);
    ladder("check --device first").failed(2, &["index"]);
}

fn a_missing_gpu_exits_with_1_and_gives_the_fix() {
    for line in ["bench --device 999", "check --device 999"] {
        let run = ladder(line);
        run.failed(1, &[]);
        assert!(
            run.stderr.contains("Install driver") || run.stderr.contains("nvidia-smi"),
            "{}",
            run.stderr
        );
    }
}

fn doctor_reports_on_everything_even_without_a_gpu() {
    let findings = ladder("doctor --json --device 999").json();
    let items = findings.as_array().unwrap().iter().map(|finding| &finding["item"]);
    assert!(items.eq(["driver", "card", "nvcc", "cublas", "profiler"]));
    assert_eq!([&findings[1]["ok"], &findings[2]["ok"]], [false, true]);
}

fn bench_writes_what_it_prints() {
    let folder = tempfile::tempdir().unwrap();
    let printed = ladder_in(
        folder.path(),
        "bench --shape 96x200x64 --layout NT --rung auto --out a/b --json",
    )
    .json();
    let results = Results::read(&folder.path().join("a/b/fp32.json")).unwrap();
    assert_eq!(serde_json::to_value(&results).unwrap(), printed);

    let [row] = &results.rows[..] else { panic!("{results:?}") };
    assert_eq!((&*row.kernel, row.m, row.n, row.k, &*row.layout), ("auto", 96, 200, 64, "NT"));
    assert_eq!(row.timing, Timing::Graph);
    assert!(row.error > 0.0 && row.error < 1e-6 && row.tflops() < results.peak_tflops);
    assert_eq!(row.baseline_seconds, results.baselines.first().map(|baseline| baseline.seconds));
}

fn bench_skips_a_shape_too_large_and_times_the_rest() {
    let run = ladder("bench --shape 2000000000,1024 --rung cp-async --out . --json");
    assert!(run.stderr.contains("too little GPU memory"), "{}", run.stderr);
    assert_eq!(run.json()["rows"][0]["m"], 1024);
    ladder("bench --shape 1000000 --out .")
        .failed(1, &["too little GPU memory", "nothing could be timed"]);
}

fn check_tells_skipped_from_passed() {
    let run = ladder("check --ptx --rung stream-k");
    run.failed(1, &["nothing could be checked"]);
    assert!(run.stdout.contains("skipped"));
}
