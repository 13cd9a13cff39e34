//! Runs g++: for the headers that a source includes, and to compile for the emulator.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, printed, setting};

pub const REMEDY: &str = "This needs g++: install it, or name it in CXX.";

pub fn command() -> Command {
    Command::new(setting("CXX").unwrap_or("g++".into()))
}

/// Returns its standard output. A failure has all that it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().map_err(|error| format!("cannot run {program}: {error}\n{REMEDY}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed:\n{}", printed(&output)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A line of `FILE:LINE` for each of these offsets in a library, and for each call that was inlined there.
pub fn places(library: &Path, offsets: impl Iterator<Item = usize>) -> Result<String> {
    let mut tool = Command::new(run(command().arg("-print-prog-name=addr2line"))?.trim_end());
    run(tool.args(["--inlines", "--exe"]).arg(library).args(offsets.map(|at| format!("{at:#x}"))))
}

/// Whether this name is that of one of the system's headers.
pub fn has_header(name: &str) -> bool {
    // `-include` would look in the working folder first.
    let arguments = ["-M", "-x", "c++", "/dev/null", &format!("-include{name}")];
    !name.starts_with('/') && run(command().args(arguments).current_dir("/")).is_ok()
}

/// Each source and then its headers, apart from the system's, as the preprocessor's depfile lists them.
/// `flags` give include folders and macros. All paths start from `folder`.
pub fn with_headers(
    folder: &Path,
    sources: &[impl AsRef<OsStr>],
    flags: &[&str],
) -> Result<Vec<PathBuf>> {
    let mut command = command();
    // With the system's headers out of reach, it takes a tenth of the time.
    command.args(["-MM", "-MG", "-MT", "rule", "-nostdinc", "-x", "c++"]).args(flags).args(sources);
    let rule = run(command.current_dir(folder))?;
    let paths = shlex::split(&rule).ok_or_else(|| format!("cannot read the depfile `{rule}`"))?;
    // The compiler itself will name a header that is missing.
    Ok(paths.into_iter().map(PathBuf::from).filter(|path| folder.join(path).is_file()).collect())
}
