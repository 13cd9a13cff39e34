//! The integration tests, as one program that can be copied to a GPU machine with `ladder` beside
//! it.
//!
//! It has its own harness so that a test runs on every device, and is reported as ignored where the
//! machine lacks what it needs. `--include-ignored` turns that into a failure.

mod accuracy;
mod batches;
mod budget;
mod capture;
mod command;
mod complex;
mod conventions;
mod epilogue;
mod explain;
mod faults;
mod harness;
mod host;
mod known;
mod large;
mod level2;
mod library;
mod matmul;
mod matmul_complex;
mod matmul_epilogue;
mod matmul_symmetric;
mod modular;
mod npy_files;
mod outputs;
mod overhead;
mod profile;
mod properties;
mod rank_k;
mod refusals;
mod report;
mod results;
mod sanitizer;
mod split;
mod structure;
mod suite;
mod support;
mod tiles;
mod user_kernel;

fn main() -> std::process::ExitCode {
    harness::run([
        suite::tests(),
        tiles::tests(),
        known::tests(),
        batches::tests(),
        epilogue::tests(),
        conventions::tests(),
        accuracy::tests(),
        budget::tests(),
        split::tests(),
        modular::tests(),
        complex::tests(),
        rank_k::tests(),
        level2::tests(),
        properties::tests(),
        refusals::tests(),
        large::tests(),
        faults::tests(),
        library::tests(),
        capture::tests(),
        overhead::tests(),
        sanitizer::tests(),
        command::tests(),
        explain::tests(),
        matmul::tests(),
        matmul_complex::tests(),
        matmul_epilogue::tests(),
        matmul_symmetric::tests(),
        outputs::tests(),
        user_kernel::tests(),
        profile::tests(),
        report::tests(),
        results::tests(),
        host::tests(),
    ])
}
