//! `ladder explain`.

use serde_json::Value;

use crate::support::{assert_says, ladder};

crate::tests! {
    Nothing => [
        it_names_the_kernel_and_why_each_other_lost,
        it_plans_for_an_epilogue,
        it_says_what_binds,
        it_says_what_to_change,
        it_refuses_what_cannot_be_multiplied,
    ],
    Gpu => [on_a_gpu_it_measures_too],
}

fn explained(options: &str) -> Value {
    ladder(&format!("explain --device emulator --json {options}")).json()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn it_names_the_kernel_and_why_each_other_lost() {
    let tall = explained("--shape 40x40x3000000 --layout TN --dtype f64");
    let (first, others) = tall["kernels"].as_array().unwrap().split_first().unwrap();
    let [m, n, _] = [0, 1, 2].map(|side| number(&first["tile"][side]));
    let padded = (40.0 / m).ceil() * m * (40.0 / n).ceil() * n;
    assert!((number(&first["waste"]) - (1.0 - 1600.0 / padded)).abs() < 1e-3);
    assert!(first["lost_because"].is_null() && number(&first["slices"]) > 30.0);
    assert_eq!(tall["launches"][1], "reduce_f64");
    assert!(number(&tall["workspace_bytes"]) >= number(&first["slices"]) * 1600.0 * 8.0);
    assert!(others.len() >= 3 && tall["measured"].is_null());
    for other in others {
        assert!(number(&other["estimated_seconds"]) >= number(&first["estimated_seconds"]));
        assert!(other["lost_because"].is_string());
    }
    let largest = others.iter().find(|kernel| kernel["name"] == "dmma-128x128").unwrap();
    assert_eq!(largest["lost_because"], "more of its tiles is padding");

    for (dtype, plain) in [("f64", "dmma-128x128"), ("f32", "stream-k")] {
        let large = explained(&format!("--shape 8192 --dtype {dtype} --precision split"));
        let found = large["kernels"].as_array().unwrap().iter().find(|x| x["name"] == plain);
        assert_eq!(found.unwrap()["lost_because"], "its arithmetic has a lower peak");
    }

    let in_pieces = &explained("--shape 8192 --precision split")["kernels"][0];
    assert!(number(&in_pieces["slices"]) > 1.0 && number(&in_pieces["waste"]) == 0.0);

    let words = ladder("explain --device emulator --shape 300").succeeded();
    assert_says(&words, &["on an H100", "waves", "workspace", "least time", "too few tiles"]);
    let words = ladder("explain --device emulator:sm_80 --shape 9000 --dtype f16").succeeded();
    assert_says(&words, &["on an A100", "hgemm_mma_pipelined_f16_nn"]);
}

fn it_plans_for_an_epilogue() {
    let options = "--shape 8192x768x768 --layout NT --dtype bf16 --epilogue";
    let fused = explained(&format!("{options} bias-gelu"));
    assert_eq!(fused["problem"], "8192x768x768 NT bf16 bias-gelu");
    assert_eq!(fused["launches"].as_array().unwrap().len(), 1);
    ladder(&format!("explain {options} relu")).failed(2, &["none, bias or bias-gelu"]);
}

fn it_says_what_binds() {
    let limits = |options| explained(options)["limits"].clone();
    let [cube, batch] = ["--shape 8192", "--shape 64 --batch 5000 --dtype f16"].map(limits);
    assert_eq!(
        [&cube["bound"], &batch["bound"], &limits("--shape 20")["bound"]],
        ["compute", "memory", "launch"]
    );
    let tflops = 2.0 * 8192f64.powi(3) / number(&cube["least_seconds"]) / 1e12;
    let gbps = 5000.0 * 3.0 * 64.0 * 64.0 * 2.0 / number(&batch["least_seconds"]) / 1e9;
    assert_eq!([tflops.round(), gbps.round()], [67.0, 3352.0]);
}

fn it_says_what_to_change() {
    let changes = |options| -> Vec<String> {
        let all = explained(options)["advice"].as_array().unwrap().clone();
        all.iter().map(|advice| advice["change"].as_str().unwrap().into()).collect()
    };
    assert_says(&changes("--shape 1001x1003x1005 --dtype f16").concat(), &["1001x1008x1008"]);
    assert_says(&changes("--shape 6000").concat(), &["`split`", "`tf32`", "bf16"]);
    assert_says(&changes("--shape 32 --dtype f16").concat(), &["as a batch"]);
    assert_says(&changes("--shape 1001x1024x1024 --layout TN --dtype f16").concat(), &["layout N"]);
    assert!(changes("--shape 8192 --dtype bf16").is_empty());
}

fn it_refuses_what_cannot_be_multiplied() {
    for (options, cause) in [
        ("--shape 0", "not a whole number"),
        ("--shape 8 --batch 0", "--batch"),
        ("--shape 8 --dtype f64 --precision tf32", "not f64"),
        ("--shape 8 --dtype c32 --epilogue bias", "c32 takes no bias"),
        ("--shape 8 --dtype f64 --out-dtype f32", "not in f32"),
        ("--shape 2000000000 --batch 2000000000", "more than any memory"),
        ("--shape 100000000x100000000x1", "tiles"),
    ] {
        let run = ladder(&format!("explain --device emulator {options}"));
        assert_eq!(run.status, 2, "{options}: {}", run.stderr);
        assert_says(&run.stderr, &[cause]);
    }
}

fn on_a_gpu_it_measures_too() {
    let all = ladder("explain --device 0 --json --shape 300x200x900 --batch 3").json();
    let seconds = number(&all["measured"]["seconds"]);
    assert!(seconds > number(&all["limits"]["least_seconds"]) && seconds < 1e-3);
    assert_eq!(number(&all["kernels"][0]["measured_seconds"]), seconds);
    assert!(number(&all["kernels"][1]["measured_seconds"]) > 0.0);
    assert!(number(&all["measured"]["host_seconds"]) > 0.0);
}
