//! Finds nvcc, runs it, and adds the remedy to the failures that stop first builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io::Write};

use crate::host::remedy;
use crate::wheels::{self, Wheels};
use crate::{Result, setting};

const OLDEST_RELEASE: (u32, u32) = (12, 8);

const NVCC_WHEELS: Wheels =
    Wheels { name: "nvcc-13.0.88", requirements: include_str!("nvcc-wheels.txt") };

const HOW_TO_GET: &str = "Install the CUDA toolkit (13.0, or 12.8 for drivers before 580) and set \
                          NVCC to its nvcc, or CUDA_HOME to its folder.";

pub struct Nvcc {
    path: PathBuf,
    /// Such as `13.0.88`.
    pub version: String,
    pub release: (u32, u32),
}

impl Nvcc {
    pub fn find() -> Result<Self> {
        // nvcc reads these itself.
        setting("NVCC_CCBIN");
        setting("NVCC_APPEND_FLAGS");

        let path = match setting("NVCC").map(PathBuf::from).or_else(installed) {
            Some(path) if path != Path::new("fetch") => path,
            _ => fetch()?.join("bin/nvcc"),
        };
        let shown = path.display();
        let output = Command::new(&path)
            .arg("--version")
            .output()
            .map_err(|error| format!("cannot run {shown}: {error}\n{HOW_TO_GET}"))?;
        let (version, release) = parse_version(&String::from_utf8_lossy(&output.stdout))
            .ok_or_else(|| format!("{shown} does not report an nvcc version\n{HOW_TO_GET}"))?;
        if release < OLDEST_RELEASE {
            let (major, minor) = OLDEST_RELEASE;
            return Err(format!(
                "{shown} is nvcc {version}, and the kernels need {major}.{minor} or later.\n\
                 {HOW_TO_GET}\nOr set NVCC=fetch to have the build download one."
            )
            .into());
        }
        Ok(Self { path, version, release })
    }

    /// Compiles `input` into `output` and returns what nvcc said.
    pub fn run(&self, flags: &[&str], input: &Path, output: &Path) -> Result<String> {
        let mut command = Command::new(&self.path);
        let result = command.args(flags).arg(input).arg("-o").arg(output).output()?;
        let words = String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned();
        if result.status.success() {
            return Ok(words);
        }
        let (version, input, remedy) = (&self.version, input.display(), remedy(&words));
        Err(format!("nvcc {version} failed on {input}:\n{words}{remedy}").into())
    }
}

fn installed() -> Option<PathBuf> {
    let home = setting("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    home.into_iter()
        .chain(env::split_paths(&path))
        .chain(["/usr/local/cuda/bin".into()])
        .map(|folder| folder.join("nvcc"))
        .find(|nvcc| nvcc.is_file())
}

fn fetch() -> Result<PathBuf> {
    if !cfg!(feature = "fetch-cuda") {
        return Err(format!(
            "nvcc is not in NVCC, CUDA_HOME, PATH or /usr/local/cuda.\n{HOW_TO_GET}\n\
             Or turn on the feature `fetch-cuda`, which downloads it."
        )
        .into());
    }
    if let Some(root) = NVCC_WHEELS.installed() {
        return Ok(root);
    }
    let cache = wheels::cache_folder()?;
    let what = format!("NVIDIA's nvcc 13.0 wheels (100 MB) into {}", cache.display());
    // Cargo holds back a build script's words until it ends, so tell a terminal directly.
    if let Ok(mut terminal) = std::fs::File::options().write(true).open("/dev/tty") {
        let _ = writeln!(terminal, "\r\x1b[Kgemm-ladder: no nvcc found, installing {what}");
    }
    let root = NVCC_WHEELS.install().map_err(|error| {
        let needs = "which takes python3, pip and a network";
        format!("nvcc could not be downloaded, {needs}.\n{error}\n{HOW_TO_GET}")
    })?;
    println!("cargo::warning=found no nvcc, so installed {what}");
    Ok(root)
}

/// Reads `Cuda compilation tools, release 13.0, V13.0.88`.
fn parse_version(text: &str) -> Option<(String, (u32, u32))> {
    let version = text.split_once(", V")?.1.split_whitespace().next()?;
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((version.to_owned(), (numbers.next()??, numbers.next()??)))
}
