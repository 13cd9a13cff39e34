//! A results file: what ran, on what, and its rows.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::row::Row;
use super::suite::Suite;
use crate::lab::{LabError, Result};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub gpu: String,
    pub driver: String,
    /// None if there was no cuBLAS to compare with.
    pub cublas: Option<String>,
    pub nvcc: String,
    pub kernels_hash: String,
    // A file from elsewhere may lack any of the fields from here on, but for its rows.
    pub binary: Option<Binary>,
    /// The digest of each kernel that the rows launched, by its source file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_digests: Option<BTreeMap<String, String>>,
    pub peak_tflops: Option<f64>,
    /// Of the card's memory, in gigabytes a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_gbps: Option<f64>,
    /// Whether the kernels were made to go through the driver's JIT.
    #[serde(default)]
    pub ptx: bool,
    pub seed: Option<u64>,
    /// The suite's name, if it is one that times the library's choice on many problems.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// The version of Nsight Compute, if the rows have counters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ncu: Option<String>,
    pub rows: Vec<Row>,
    /// cuBLAS's own figures, one for each problem.
    #[serde(default)]
    pub baselines: Vec<Row>,
}

/// The program that made the results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub name: String,
    pub version: String,
    pub sha256: String,
}

impl Results {
    /// The kernels' rows, then cuBLAS's.
    pub fn all(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().chain(&self.baselines)
    }

    /// That kernel's row for the same problem as this one's.
    pub fn find(&self, kernel: &str, problem: &Row) -> Option<&Row> {
        self.all().find(|row| row.kernel == kernel && row.same_problem(problem))
    }

    /// The shape suite that it names, or else the ladder which its products belong to.
    pub fn suite(&self) -> Suite {
        let named = Suite::SHAPE_SUITES.into_iter().find(|suite| self.suite == Some(suite.name()));
        let of =
            |row: &Row| if row.is_level2() { Suite::Level2 } else { Suite::of(row.types().input) };
        let of_first = || self.all().next().map(of);
        named.or_else(of_first).unwrap_or(Suite::Fp32)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &fs::read_to_string(path).map_err(|why| LabError::in_file(path, why))?)
    }

    /// A failure starts with `name`.
    pub fn parse(name: impl AsRef<Path>, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let fail = |why: &dyn std::fmt::Display| LabError::in_file(&name, why);
        let text = text.trim_start_matches('\u{feff}');
        let Version { format } = serde_json::from_str(text).map_err(|error| fail(&error))?;
        if format != FORMAT {
            return Err(fail(&format!("it has format {format}, and this release reads {FORMAT}")));
        }
        let results: Self = serde_json::from_str(text).map_err(|error| fail(&error))?;
        if let Some(row) = results.all().find(|row| !row.is_sound()) {
            let which = format!("{} on {}", row.kernel, row.problem());
            return Err(fail(&format!("{which} has an impossible size, time or error")));
        }
        let mut peaks = [results.peak_tflops, results.peak_gbps].into_iter().flatten();
        if peaks.any(|peak| !(1e-3..1e9).contains(&peak)) {
            return Err(fail(&"it gives the card an impossible peak"));
        }
        Ok(results)
    }
}

impl Binary {
    pub fn current() -> Result<Self> {
        let read = || {
            let path = env::current_exe()?;
            Ok(Self {
                name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                version: env!("CARGO_PKG_VERSION").into(),
                sha256: format!("{:x}", Sha256::digest(fs::read(&path)?)),
            })
        };
        read().map_err(|error: std::io::Error| {
            LabError::Run(format!("cannot read this program: {error}"))
        })
    }
}
