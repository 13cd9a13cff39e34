//! `ladder list`, `bench`, `check` and `doctor`, as scripts use them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use gemm_ladder::lab::device::LabDevice;
use gemm_ladder::lab::results::{Results, Timing};
use serde_json::json;

use crate::support::{CommandOutput, assert_says, ladder, ladder_in, program};

crate::tests! {
    Nothing => [
        list_gives_every_rung_in_order,
        every_subcommand_has_help_with_an_example,
        bad_usage_exits_with_2_and_names_the_cause,
        a_missing_gpu_exits_with_1_and_gives_the_fix,
        doctor_reports_on_everything_even_without_a_gpu,
        with_no_gpu_check_announces_the_emulator,
        with_no_gpu_bench_checks_and_shows_the_recorded_results,
        with_no_gpu_bench_shows_the_ladder_that_is_named,
        the_emulator_gives_a_script_no_results,
        a_case_too_large_to_emulate_is_refused_at_once,
    ],
    Hopper => [
        bench_names_each_precision_its_path_and_its_baseline,
        bench_times_each_epilogue_beside_cublaslt,
    ],
    Gpu => [
        bench_writes_what_it_prints,
        bench_takes_its_suite_from_the_type,
        bench_has_a_checked_baseline_for_complex_and_rank_k_products,
        a_bench_that_is_killed_keeps_the_rows_that_it_told_of,
        bench_times_a_batch_of_each_type_and_rotates_it_past_the_cache,
        bench_skips_a_shape_too_large_and_times_the_rest,
        check_tells_skipped_from_passed,
        check_runs_the_cases_that_it_is_given,
        check_gives_each_rung_the_cases_of_its_types,
    ],
}

fn list_gives_every_rung_in_order() {
    let listed = ladder("list --json").json();
    let (listed, tiles) = listed.as_array().unwrap().split_at(gemm_ladder::rungs().count());
    let (tiles, level2) = tiles.split_at(tiles.len() - 6);
    assert!(tiles.iter().all(|kernel| kernel["ladder"] == "shapes"));
    assert!(level2.iter().all(|kernel| kernel["ladder"] == "level2"));
    assert_eq!(level2[5]["dtypes"], json!(["f32", "f64", "c32", "c64"]));
    assert!(tiles.iter().any(|kernel| kernel["dtypes"] == json!(["f64"])));
    assert!(
        listed
            .iter()
            .map(|kernel| &kernel["name"])
            .eq(gemm_ladder::rungs().map(|rung| rung.name()))
    );
    for kernel in listed {
        let (ladder, dtypes) = match kernel["name"].as_str().unwrap() {
            "modular-int8" => ("fp64", json!(["f64"])),
            name if name.contains("mma") => ("half", json!(["f16", "bf16"])),
            _ => ("fp32", json!(["f32"])),
        };
        let precision = match kernel["name"].as_str().unwrap() {
            "tf32" => "tf32",
            "split-tf32" | "split-fp16" | "modular-int8" => "split",
            _ => "ieee",
        };
        assert_eq!([&kernel["ladder"], &kernel["precision"]], [ladder, precision]);
        assert_eq!(kernel["dtypes"], dtypes);
        assert!((16..=255).contains(&kernel["registers"].as_u64().unwrap()));
    }
    let blocking = listed.iter().find(|kernel| kernel["name"] == "smem-blocking").unwrap();
    let [m, n, k] = [0, 1, 2].map(|side| blocking["tile"][side].as_u64().unwrap());
    assert_eq!(blocking["shared_bytes"], 4 * (m + n) * k);
    assert!(ladder("list").succeeded().contains("| cp-async "));
}

