//! `ladder profile` and `ladder call`, with Nsight Compute and without.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use gemm_ladder::lab::case::Layout;
use gemm_ladder::lab::counts::Counts;
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice};
use gemm_ladder::lab::profile::measures;
use gemm_ladder::lab::results::{Results, recorded};
use gemm_ladder::lab::sources;

use crate::support::{CommandOutput, assert_says, ladder, ladder_in, program};

crate::tests! {
    Nothing => [
        with_no_gpu_it_shows_the_recorded_profile,
        the_counters_of_another_type_or_routine_are_not_shown,
        with_no_gpu_a_file_is_compiled_and_checked,
        bad_usage_is_named,
        each_rung_s_diagnosis_leads_to_the_next,
        the_emulator_diagnoses_a_reader_s_kernel,
        the_emulator_s_counts_are_within_a_tenth_of_nsight_compute_s,
        the_emulator_counts_the_layout_that_is_asked_for,
        an_inner_loop_is_printed,
    ],
    Gpu => [without_ncu_it_gives_the_fix_and_the_timings, forbidden_counters_get_the_fix],
    Request => [
        it_counts_every_launch_of_one_call,
        it_profiles_a_reader_s_kernel_with_its_source_lines,
    ],
}

const SIDE_BY_SIDE: &[&str] = &[
    "| duration in the profiler ",
    "| compute throughput ",
    "| memory throughput ",
    "| sectors per load request ",
    "| shared bank conflicts ",
    "| occupancy ",
    "| registers ",
    "| mix: multiply-adds ",
    "| stall: ",
    " ratio |",
];

fn the_counters_of_another_type_or_routine_are_not_shown() {
    for (subjects, is_shown) in [
        ("cublas", true),
        ("cublas --dtype f16", true),
        ("modular-int8 cublas", false),
        ("--all --dtype f64", false),
        ("cublas --dtype c32", false),
        ("gemv-dot cublas --op gemv-t --shape 64", false),
    ] {
        let printed = ladder(&format!("profile {subjects} --device emulator")).succeeded();
        for words in ["RECORDED", "What holds cublas back"] {
            assert_eq!(printed.contains(words), is_shown, "{subjects}: {printed}");
        }
    }
}

fn with_no_gpu_it_shows_the_recorded_profile() {
    let printed = ladder("profile tile-2d cublas --device emulator").succeeded();
    assert_says(&printed, &["take a GPU", "| spills |", "RECORDED on an NVIDIA H100"]);
    assert_says(&printed, SIDE_BY_SIDE);
    assert!(!printed.contains("| vectorized"));

    let printed = ladder("profile mma wgmma --device emulator").succeeded();
    assert_says(&printed, &["RECORDED", "NN bf16", "| tensor cores busy ", "hgemm_wgmma_bf16_nn"]);

    let printed = ladder("profile naive --device emulator --json").json();
    assert!(printed["measured"].is_null() && printed["missing"].is_string());
    assert_eq!(printed["recorded"]["rows"][0]["launches"][0]["name"], "sgemm_naive");
    ladder("profile naive --device emulator --out .").failed(1, &["no profile was written"]);
}

fn with_no_gpu_a_file_is_compiled_and_checked() {
    let folder = tempfile::tempdir().unwrap();
    let profile = |text| {
        fs::write(folder.path().join("my.cu"), text).unwrap();
        ladder_in(folder.path(), "profile my.cu --device emulator")
    };
    let printed = profile(include_str!("user_kernel/textbook.cu")).succeeded();
    assert_says(&printed, &["| my.cu ", "passed", "| registers |"]);
    profile("no such syntax").failed(2, &["DOES NOT COMPILE"]);
}

