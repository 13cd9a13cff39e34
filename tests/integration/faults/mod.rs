//! Proof that the checker and the emulator can fail: faults planted in the real kernels' sources.

pub mod edited_rung;
mod epilogue_table;
mod half_table;
mod level2_table;
mod split_table;
mod table;
mod tile_table;

use edited_rung::EditedRung;
use gemm_ladder::lab::bench::suite::Job;
use gemm_ladder::lab::bench::{Bench, Gpu};
use gemm_ladder::lab::case::{Layout, Shape, TypePair};
use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice, Setup};
use gemm_ladder::lab::results::{self, Results, Suite};
pub use table::TRAILING_BARRIER;
use table::{BLIND, FAULTS, Fault, HARMLESS, Shows};

use crate::harness::{Needs, Test};
use crate::support::{assert_says, ladder};

pub fn tests() -> Vec<Test> {
    let mut tests = others::tests();
    let mut add = |name: &str, how: &str, needs, run: Box<dyn FnOnce() + Send>| {
        tests.push(Test::new(&format!("faults::{name}::{how}"), needs, run));
    };
    for &Fault { name, variant, caught_as, shows } in [
        FAULTS,
        half_table::FAULTS,
        split_table::FAULTS,
        tile_table::FAULTS,
        level2_table::FAULTS,
        epilogue_table::FAULTS,
    ]
    .into_iter()
    .flatten()
    {
        let emulated = move |checks, words| {
            Box::new(move || {
                assert_caught(DeviceId::Emulator, variant.build_for_emulator(checks), words)
            })
        };
        add(name, "on_emulator", Needs::Nothing, emulated(true, caught_as));
        if let Shows::OnEmulator(words) | Shows::Everywhere(words) = shows {
            add(name, "on_emulator_by_output_alone", Needs::Nothing, emulated(false, words));
        }
        if let Shows::Everywhere(words) = shows {
            let run = move || assert_caught(DeviceId::Gpu(0), variant.build_for_gpu(), words);
            add(name, "on_gpu", Needs::Request, Box::new(run));
        }
    }
    for &(name, variant) in HARMLESS.iter().chain(half_table::HARMLESS) {
        let run = move || assert_passes(DeviceId::Emulator, variant.build_for_emulator(true));
        add(name, "passes_on_emulator", Needs::Nothing, Box::new(run));
        let run = move || assert_passes(DeviceId::Gpu(0), variant.build_for_gpu());
        add(name, "passes_on_gpu", Needs::Request, Box::new(run));
    }
    tests
}

fn failures(setup: impl Into<Setup>, kernel: Kernel, scope: &Scope) -> Vec<String> {
    let reports = check::run(&LabDevice::open(setup).unwrap(), &[kernel], scope).unwrap();
    assert_eq!(check::verdict(&reports).is_ok(), reports[0].failures.is_empty());
    reports.into_iter().flat_map(|report| report.failures).collect()
}

/// It goes through the quick cases until one fails in these words.
fn assert_caught(choice: DeviceId, kernel: Kernel, words: &[&str]) {
    let mut others = Vec::new();
    for case in check::cases::suite(&LabDevice::open(choice).unwrap(), kernel, false).unwrap() {
        for failure in failures(choice, kernel, &Scope::Only(vec![case])) {
            if words.iter().all(|word| failure.contains(word)) {
                let command = format!("To reproduce: ladder check --rung {kernel} --case ");
                return assert_says(&failure, &[&command]);
            }
            others.push(failure);
        }
    }
    panic!("no failure says {words:?}:\n{}", others.join("\n"))
}

fn assert_passes(choice: DeviceId, kernel: Kernel) {
    assert_eq!(failures(choice, kernel, &Scope::Quick), [""; 0]);
}

mod others {
    use super::*;

    crate::tests! {
        Nothing => [
            the_printed_command_reproduces_a_failure,
            the_seed_decides_the_order_of_threads,
            an_impossible_tiling_does_not_compile,
        ],
        Request => [a_wrong_kernel_gets_no_speed],
    }