fn every_subcommand_has_help_with_an_example() {
    for name in ["list", "bench", "check", "matmul", "profile", "call", "try", "report", "doctor"] {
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
    ladder("bench --dtype f8").failed(2, &["f32, f16, bf16 or f64"]);
    ladder("bench --batch 0").failed(2, &["from 1 to 2147483647"]);
    ladder("bench --suite half --dtype f64").failed(2, &["f64 is timed in the suite `shapes`"]);
    ladder("bench --dtype f64 --rung naive").failed(2, &["naive takes f32, not f64"]);
    ladder("bench --dtype f64 --out-dtype f32").failed(2, &["in its own type, not in f32"]);
    ladder("bench --suite pitfalls --batch 2").failed(2, &["has its own shapes"]);
    ladder("bench --suite fp32 --dtype bf16").failed(2, &["bf16 is timed in the suite `half`"]);
    ladder("bench --dtype f16,f32").failed(2, &["f32 is timed in the suite `fp32`"]);
    ladder("bench --rung mma,naive").failed(2, &["naive takes f32, not bf16"]);
    ladder("bench --dtype f16 --out-dtype bf16").failed(2, &["its own type or in f32"]);
    ladder("bench --precision half").failed(2, &["ieee, split, tf32"]);
    ladder("bench --precision split --dtype f16")
        .failed(2, &["precision split takes f32 or f64, not f16"]);
    ladder("bench --precision ieee --rung split-fp16")
        .failed(2, &["split-fp16 computes at precision split"]);
    ladder("check --precision split --rung naive").failed(2, &["naive computes at precision ieee"]);
    ladder("bench --data gaussian").failed(2, &["uniform, integers, zeros, normal"]);
    ladder("bench --data softmax --dtype bf16").failed(2, &["`softmax` is for f32"]);
    ladder("bench --precision tf32 --data largest").failed(2, &["cannot hold the data `largest`"]);
    ladder("check --rung tf32 --case 8,data=subnormal").failed(2, &["cannot hold", "data="]);
    ladder("bench --epilogue gelu").failed(2, &["none, bias or bias-gelu"]);
    ladder("bench --op gemv-n --epilogue bias").failed(2, &["`level2` takes", "--epilogue"]);
    ladder("check --case 8x1x8,op=gemv-n,bias=rows").failed(2, &["are for GEMM"]);
    ladder("bench --suite accuracy --shape 64").failed(2, &["has its own shapes"]);
    ladder("check --rung mma --case 8").failed(2, &["mma takes f16 or bf16, not f32", "dtype="]);
    ladder("check --rung fastest").failed(2, &["no rung `fastest`", "tile-2d"]);
    ladder("check --device first").failed(2, &["index", "emulator:sm_80"]);
    ladder("check --device emulator --sms 0").failed(2, &["1 to 8"]);
    ladder("check --device emulator --sms 132").failed(2, &["1 to 8"]);
    ladder("check --quick --case 8").failed(2, &["--quick", "--case"]);
    for (case, cause) in [
        ("8x8", "MxNxK"),
        ("8,NX", "NN, NT, TN or TT"),
        ("8,pad=1:2", "three values"),
        ("8,offset=0:-1:0", "`-1`"),
        ("8,pad=0:0:99999999999999999999", "2147483647"),
        ("8,alpha=nan", "1e-9 to 1e9"),
        ("8,beta=1e-60", "1e-9 to 1e9"),
        ("8,dtype=f8", "f32, f16, bf16 or f64"),
        ("8,batch=2,stride=dense:dense:broadcast", "C cannot be broadcast"),
        ("8,out=f16", "in its own type, not in f16"),
        ("8,dtype=f16,data=wild", "is for f32"),
        ("8,gamma=2", "the fields are"),
    ] {
        ladder(&format!("check --case {case}")).failed(2, &[cause]);
    }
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
    assert!(items.eq(["driver", "card", "nvcc", "cublas", "profiler", "emulator"]));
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
    assert!(row.error > 0.0 && row.error < 1e-6 && row.tflops() < results.peak_tflops.unwrap());
    assert_eq!(row.baseline_seconds, results.baselines.first().map(|baseline| baseline.seconds));
}

fn bench_takes_its_suite_from_the_type() {
    let folder = tempfile::tempdir().unwrap();
    let line =
        "bench --shape 333x1001x777 --dtype f16,bf16 --out-dtype f32 --rung mma,auto --out .";
    assert_says(
        &ladder_in(folder.path(), line).succeeded(),
        &["| 333x1001x777 NN bf16-f32 | mma "],
    );
    let results = Results::read(&folder.path().join("half.json")).unwrap();
    let types: Vec<_> = results.all().map(|row| row.types().to_string()).collect();
    assert_eq!(types, ["f16-f32", "f16-f32", "bf16-f32", "bf16-f32", "f16-f32", "bf16-f32"]);
    assert!(results.all().all(|row| row.error < 1e-5 && row.ratio().is_some()));

    // Left to itself, cuBLAS adds up the parts of this one in bf16.
    let results =
        ladder("bench --shape 333x1001x777 --dtype bf16 --rung auto --out . --json").json();
    assert!(results["baselines"][0]["error"].as_f64().unwrap() < 2e-3);
}

fn bench_times_a_batch_of_each_type_and_rotates_it_past_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let line = "bench --shape 24x40x16 --batch 1,3000 --dtype f32,f16,f64 --layout TN --out .";
    let words = ladder_in(folder.path(), line).succeeded();
    assert_says(&words, &["| 3000 of 24x40x16 TN f64 ", "of bandwidth", "geometric mean"]);
    let results = Results::read(&folder.path().join("batched.json")).unwrap();
    assert!(results.rows.iter().map(|row| row.batch).eq([1, 1, 1, 3000, 3000, 3000]));
    assert!(results.rows.iter().all(|row| row.chosen.is_some() && row.ratio().is_some()));
    assert!(results.all().all(|row| row.dtype != "f64" || row.error < 1e-15));
    let in_f16 = results.all().filter(|row| row.dtype == "f16");
    assert!(in_f16.map(|row| row.copies.is_some()).eq([false, true, false, true]));
}

