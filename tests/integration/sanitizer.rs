//! compute-sanitizer on every kernel. A unit test holds `--quick` to reaching every entry point.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use gemm_ladder::lab::check::{self, Scope};
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice};

use crate::faults;
use crate::support::{CommandOutput, assert_says, program};

crate::tests! {
    Request => [memcheck, racecheck, synccheck, racecheck_finds_a_planted_race],
}

/// Racecheck takes its time over each access to shared memory, and the checker's reference has far
/// more of those than the kernels under test.
const RACECHECK: &str = "racecheck --kernel-name-exclude kns=reference_";

/// `tool` may have options after its name.
fn under(tool: &str, program: PathBuf) -> Command {
    let mut command = Command::new("compute-sanitizer");
    command.arg("--tool").args(tool.split(' '));
    command.args(["--error-exitcode=9", "--target-processes=application-only"]).arg(program);
    command
}

/// With few SMs, small products go round the persistent loops and cut tiles.
fn assert_clean(tool: &str, summary: &str) {
    let all = Kernel::all();
    for build in ["", "--ptx"] {
        let line = format!("check --device 0 --quick --sms 3 {build}");
        let words =
            CommandOutput::of(under(tool, program()).args(line.split_whitespace())).succeeded();
        assert_says(&words, &[summary]);
        let ran = all
            .iter()
            .filter_map(|kernel| kernel.rung())
            .filter(|rung| rung.is_portable() || build.is_empty());
        assert_eq!(words.matches("| ok ").count(), ran.count(), "{words}");
    }
}

fn memcheck() {
    assert_clean("memcheck", "ERROR SUMMARY: 0 errors");
}

fn racecheck() {
    const CLEAN: &str = "RACECHECK SUMMARY: 0 hazards";
    assert_clean(RACECHECK, CLEAN);
    let with_reference = "check --device 0 --rung naive --case 130x70x80".split(' ');
    assert_says(
        &CommandOutput::of(under("racecheck", program()).args(with_reference)).succeeded(),
        &[CLEAN],
    );
}

fn synccheck() {
    assert_clean("synccheck", "ERROR SUMMARY: 0 errors");
}

/// Shows that the sanitizer sees this machine's kernels at all. The test runs itself under it.
fn racecheck_finds_a_planted_race() {
    const INSIDE: &str = "GEMM_LADDER_UNDER_SANITIZER";
    if env::var_os(INSIDE).is_some() {
        let racy = faults::TRAILING_BARRIER.build_for_gpu();
        check::run(&LabDevice::open(DeviceId::Gpu(0)).unwrap(), &[racy], &Scope::Quick).unwrap();
        return;
    }
    let mut command = under(RACECHECK, env::current_exe().unwrap());
    let run = CommandOutput::of(
        command.args(["--ignored", "racecheck_finds_a_planted"]).env(INSIDE, "1"),
    );
    assert_eq!(run.status, 9, "{}{}", run.stdout, run.stderr);
    assert_says(&run.stdout, &["Race reported", "05_tile_2d.cu"]);
}
