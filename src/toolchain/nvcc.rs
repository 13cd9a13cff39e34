//! Finds nvcc, runs it, and adds the remedy to the failures that stop first builds.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::wheels::Wheels;
use super::{Result, cache, locate, printed};

/// The one architecture whose own instructions the kernels use.
pub const HOPPER_ARCH: u32 = 90;

/// Lets a profiler show source lines, and changes no instruction.
pub const LINE_INFO: &str = "-lineinfo";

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
    /// If it has to download one, it first tells `announce` what and where.
    pub fn find(announce: impl Fn(&str)) -> Result<Self> {
        let path = match locate("nvcc") {
            Some(path) if path != Path::new("fetch") => path,
            _ => fetch(announce)?.join("bin/nvcc"),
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

    /// Compiles `input` into `output`. Returns what nvcc said, which is also the failure.
    pub fn run(&self, flags: &[String], input: &Path, output: &Path) -> Result<String> {
        let mut command = Command::new(&self.path);
        let result = command.args(flags).arg(input).arg("-o").arg(output).output()?;
        let log = printed(&result);
        if result.status.success() {
            return Ok(log);
        }
        Err(format!("{log}{}", remedy(&log)).into())
    }
}

/// From a source to PTX. Its includes start from `root`.
pub fn ptx_flags(arch: u32, root: &Path) -> Vec<String> {
    let fixed = ["-ptx", "-std=c++17", LINE_INFO, ANY_COMPILER].into_iter().chain(PLAIN_LIBC);
    let rest = [format!("-I{}", root.display()), format!("-arch=compute_{}", target(arch))];
    fixed.map(str::to_owned).chain(rest).collect()
}

/// From PTX to machine code, with a report of registers and spills.
pub fn cubin_flags(arch: u32) -> Vec<String> {
    let gencode = format!("-gencode=arch=compute_{0},code=sm_{0}", target(arch));
    ["-cubin", LINE_INFO, "-Xptxas=-v", &gencode].map(str::to_owned).into()
}

/// From machine code or PTX to a compressed fatbin, which the driver unpacks as it loads it.
pub fn fatbin_flags(arch: u32, is_machine_code: bool) -> Vec<String> {
    let kind = if is_machine_code { "sm" } else { "compute" };
    let gencode = format!("-gencode=arch=compute_{0},code={kind}_{0}", target(arch));
    ["-fatbin", "--compress-mode=balance", "-Xfatbin=-compress-all", &gencode]
        .map(str::to_owned)
        .into()
}

fn target(arch: u32) -> String {
    format!("{arch}{}", if arch == HOPPER_ARCH { "a" } else { "" })
}

/// A source says that it runs on Hopper alone by what it includes.
pub fn is_hopper_only(source: &str) -> bool {
    source.lines().any(|line| line.trim_start().starts_with("#include \"common/hopper.cuh\""))
}

fn fetch(announce: impl Fn(&str)) -> Result<PathBuf> {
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
    let cache = cache::user_folder()?;
    let what = "no nvcc found: installing NVIDIA's nvcc 13.0 wheels (100 MB)";
    announce(&format!("{what} into {}", cache.display()));
    NVCC_WHEELS.install().map_err(|error| {
        let needs = "which takes python3, pip and a network";
        format!("nvcc could not be downloaded, {needs}.\n{error}\n{HOW_TO_GET}").into()
    })
}

/// Reads `Cuda compilation tools, release 13.0, V13.0.88`.
fn parse_version(text: &str) -> Option<(String, (u32, u32))> {
    let version = text.split_once(", V")?.1.split_whitespace().next()?;
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((version.to_owned(), (numbers.next()??, numbers.next()??)))
}

/// Hides glibc's extensions, among which recent releases declare an `rsqrt` that clashes with CUDA's.
pub const PLAIN_LIBC: [&str; 2] = ["-U_GNU_SOURCE", "-D_DEFAULT_SOURCE"];

/// No host code is built. The host compiler only preprocesses, so one newer than nvcc knows gives
/// the same PTX, or an error in its own headers.
pub const ANY_COMPILER: &str = "-allow-unsupported-compiler";

/// What to do about a failure of nvcc that is not the kernel's fault.
pub fn remedy(log: &str) -> &'static str {
    let says = |phrase| log.contains(phrase);
    let errs_in = |folder| {
        let mut files = log.lines().filter_map(|line| Some(line.split_once("): error")?.0));
        files.any(|file| file.contains(folder))
    };
    if errs_in("/c++/") {
        "The host compiler is too new for this nvcc. Install an older one and name it, as in \
         NVCC_CCBIN=g++-13."
    } else if errs_in("/bits/") {
        "The C library's headers are too new for this nvcc. Use a newer toolkit, with a driver to \
         match."
    } else if says("host compiler") || says("cc1plus") {
        "nvcc needs a C++ compiler: install g++, or name one in NVCC_CCBIN."
    } else if says("Unsupported gpu architecture") || says("is not defined for option") {
        "This nvcc does not know an architecture in GEMM_LADDER_ARCHS: `nvcc --list-gpu-code` \
         lists those that it does."
    } else {
        ""
    }
}
