//! The results file. `docs/measuring.md` describes its fields.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::case::Shape;
use super::output::{self, Destination};
use super::{Failure, Result};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub gpu: String,
    pub driver: String,
    /// None if there was no cuBLAS to compare with.
    pub cublas: Option<String>,
    pub nvcc: String,
    pub kernels_hash: String,
    pub binary: Binary,
    pub peak_tflops: f64,
    /// Whether the kernels were made to go through the driver's JIT.
    pub ptx: bool,
    pub seed: u64,
    pub rows: Vec<Row>,
    /// cuBLAS's own figures, one for each shape and layout.
    pub baselines: Vec<Row>,
}

/// The program that made the results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub name: String,
    pub version: String,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub kernel: String,
    pub op: String,
    pub dtype: String,
    pub precision: String,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub batch: usize,
    pub layout: String,
    pub seconds: f64,
    pub spread: f64,
    pub error: f64,
    pub baseline: Option<String>,
    pub baseline_seconds: Option<f64>,
    pub first_call_seconds: f64,
    pub timing: Timing,
    pub clock_mhz: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timing {
    /// Bursts of launches, in turns with the other entrants.
    Interleaved,
    /// The same, as replays of a CUDA graph.
    Graph,
    /// One launch of over a second.
    Once,
}

impl Row {
    pub fn shape(&self) -> Shape {
        Shape::new(self.m, self.n, self.k)
    }

    pub fn tflops(&self) -> f64 {
        self.shape().flops() / self.seconds / 1e12
    }

    /// Above 1 is faster than cuBLAS.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.baseline_seconds? / self.seconds)
    }

    pub fn same_problem(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.layout == other.layout
    }
}

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let text =
            fs::read_to_string(path).map_err(|error| Failure::Input(format!("{name}: {error}")))?;
        Self::parse(&name, &text)
    }

    /// A failure starts with `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let fail = |why: &dyn std::fmt::Display| Failure::Input(format!("{name}: {why}"));
        let Version { format } = serde_json::from_str(text).map_err(|error| fail(&error))?;
        if format != FORMAT {
            return Err(fail(&format!("it has format {format}, and this release reads {FORMAT}")));
        }
        serde_json::from_str(text).map_err(|error| fail(&error))
    }

    pub fn write(&self, destination: &Destination) -> Result<()> {
        let text = output::json(self)?;
        destination.write(|file| writeln!(file, "{text}"))
    }
}

/// `<suite>.json` in `out`, or else under cargo's target folder. An installed command has none.
pub fn destination(out: Option<&Path>, suite: &str) -> Result<Option<Destination>> {
    let Some(folder) = out.map(Path::to_owned).or_else(target_folder) else { return Ok(None) };
    fs::create_dir_all(&folder).map_err(|error| {
        Failure::Input(format!("cannot make the folder {}: {error}", folder.display()))
    })?;
    Destination::new(&folder.join(format!("{suite}.json"))).map(Some)
}

fn target_folder() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let profile =
        program.ancestors().take(3).find(|folder| folder.join(".fingerprint").is_dir())?;
    Some(profile.parent()?.join("results"))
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
            Failure::Run(format!("cannot read this program: {error}"))
        })
    }
}
