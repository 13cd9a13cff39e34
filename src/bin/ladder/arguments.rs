//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use gemm_ladder::lab::case::{Case, Layout, Shape};
use gemm_ladder::lab::device::{Choice, DEFAULT_SEED};
use gemm_ladder::lab::kernel::Kernel;

/// Hand-written CUDA matrix multiplies, from the naive loop to past cuBLAS.
#[derive(Parser)]
#[command(name = "ladder", version)]
#[command(after_help = "Exit status: 0 success, 1 a failed check or run, 2 bad usage or input.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// A GPU's index, `emulator` or `emulator:sm_80` [default: GPU 0, or with none the emulator]
    #[arg(long, global = true)]
    pub device: Option<Choice>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List every kernel with its idea, registers and shared memory (needs no GPU)
    #[command(after_help = "Example:\n  ladder list --json")]
    List(Format),

    /// Check kernels, then time them beside cuBLAS
    #[command(after_help = "Example:\n  ladder bench --shape 4096 --rung cp-async,stream-k")]
    Bench(Bench),

    /// Run the correctness suite
    #[command(after_help = "Example:\n  ladder check --rung warp-specialized")]
    Check(Check),

    /// Multiply your own .npy arrays: C = alpha * A @ B + beta * C0
    #[command(after_help = "Example:\n  ladder matmul A.npy B.npy -o C.npy --beta 1 --c C0.npy")]
    Matmul(Matmul),

    /// Show the driver, card, nvcc, cuBLAS and profiler, with the fix for each that is missing
    #[command(after_help = "Example:\n  ladder doctor")]
    Doctor(Format),
}

#[derive(Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// What `bench` and `check` have in common.
#[derive(Args)]
pub struct Selection {
    /// Rungs by name, or `auto` for the library's choice [default: every rung]
    #[arg(long = "rung", value_delimiter = ',', value_name = "RUNG")]
    pub kernels: Vec<Kernel>,

    /// Seeds the suite, its data and the emulator's order of threads
    #[arg(long, default_value_t = DEFAULT_SEED)]
    pub seed: u64,

    /// Have the driver compile the portable kernels from PTX, as it does on other cards
    #[arg(long)]
    pub ptx: bool,
}

#[derive(Args)]
pub struct Bench {
    /// The set of problems, which also names the results file
    #[arg(long, value_enum, default_value = "fp32")]
    pub suite: Suite,

    /// MxNxK, or one number for a cube [default: the suite's]
    #[arg(long = "shape", value_delimiter = ',', value_name = "SHAPE")]
    pub shapes: Vec<Shape>,

    /// NN, NT, TN or TT, where NT is A @ B.T [default: the suite's, or NN with --shape]
    #[arg(long = "layout", value_delimiter = ',', value_name = "LAYOUT")]
    pub layouts: Vec<Layout>,

    /// The type of the matrices
    #[arg(long, value_enum, default_value = "f32")]
    pub dtype: Dtype,

    /// The arithmetic of an f32 product
    #[arg(long, value_enum, default_value = "ieee")]
    pub precision: Precision,

    #[command(flatten)]
    pub selection: Selection,

    /// The folder for <suite>.json [default: target/results, if run from a checkout]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub selection: Selection,

    /// Run this case in place of the suite, such as 35x79x19,NT,beta=2,pad=0:1:0,data=integers
    #[arg(long = "case", value_name = "CASE")]
    pub cases: Vec<Case>,

    /// Run only ten cases that reach every path, as for compute-sanitizer
    #[arg(long, conflicts_with = "cases")]
    pub quick: bool,

    /// Plan for this many SMs, so that a small product has several waves [default: the card's]
    #[arg(long, value_name = "COUNT")]
    pub sms: Option<u32>,

    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Matmul {
    /// A float32 vector, matrix or batch of matrices
    #[arg(value_name = "A.npy")]
    pub a: PathBuf,

    /// The same, to multiply it by on the right
    #[arg(value_name = "B.npy")]
    pub b: PathBuf,

    /// Where the result goes
    #[arg(short, long, value_name = "C.npy")]
    pub output: PathBuf,

    /// A rung by name, or `auto` for the library's choice
    #[arg(long = "rung", default_value = "auto", value_name = "RUNG")]
    pub kernel: Kernel,

    /// The arithmetic of an f32 product
    #[arg(long, value_enum, default_value = "ieee")]
    pub precision: Precision,

    /// Scales the product
    #[arg(long, default_value = "1", allow_hyphen_values = true, value_parser = scalar)]
    pub alpha: f32,

    /// Scales C0 [default: 0]
    #[arg(long, allow_hyphen_values = true, value_parser = scalar)]
    pub beta: Option<f32>,

    /// An array of the result's shape, to add to the product
    #[arg(long, requires = "beta", value_name = "C0.npy")]
    pub c: Option<PathBuf>,

    /// The type of the result
    #[arg(long, value_enum, default_value = "f32")]
    pub out_dtype: Dtype,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Suite {
    Fp32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    F32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Precision {
    /// FP32 fused multiply-adds
    Ieee,
}

/// Refuses a number that f32 would turn into an infinity, or into the zero that skips an operand.
fn scalar(text: &str) -> Result<f32, &'static str> {
    match (text.parse::<f64>(), text.parse::<f32>()) {
        (Ok(exact), Ok(rounded)) if rounded.is_finite() && (rounded == 0.0) == (exact == 0.0) => {
            Ok(rounded)
        }
        _ => Err("it must be a finite number within the range of f32"),
    }
}
