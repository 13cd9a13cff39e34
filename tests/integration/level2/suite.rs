//! Every level-2 kernel passes the checker's suite, and gives the same bits every time.

use gemm_ladder::lab::case::Case;
use gemm_ladder::lab::check::Scope;
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice, Setup};

use crate::suite::assert_passes;
use crate::support::{Rig, assert_says, ladder, trial};

crate::tests! {
    Nothing => [the_command_checks_a_case_on_several_devices, the_command_names_what_a_kernel_computes],
    Gpu => [
        every_kernel_passes,
        every_kernel_gives_the_same_bits_on_every_run,
        a_large_matrix_is_right_on_one_device_and_on_three,
        the_benchmark_times_both_baselines,
    ],
    Hopper => [the_emulator_gives_the_bits_of_the_gpu],
}

fn every_kernel_passes(device: &LabDevice) {
    assert_passes(device, &Kernel::every_level2_kernel(), &Scope::Full, 250);
}

/// Of each kernel on each of these cases that it takes.
fn bits(device: &LabDevice, side: usize) -> Vec<Vec<u64>> {
    let mut all = Vec::new();
    for fields in [
        "NN,op=gemv-n,dtype=bf16,out=f32,pad=1:0:0",
        "TN,op=gemv-c,dtype=c32,imaginary=0.3:-0.1,inc=-2:3",
        "TN,op=gemv-n,dtype=f64,devices=0:0:0,block=40",
        "TN,op=symv-l,offset=1:0:0",
        "NN,op=hemv-u,dtype=c64,imaginary=0.7:0",
        "TN,op=hemv-u,dtype=c32,devices=0:0",
    ] {
        let case = format!("{side}x1x{side},{fields},alpha=1.1,beta=-0.7");
        let (trial, case) = (&mut trial(device, &case), case.parse().unwrap());
        let able = Kernel::every_level2_kernel()
            .into_iter()
            .filter(|kernel| kernel.require_case(&case).is_ok());
        all.extend(able.map(|kernel| Rig::new(device, kernel).checked(trial)));
    }
    assert_eq!(all.len(), 13);
    all
}

/// On the emulator, each seed is another order of threads and blocks.
fn every_kernel_gives_the_same_bits_on_every_run(device: &LabDevice) {
    let side = if device.is_emulator() { 601 } else { 5001 };
    let run = |seed| bits(&LabDevice::open(Setup { seed, ..device.setup }).unwrap(), side);
    let first = run(0);
    assert!(run(1) == first && run(2) == first);
}

fn the_emulator_gives_the_bits_of_the_gpu() {
    let open = |choice: DeviceId| LabDevice::open(Setup { sms: Some(3), ..choice.into() }).unwrap();
    assert!(bits(&open(DeviceId::Gpu(0)), 1101) == bits(&open(DeviceId::Emulator), 1101));
}

/// With more tiles than the card holds at once, and bands above the least.
fn a_large_matrix_is_right_on_one_device_and_on_three(device: &LabDevice) {
    let n = if device.is_emulator() { 1801 } else { 12001 };
    let forms = [
        "TN,op=gemv-n",
        "NN,op=gemv-t,dtype=f16",
        "TN,op=symv-u,dtype=f64",
        "TN,op=hemv-l,dtype=c32",
        "TN,op=hemv-u,dtype=c64",
    ];
    let on = |list: &'static str| forms.map(|form| format!("{n}x1x{n},{form},data=integers{list}"));
    let cases: Vec<Case> =
        [on(""), on(",devices=0:0:0")].concat().iter().map(|case| case.parse().unwrap()).collect();
    assert_passes(device, &[Kernel::AUTO], &Scope::Only(cases), 8);
}

fn the_command_checks_a_case_on_several_devices() {
    let case = "70x1x70,TN,op=hemv-l,dtype=c64,inc=-2:3,devices=0:0:0,block=8";
    let reports = ladder(&format!("check --device emulator --case {case} --json")).json();
    let passed = reports.as_array().unwrap().iter().filter(|report| report["passed"] == 1);
    assert_eq!(
        passed.map(|report| &report["kernel"]).collect::<Vec<_>>(),
        ["symv-once", "symv-buffered"]
    );
}

fn the_command_names_what_a_kernel_computes() {
    for (line, words) in [
        ("check --rung symv-once --case 8", "symv-once computes only SYMV and HEMV"),
        ("check --rung naive --case 8x1x8,op=gemv-n", "naive computes only GEMM"),
        ("check --case 8x1x9,op=symv-u", "takes a square matrix"),
        ("bench --suite fp32 --op gemv-n", "are for the suite `level2`"),
        ("bench --devices 0,x", "indices of 1 to 8 GPUs"),
        ("explain --shape 8 --op gemv-n", "one of syrk-u"),
        ("profile symv-once", "symv-once computes only SYMV and HEMV"),
        ("try --from symv-once my.cu", "a rung of GEMM"),
    ] {
        ladder(&format!("{line} --device emulator")).failed(2, &[words]);
    }
    let explained = ladder("explain --shape 1x5000x3000 --device emulator").succeeded();
    assert_says(&explained, &["gemv_axpy_f32, finish_f32", "bound by    memory"]);
}

fn the_benchmark_times_both_baselines() {
    let results =
        ladder("bench --op gemv-c,hemv-l --dtype c32 --shape 1500 --devices 0,0 --json").json();
    let rows = results["rows"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| &row["op"]).collect::<Vec<_>>(), ["gemv", "hemv"]);
    assert!(rows.iter().all(|row| row["baseline_seconds"].is_f64() && row["n"] == 1500));
    assert!(rows[0]["atomics_seconds"].is_null() && rows[1]["atomics_seconds"].is_f64());
}
