//! Where a run's results go, and how they join those that are there.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::file::Results;
use super::row::Row;
use crate::lab::destination::{Destination, make_folder};
use crate::lab::{LabError, Result, output};

/// `out`, or else one under cargo's target folder. An installed command has none.
pub fn folder(out: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(folder) = out.map(Path::to_owned).or_else(target_folder) else { return Ok(None) };
    make_folder(&folder).map(|()| Some(folder))
}

/// `<suite>.json` in that [`folder`].
pub fn destination(out: Option<&Path>, suite: &str) -> Result<Option<Destination>> {
    folder(out)?.map(|folder| Destination::new(&folder.join(format!("{suite}.json")))).transpose()
}

/// Where results go, if this program lies in cargo's target folder.
pub fn target_folder() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let profile =
        program.ancestors().take(3).find(|folder| folder.join(".fingerprint").is_dir())?;
    Some(profile.parent()?.join("results"))
}

impl Results {
    /// Adds these rows to the file, if that is of the same card and build. Any other file is first
    /// copied to a numbered name.
    pub fn save(&self, destination: &Destination) -> Result<()> {
        let (path, mut all) = (destination.path(), self.clone());
        match fs::read(path) {
            Ok(bytes) => match Self::read(path).ok().filter(|earlier| self.can_join(earlier)) {
                Some(earlier) => all.join(earlier),
                None => back_up(path, &bytes)?,
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                return Err(LabError::Run(format!("cannot add to {}: {error}", path.display())));
            }
        }
        let text = output::json(&all)?;
        destination.write(|file| writeln!(file, "{text}"))
    }

    /// Whether one header would be true of both runs.
    fn can_join(&self, other: &Self) -> bool {
        let header = |run: &Self| {
            let kernel_digests = run.kernel_digests.as_ref().map(|_| BTreeMap::new());
            Self { seed: None, kernel_digests, rows: vec![], baselines: vec![], ..run.clone() }
        };
        header(self) == header(other)
            && self.agrees_on_kernels(other)
            && self.suite() == other.suite()
    }

    fn join(&mut self, earlier: Self) {
        // One program plans a problem the same way each time, so a replaced row launched no others.
        if let Some((all, earlier)) = self.kernel_digests.as_mut().zip(earlier.kernel_digests) {
            all.extend(earlier);
        }
        let lists = [(earlier.rows, &mut self.rows), (earlier.baselines, &mut self.baselines)];
        for (earlier_rows, new_rows) in lists {
            let mut rows = Vec::new();
            for row in earlier_rows {
                let seed = row.seed.or(earlier.seed).filter(|&seed| Some(seed) != self.seed);
                rows.push(match new_rows.iter().position(|new| new.repeats(&row)) {
                    Some(index) => new_rows.remove(index),
                    None => Row { seed, ..row },
                });
            }
            new_rows.splice(..0, rows);
        }
    }
}

impl Row {
    /// Whether it measures the same thing again.
    fn repeats(&self, other: &Self) -> bool {
        (&self.kernel, &self.precision, &self.condition)
            == (&other.kernel, &other.precision, &other.condition)
            && self.same_problem(other)
    }
}

/// To the first of `fp32.json.1`, `fp32.json.2` and so on that is free.
fn back_up(path: &Path, bytes: &[u8]) -> Result<()> {
    let numbered = |number| [path.as_os_str(), format!(".{number}").as_ref()].join(OsStr::new(""));
    let free = (1u64..).map(numbered).find(|name| fs::symlink_metadata(name).is_err());
    let backup = Destination::new(free.unwrap_or_default().as_ref())?;
    backup.write(|file| file.write_all(bytes))?;
    let (path, backup) = (path.display(), backup.path().display());
    output::note(format!("{path} was not of this card, build and ladder, and is kept as {backup}"));
    Ok(())
}

macro_rules! published {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../results/h100-80gb-hbm3/", $name, ".json")))),*]
    };
}

/// Each file's name without `.json`, and its text.
pub const RECORDED: &[(&str, &str)] = &published![
    "fp32",
    "profile",
    "half",
    "profile-half",
    "split",
    "shapes",
    "batched",
    "tall",
    "sweep",
    "models",
    "level2",
    "fp64",
    "complex",
    "syrk"
];

/// By the name of a suite, or of a ladder's profile.
pub fn recorded(name: &str) -> Result<Results> {
    let found = RECORDED.iter().find(|file| file.0 == name);
    let (_, text) = found.ok_or_else(|| LabError::Run(format!("`{name}` is not recorded")))?;
    Results::parse(format!("the recorded {name}.json"), text)
}
