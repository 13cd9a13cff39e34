//! The integration tests, as one program that can be copied to a GPU machine with `ladder` beside it.
//!
//! It has its own harness so that, where there is no GPU, the tests that need one are reported as
//! ignored. `--include-ignored` turns that into a failure.

mod command;
mod contract;
mod filters;
mod host;
mod library;
mod matmul;
mod support;

use std::process::ExitCode;

use gemm_ladder::Ladder;
use libtest_mimic::{Arguments, Trial};

#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Gpu,
    Hopper,
    /// Gigabytes of free GPU memory.
    Memory(usize),
}

type Test = (&'static str, Needs, fn());

/// Lists a module's tests under what each needs.
#[macro_export]
macro_rules! tests {
    ($($needs:expr => [$($test:ident),* $(,)?]),* $(,)?) => {
        pub const TESTS: &[$crate::Test] =
            &[$($((concat!(module_path!(), "::", stringify!($test)), $needs, $test),)*)*];
    };
}

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // Opening a context synchronizes the card, which would break another test's graph capture.
    arguments.test_threads = Some(1);

    let gpu = Ladder::open(0);
    if let (Err(why), false) = (&gpu, arguments.list) {
        eprintln!("The GPU tests are skipped: {why}.");
    }
    let is_met = |needs| match (needs, &gpu) {
        (Needs::Nothing, _) => true,
        (_, Err(_)) => false,
        (Needs::Gpu, Ok(gpu)) => gpu.stream().context().compute_capability().unwrap().0 >= 8,
        (Needs::Hopper, Ok(gpu)) => gpu.stream().context().compute_capability().unwrap() == (9, 0),
        (Needs::Memory(gigabytes), Ok(gpu)) => {
            gpu.stream().context().mem_get_info().unwrap().0 >> 30 >= gigabytes
        }
    };
    let trial = |&(name, needs, test): &Test| {
        let run = move || {
            test();
            Ok(())
        };
        Trial::test(name.trim_start_matches("integration::"), run).with_ignored_flag(!is_met(needs))
    };
    let tests = [
        command::TESTS,
        filters::TESTS,
        host::TESTS,
        matmul::TESTS,
        contract::TESTS,
        library::TESTS,
    ]
    .concat();
    libtest_mimic::run(&arguments, tests.iter().map(trial).collect()).exit_code()
}
