//! Asks the preprocessor which headers a source includes.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, twin};

/// `source` and then its headers, apart from the system's. `flags` give folders and macros. The
/// paths, like those in the flags, start from `folder`.
pub fn with_headers(folder: &Path, source: &Path, flags: &[&str]) -> Result<Vec<PathBuf>> {
    let mut command = Command::new(twin::compiler());
    // With the system's headers out of reach, it takes a tenth of the time.
    command.args(["-MM", "-MG", "-MT", "", "-nostdinc", "-w", "-x", "c++"]).args(flags).arg(source);
    let rule = twin::run(command.current_dir(folder))?;
    let paths = shlex::split(&rule).ok_or_else(|| format!("cannot read the depfile `{rule}`"))?;
    Ok(paths.into_iter().skip(1).filter(|path| !path.is_empty()).map(PathBuf::from).collect())
}