fn each_rung_s_diagnosis_leads_to_the_next() {
    let chapters = |name: &str| {
        let printed = ladder(&format!("profile {name} --device emulator --json")).json();
        let findings = printed["diagnoses"][0]["findings"].as_array().unwrap().clone();
        assert!((2..=3).contains(&findings.len()), "{name}: {findings:?}");
        Vec::from_iter(findings.iter().map(|one| one["chapter"].as_str().unwrap().to_owned()))
    };
    let rungs: Vec<_> = gemm_ladder::rungs().collect();
    let half = rungs.iter().position(|rung| rung.name() == "mma").unwrap();
    let last = rungs.iter().position(|rung| rung.name() == "wgmma-cluster").unwrap();
    // No counter tells the order of the tiles from the size of the product.
    let on_tensor_cores =
        rungs[half..=last].windows(2).filter(|pair| pair[1].name() != "mma-bands");
    for pair in rungs[..8].windows(2).chain(on_tensor_cores) {
        let next = format!("docs/book/{}", sources::chapter(pair[1]));
        assert!(
            chapters(pair[0].name()).contains(&next),
            "{pair:?}: {:?}",
            chapters(pair[0].name())
        );
    }
    let printed = ladder("profile naive --device emulator").succeeded();
    assert!(printed.starts_with("What holds naive back"), "{printed}");
    assert_says(printed.lines().nth(1).unwrap(), &["1. sectors per load request: 16.5"]);
}

fn the_emulator_diagnoses_a_reader_s_kernel() {
    let folder = tempfile::tempdir().unwrap();
    ladder_in(folder.path(), "exercise bug-bank").succeeded();
    let printed = ladder_in(folder.path(), "profile bug-bank.cu --device emulator").succeeded();
    let opening: String = printed.split_inclusive('\n').take(4).collect();
    assert_says(
        &opening,
        &["by the emulator's counts", "1. shared bank conflicts", "07-warp-tiling.md"],
    );
}

fn the_emulator_s_counts_are_within_a_tenth_of_nsight_compute_s() {
    let (emulator, profile) =
        (LabDevice::open(DeviceId::Emulator).unwrap(), recorded("profile").unwrap());
    for (kernel, row) in Kernel::every_rung().into_iter().zip(&profile.rows).take(7) {
        let counts = Counts::of(&emulator, kernel, Layout::NN).unwrap().unwrap();
        assert_eq!(kernel.name(), row.kernel);
        for ((label, value), measured) in measures::beside_the_emulator(row) {
            // Even a kernel with no shared memory has a few wavefronts on a card.
            let counted = value(&counts);
            let slack = if counted == 0.0 { 1e-3 } else { 0.1 * measured };
            assert!(
                (counted - measured).abs() <= slack,
                "{kernel}, {label}: {counted}, {measured}"
            );
        }
    }
}

/// The figures are those of the chapter on `mma`.
fn the_emulator_counts_the_layout_that_is_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    ladder_in(folder.path(), "try --from mma my.cu").succeeded();
    for (layout, loads) in [("NT", "1.50"), ("TN", "3.00")] {
        let command = format!("profile my.cu --layout {layout} --device emulator");
        let printed = ladder_in(folder.path(), &command).succeeded();
        assert_says(&printed, &[&format!("shared loads per mma: {loads}")]);
    }
}

fn an_inner_loop_is_printed() {
    let printed = ladder("profile tile-2d wgmma --inner-loop --device emulator").succeeded();
    assert_says(
        &printed,
        &["sgemm_tile_2d_nn on sm_90", " 2048 FFMA", "hgemm_wgmma_bf16_nn", "HGMMA.64x256x16"],
    );

    let folder = tempfile::tempdir().unwrap();
    ladder_in(folder.path(), "try --from smem-blocking my.cu").succeeded();
    let printed =
        ladder_in(folder.path(), "profile my.cu -D BK=32 --inner-loop --device emulator:sm_75");
    assert_says(&printed.succeeded(), &["sgemm_my on sm_75", " 32 FFMA", "LDS"]);
    ladder("profile cublas --inner-loop --device emulator")
        .failed(2, &["takes a rung or a .cu file"]);
}

