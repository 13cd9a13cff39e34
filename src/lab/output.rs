//! Printing, progress bars, and files that appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;

use super::{Failure, Result};

/// Prints a line of data. A reader that has gone, such as `head`, is no failure.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("cannot write to standard output: {error}")))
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
    serde_json::to_string_pretty(value).map_err(|error| Failure::Run(error.to_string()))
}

/// These words as a shell must be given them.
pub fn shell(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=/.,:".contains(c);
    let quoted = |word: &str| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| {
        Failure::Input(format!("cannot make the folder {}: {error}", folder.display()))
    })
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

/// A file to be written later. Making one proves that it can be, before long work is spent on it.
pub struct Destination(PathBuf);

impl Destination {
    pub fn new(path: &Path) -> Result<Self> {
        let refuse =
            |why: &dyn Display| Failure::Input(format!("cannot write {}: {why}", path.display()));
        let names_a_folder = path.file_name().is_none() || path.to_string_lossy().ends_with('/');
        if names_a_folder || (path.exists() && !path.is_file()) {
            return Err(refuse(&"it is not a regular file"));
        }
        // Write through a link, not over it.
        let destination = Self(if path.is_symlink() {
            fs::canonicalize(path).map_err(|error| refuse(&error))?
        } else {
            path.to_owned()
        });
        destination.draft().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => refuse(&"its folder does not exist"),
            other => refuse(&other),
        })?;
        Ok(destination)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let write = || {
            let draft = self.draft()?;
            let mut writer = BufWriter::new(draft.as_file());
            fill(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            draft.persist(&self.0)?;
            Ok(())
        };
        write().map_err(|error: io::Error| {
            Failure::Run(format!("cannot write {}: {error}", self.0.display()))
        })
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let as_before = fs::metadata(&self.0).map(|metadata| metadata.permissions());
        tempfile::Builder::new()
            .permissions(as_before.unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(self.0.parent().unwrap_or(Path::new(".")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c.npy");
        let destination = Destination::new(&path).unwrap();
        destination.write(|file| file.write_all(b"old")).unwrap();
        let half =
            |file: &mut dyn Write| file.write_all(&[0; 100_000]).and(Err(io::Error::other("full")));
        assert!(destination.write(half).unwrap_err().to_string().ends_with("c.npy: full"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Destination::new(&link).unwrap().write(|file| file.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }
}