fn bench_times_each_epilogue_beside_cublaslt() {
    let folder = tempfile::tempdir().unwrap();
    let line = "bench --shape 512x768x256 --layout NT --epilogue none,bias,bias-gelu --out .";
    let words = ladder_in(folder.path(), line).succeeded();
    assert_says(&words, &["| 512x768x256 NT bf16 bias-gelu ", "that an epilogue adds"]);
    let results = Results::read(&folder.path().join("models.json")).unwrap();
    let epilogues = results.rows.iter().map(|row| row.epilogue.as_deref());
    assert!(epilogues.eq([None, Some("bias"), Some("bias-gelu")].repeat(2)), "{results:?}");
    for row in results.rows.iter().filter(|row| row.epilogue.is_some()) {
        assert_eq!(row.baseline.as_deref(), Some("cublasLt"), "{row:?}");
    }
}

fn bench_names_each_precision_its_path_and_its_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let line = "bench --shape 512 --data opposed --rung auto,tf32,split-fp16 --out .";
    let words = ladder_in(folder.path(), line).succeeded();
    assert_says(&words, &["| 512x512x512 NN opposed | split-fp16 ", "| split ", "| tf32 parts "]);
    let results = Results::read(&folder.path().join("split.json")).unwrap();
    let ([auto, tf32, split], [off, on]) = (&results.rows[..], &results.baselines[..]) else {
        panic!("{results:?}")
    };
    let precisions = [auto, tf32, split, off, on].map(|row| &*row.precision);
    assert_eq!(precisions, ["ieee", "tf32", "split", "ieee", "tf32"]);
    let baselines = [auto, tf32, split].map(|row| row.baseline_seconds.unwrap());
    assert_eq!(baselines, [off.seconds, on.seconds, off.seconds]);
    assert!(split.error < off.error && off.error < 1e-6 && on.error > 1e-4);
    assert!(split.worst_ratio.unwrap() < 2e-6 && tf32.worst_ratio.unwrap() > 2e-6);
}

/// A call of cuBLAS with the wrong triangle or transposition would fail its check, and the command.
fn bench_has_a_checked_baseline_for_complex_and_rank_k_products() {
    for (options, suite, ops) in [
        ("--dtype c32,c64 --layout NN,TT", "complex", vec!["gemm"; 4]),
        (
            "--op syrk-u,herk-l --dtype f32,c64 --layout NT,TN",
            "syrk",
            ["syrk", "syrk", "herk", "herk"].repeat(2),
        ),
        ("--op syrk-l,herk-u --dtype f64,c32", "syrk", vec!["syrk", "syrk", "herk", "herk"]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let line = format!("bench --shape 300x300x200 {options} --precision ieee --out .");
        assert_says(&ladder_in(folder.path(), &line).succeeded(), &["| worst element |"]);
        let results = Results::read(&folder.path().join(format!("{suite}.json"))).unwrap();
        assert_eq!(Vec::from_iter(results.rows.iter().map(|row| &*row.op)), ops);
        assert!(results.rows.iter().all(|row| row.ratio().is_some() && row.error < 1e-6));
    }
}

fn a_bench_that_is_killed_keeps_the_rows_that_it_told_of() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(program());
    command.args(["bench", "--suite", "sweep", "--out", "."]).current_dir(&folder);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    // The first has been saved by the time of the second.
    let told: Vec<_> = lines.filter(|line| line.contains("TFLOP/s")).take(2).collect();
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
    let results = Results::read(&folder.path().join("sweep.json")).unwrap();
    assert!(told[0].starts_with(&results.rows[0].problem()), "{told:?}");
}