fn bad_usage_is_named() {
    ladder("profile").failed(2, &["<RUNG>"]);
    ladder("profile fastest").failed(2, &["no rung `fastest`", "cublas"]);
    ladder("profile naive coalesced tile-1d").failed(2, &["tile-1d"]);
    ladder("profile naive -D BM=8").failed(2, &[".cu file"]);
    ladder("profile mma naive").failed(2, &["naive takes f32, not bf16"]);
    ladder("profile missing.cu").failed(2, &["missing.cu"]);
    ladder("call naive --device emulator").failed(1, &["takes a GPU"]);
}

fn profile_with(ncu: &Path) -> String {
    let mut command = Command::new(program());
    command.args("profile tile-2d vectorized --shape 512".split(' ')).env("NCU", ncu);
    let printed = CommandOutput::of(&mut command).succeeded();
    assert_says(&printed, &["No counters were read", "512x512x512 NN", "| spills |", "RECORDED"]);
    printed
}

fn without_ncu_it_gives_the_fix_and_the_timings() {
    assert_says(&profile_with("/no/such/ncu".as_ref()), &["Install Nsight Compute"]);
}

/// A stand-in for ncu gives the error's code, since a test cannot change the driver's setting.
fn forbidden_counters_get_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    let ncu = folder.path().join("ncu");
    let script = "#!/bin/sh\n[ $1 = --version ] && echo Version 1.0 && exit\n\
                  echo ==ERROR== ERR_NVGPUCTRPERM; exit 1";
    fs::write(&ncu, script).unwrap();
    fs::set_permissions(&ncu, fs::Permissions::from_mode(0o755)).unwrap();
    assert_says(&profile_with(&ncu), &["NVreg_RestrictProfilingToAdminUsers=0", "rented"]);
}

fn it_counts_every_launch_of_one_call() {
    let folder = tempfile::tempdir().unwrap();
    let printed =
        ladder_in(folder.path(), "profile stream-k cublas --shape 1024 --layout NT --out 5%p")
            .succeeded();
    assert_says(&printed, SIDE_BY_SIDE);
    assert_says(&printed, &["--clock-control none", "call stream-k --shape 1024x1024x1024"]);
    assert!(folder.path().join("5%p/stream-k-1024x1024x1024-NT.ncu-rep").is_file());

    let results = Results::read(&folder.path().join("5%p/profile.json")).unwrap();
    let launches = &results.rows[0].launches;
    let names: Vec<_> = launches.iter().map(|launch| &launch.name).collect();
    assert_eq!(names, ["pack_f32_t", "pack_f32_t", "sgemm_stream_k"]);
    let least = 1024f64.powi(3) / 32.0;
    assert!((least..least * 1.01).contains(&launches[2].opcodes["FFMA"]));
    assert!(!results.baselines[0].launches.is_empty());
    assert!(results.all().all(|row| row.dram_bytes().is_some()));
}

fn it_profiles_a_reader_s_kernel_with_its_source_lines() {
    let folder = tempfile::tempdir().unwrap();
    ladder_in(folder.path(), "try --from tile-2d my.cu").succeeded();
    let (file, header) = (folder.path().join("my.cu"), folder.path().join("own.cuh"));
    fs::write(&header, "DEVICE float fused(float x, float y, float z) { return fmaf(x, y, z); }")
        .unwrap();
    let text = fs::read_to_string(&file).unwrap().replace("fmaf(", "fused(");
    fs::write(&file, text.replacen("namespace {", "#include \"own.cuh\"\nnamespace {", 1)).unwrap();
    let printed =
        ladder_in(folder.path(), "profile my.cu -D BK=16 --shape 512 --out . --json").json();
    assert_eq!(printed["measured"]["rows"][0]["launches"][0]["name"], "sgemm_my_nn");

    [file, header].iter().try_for_each(fs::remove_file).unwrap();
    let mut ncu = Command::new("ncu");
    ncu.args(["--import", printed["reports"][0].as_str().unwrap()]);
    let source =
        CommandOutput::of(ncu.args(["--page", "source", "--print-source", "cuda,sass", "--csv"]))
            .succeeded();
    assert_says(
        &source,
        &["a_tile.at[row + i][k]", "from_first.or_zero(row, col)", "fmaf(x, y, z)"],
    );
}