    /// The command has only the right kernels, so the faulty one is given its options here.
    fn the_printed_command_reproduces_a_failure() {
        let racy = TRAILING_BARRIER.build_for_emulator(true);
        let setup = Setup { seed: 77, sms: Some(2), ..DeviceId::Emulator.into() };
        let failure = failures(setup, racy, &Scope::Quick).pop().unwrap();
        let line = failure.split_once("To reproduce: ladder ").unwrap().1;
        assert_eq!(ladder(&format!("{line} --json")).json()[0]["passed"], 1);

        let option = |name| line.split(' ').skip_while(|word| *word != name).nth(1).unwrap();
        let again = Setup {
            choice: option("--device").parse().unwrap(),
            ptx: line.contains("--ptx"),
            sms: option("--sms").parse().ok(),
            budget: None,
            seed: option("--seed").parse().unwrap(),
        };
        let case = Scope::Only(vec![option("--case").parse().unwrap()]);
        assert_eq!(failures(again, racy, &case), [failure.as_str()]);
    }

    fn the_seed_decides_the_order_of_threads() {
        let racy = TRAILING_BARRIER.build_for_emulator(false);
        let case = Scope::Only(vec!["128x128x96".parse().unwrap()]);
        let what_is_wrong = |seed| {
            let failure =
                failures(Setup { seed, ..DeviceId::Emulator.into() }, racy, &case).remove(0);
            failure.lines().next().unwrap().to_owned()
        };
        assert_eq!(what_is_wrong(1), what_is_wrong(1));
        assert_ne!(what_is_wrong(1), what_is_wrong(2));
    }

    fn an_impossible_tiling_does_not_compile() {
        let edits = &[("BK = 32;", "BK = 8;"), ("TM = 16, TN = 8;", "TM = 24, TN = 8;")];
        let words = EditedRung { rung: "cp-async", edits }.compile(true).unwrap_err().to_string();
        assert_says(&words, &["the warp tiles must cover the block's tile"]);
        for (rung, edits, rule) in [
            ("mma", &[("WM = 64,", "WM = 48,")], "the warp tiles must cover the block's tile"),
            ("wgmma", &[("BK = 64;", "BK = 32;")], "a step of k must be a panel's 64"),
            ("wgmma", &[("BM = 128,", "BM = 256,")], "the sums must fit the registers"),
            ("wgmma-specialized", &[("BM = 128,", "BM = 192,")], "claim more registers"),
            ("tma-persistent", &[("BM = 128,", "BM = 256,")], "claim more registers"),
            ("wgmma-persistent", &[("BAND = 16;", "BAND = 0;")], "at least one row of tiles"),
            ("wgmma-cluster", &[("CLUSTER = 2,", "CLUSTER = 3,")], "must share the panels of B"),
        ] {
            assert_says(
                &EditedRung { rung, edits }.compile(true).unwrap_err().to_string(),
                &[rule],
            );
        }
    }

    fn a_wrong_kernel_gets_no_speed() {
        let folder = tempfile::tempdir().unwrap();
        let kernels = BLIND.map(|variant| variant.build_for_gpu()).into_iter();
        let kernels: Vec<_> = kernels.chain(["tile-2d".parse().unwrap()]).collect();
        let job = Job::new(Shape::new(256, 256, 256), Layout::NN, TypePair::F32, &kernels);
        let gpu = Gpu::new(LabDevice::open(DeviceId::Gpu(0)).unwrap()).unwrap();
        let mut offered = Vec::new();
        let bench = Bench::for_suite(gpu, Suite::Fp32).unwrap().run(&[job], |_, sampler| {
            offered.push(sampler.name);
            Ok(())
        });
        let destination = results::destination(Some(folder.path()), "fp32").unwrap();
        let failure = bench.unwrap().finish(destination, false).unwrap_err().to_string();
        assert_says(&failure, &["are NaN", "are unwritten", "1 of 65536 elements is wrong"]);

        assert!(!offered.contains(&"naive") && offered.contains(&"tile-2d"), "{offered:?}");
        let rows = Results::read(&folder.path().join("fp32.json")).unwrap().rows;
        assert_eq!(rows.iter().map(|row| &row.kernel).collect::<Vec<_>>(), ["tile-2d"]);
    }
}