fn check_gives_each_rung_the_cases_of_its_types(device: &LabDevice) {
    let cases = "--case 9,dtype=f16 --case 9,out=f32,dtype=bf16";
    let reports =
        ladder(&format!("check --rung naive,mma,auto {cases} {} --json", device.setup)).json();
    assert_eq!(reports[0]["skipped"], "naive takes f32, not f16");
    assert_eq!([0, 1, 2].map(|index| &reports[index]["passed"]), [0, 2, 2]);
}

fn bench_skips_a_shape_too_large_and_times_the_rest() {
    let run = ladder("bench --shape 2000000000,1024 --rung cp-async --out . --json");
    assert!(run.stderr.contains("too little GPU memory"), "{}", run.stderr);
    assert_eq!(run.json()["rows"][0]["m"], 1024);
    ladder("bench --shape 1000000 --out .")
        .failed(1, &["too little GPU memory", "nothing could be timed"]);
}

fn check_tells_skipped_from_passed(device: &LabDevice) {
    let run = ladder(&format!("check --device {} --ptx --rung stream-k", device.setup.choice));
    run.failed(1, &["nothing could be checked"]);
    assert!(run.stdout.contains("skipped"));
}

fn check_runs_the_cases_that_it_is_given(device: &LabDevice) {
    let cases = "--case 35x79x19,nt,c=col,beta=2,pad=0:1:0,data=integers --case 0x3x3";
    let reports =
        ladder(&format!("check --rung auto,naive {cases} {} --json", device.setup)).json();
    for (index, kernel) in ["auto", "naive"].into_iter().enumerate() {
        assert_eq!([&reports[index]["kernel"], &reports[index]["device"]], [kernel, &device.name]);
        assert_eq!(reports[index]["passed"], 2);
    }
}

fn with_no_gpu(line: &str) -> CommandOutput {
    CommandOutput::of(Command::new(program()).args(line.split(' ')).env("CUDA_VISIBLE_DEVICES", ""))
}

fn with_no_gpu_check_announces_the_emulator() {
    let run = with_no_gpu("check --quick --rung stream-k --json");
    assert_says(&run.stderr, &["Running on the emulator", "no GPU"]);
    assert_eq!(run.json()[0]["device"], "the emulator (sm_90)");
}

fn with_no_gpu_bench_checks_and_shows_the_recorded_results() {
    let words = with_no_gpu("bench --rung coalesced").succeeded();
    let (here, recorded) = words.split_once("RECORDED on an NVIDIA H100").unwrap();
    assert_says(
        here,
        &["Nothing is timed", "Checked on the emulator", "| ok ", "registers", "KiB"],
    );
    assert!(!here.contains("FLOP") && !words.contains("naive"), "{words}");
    assert_says(
        recorded,
        &["not measured on this machine", "| coalesced ", "| cuBLAS ", "TFLOP/s"],
    );
}

fn with_no_gpu_bench_shows_the_ladder_that_is_named() {
    let words = with_no_gpu("bench --rung mma").succeeded();
    assert_says(&words, &["| ok ", "RECORDED", "| mma ", " 8192x8192x8192 bf16 |"]);
    assert!(!words.contains("TF32"), "{words}");

    let words = with_no_gpu("bench --precision tf32").succeeded();
    assert_says(&words, &["| ok ", "RECORDED", "| tf32 ", "errors |"]);
    assert!(!words.contains("split-fp16"), "{words}");
}

fn the_emulator_gives_a_script_no_results() {
    let folder = tempfile::tempdir().unwrap();
    for option in ["--json", "--out results"] {
        let run = ladder_in(folder.path(), &format!("bench --device emulator {option}"));
        run.failed(1, &["takes a GPU"]);
        assert_eq!(run.stdout, "");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

fn a_case_too_large_to_emulate_is_refused_at_once() {
    let start = Instant::now();
    for (case, limit) in [
        ("8192", "about a minute's work"),
        ("2x2x100000000 --rung auto", "--rung naive, which is within its limit"),
        ("1x1x200000000 --rung auto", "about a minute's work"),
        ("8192,dtype=f16", "about a minute's work, which for mma is"),
        ("64,batch=2000000000", "2000000000 times 64x64x64"),
        ("2147483647", "536870912 elements"),
        ("3,pad=2000000000:0:0", "536870912 elements"),
    ] {
        ladder(&format!("check --device emulator --case {case}")).failed(2, &["too large", limit]);
    }
    // However long its sides, an empty product is no work.
    for case in ["2147483647x0x0", "0x2147483647x0", "0x0x2147483647", "1x1x9000000,alpha=0"] {
        ladder(&format!("check --device emulator --rung auto --case {case}")).succeeded();
    }
    assert!(start.elapsed().as_secs() < 20);
}
