//! Printing and progress bars.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{LabError, Result};

/// Prints a line of data. A reader that has gone, such as `head`, is no failure.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(LabError::Run(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line for the person, apart from the data.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Reports a failure, and gives the status that the program should end with.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    note(format!("error: {failure}"));
    failure.exit_status().into()
}

pub fn json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string_pretty(value).map_err(|error| LabError::Run(error.to_string()))
}

/// These words as a shell must be given them.
pub fn shell(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // Quoting fails only for a NUL, which no argument of a program can hold.
    let quote = |part: &str| shlex::try_quote(part).map_or_else(|_| part.into(), String::from);
    // shlex would quote `BM=64`, which needs that only as the name of a command.
    let quote = |word: &str| word.split('=').map(quote).collect::<Vec<_>>().join("=");
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// How often to redraw a bar during one long step.
pub const TICK: Duration = Duration::from_millis(500);

/// Shows on a terminal only, and clears itself when dropped.
pub fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}");
    ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// As [`progress`], for one long step.
pub fn spinner(message: &'static str) -> ProgressBar {
    let spinner = progress(1).with_message(message);
    spinner.enable_steady_tick(TICK);
    spinner
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_the_words_back_and_plain_ones_stay_plain() {
        assert_eq!(shell(["try", "./my.cu", "-D", "BM=64"]), "try ./my.cu -D BM=64");
        let words = ["my file.cu", "", "it's", "A=$b=", "regex:^(a|b)$"];
        assert_eq!(shlex::split(&shell(words)).unwrap(), words);
    }
}
