//! Files that appear whole or not at all, and that keep the mode and owner of the one they replace.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use super::{LabError, Result};
use crate::toolchain::temp_folder::TempFolder;

/// Also proves that files can be made in it.
pub fn make_folder(folder: &Path) -> Result<()> {
    let refuse = |what, why: &dyn Display| {
        LabError::Input(format!("cannot {what} the folder {}: {why}", folder.display()))
    };
    fs::create_dir_all(folder).map_err(|error| refuse("make", &error))?;
    TempFolder::new_in(folder).map(drop).map_err(|error| refuse("write in", &error.kind()))
}

/// A file to be written later. Making one proves that it can be, before long work is spent on it.
#[derive(Clone)]
pub struct Destination(PathBuf);

impl Destination {
    pub fn new(path: &Path) -> Result<Self> {
        let refuse =
            |why: &dyn Display| LabError::Input(format!("cannot write {}: {why}", path.display()));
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
        destination.earlier_file().map_err(|error| refuse(&error))?;
        destination.scratch().map_err(|error| match error.kind() {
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
            let scratch = self.scratch()?;
            let draft = scratch.path().join("draft");
            let file = File::create(&draft)?;
            if let Some(earlier) = self.earlier_file()? {
                // Any member of the group may keep that, but only root can give a file away.
                let _ = fchown(&file, None, Some(earlier.gid()));
                let _ = fchown(&file, Some(earlier.uid()), None);
                file.set_permissions(earlier.permissions())?;
            }
            let mut writer = BufWriter::new(file);
            fill(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            scratch.persist(&draft, &self.0)
        };
        write().map_err(|error: io::Error| {
            LabError::Run(format!("cannot write {}: {error}", self.0.display()))
        })
    }

    /// The file that is there now. A rename asks only the folder's leave, so this asks the file's.
    fn earlier_file(&self) -> io::Result<Option<Metadata>> {
        let Ok(metadata) = fs::metadata(&self.0) else { return Ok(None) };
        // Root could open even this one.
        if metadata.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        File::options().write(true).open(&self.0).map(|_| Some(metadata))
    }

    fn scratch(&self) -> io::Result<TempFolder> {
        TempFolder::new_in(self.0.parent().unwrap_or(Path::new(".")))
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
