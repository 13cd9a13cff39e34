//! `cargo xtask`: the chores of a checkout.

use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask docs            write the docs' tables, plots and excerpts again
       cargo xtask docs --check    fail if one of them is stale
       cargo xtask results         fail if a published file's kernels have changed";

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let outcome = match Vec::from_iter(words.iter().map(|word| word.to_str()))[..] {
        [Some("docs")] => xtask::docs::write(),
        [Some("docs"), Some("--check")] => xtask::docs::check(),
        [Some("results")] => xtask::results::check(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
