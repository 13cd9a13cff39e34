//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use gemm_ladder::lab::case::{
    Case, DEFAULT_SEED, Data, Devices, Dtype, EpilogueSpec, Layout, Operation, RankK, Routine,
    Shape,
};
use gemm_ladder::lab::device::{DeviceId, Kernel};
use gemm_ladder::lab::exercise::Exercise;
use gemm_ladder::lab::matmul::{Forms, Scalar};
use gemm_ladder::lab::profile::Subject;
use gemm_ladder::lab::results::Suite;
use gemm_ladder::lab::user_kernel::define::Sweep;
use gemm_ladder::lab::user_kernel::plain::LaunchFlags;
use gemm_ladder::lab::user_kernel::worker;
use gemm_ladder::{Activation, Precision, Triangle};

/// Hand-written CUDA matrix multiplies, from the naive loop to past cuBLAS.
#[derive(Parser)]
#[command(name = "ladder", version)]
#[command(after_help = "Exit status: 0 success, 1 a failed check or run, 2 bad usage or input.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// A GPU's index, `emulator`, `emulator:sm_80` or `emulator:sm_75` [default: GPU 0, or with none
    /// the emulator]
    #[arg(long, global = true)]
    pub device: Option<DeviceId>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List every kernel with its idea, registers and shared memory (needs no GPU)
    #[command(after_help = "Example:\n  ladder list --json")]
    List(FormatArgs),

    /// Check kernels, then time them beside cuBLAS
    #[command(after_help = "Example:\n  ladder bench --shape 4096 --rung cp-async,stream-k\n  \
                            ladder bench --suite half\n  \
                            ladder bench --shape 256 --batch 1000 --dtype f64\n  \
                            ladder bench --shape 4096 --precision split --data softmax\n  \
                            ladder bench --op syrk-l --shape 2048x2048x100000 --layout TN\n  \
                            ladder bench --op symv-l --shape 8192 --devices 0,1")]
    Bench(BenchArgs),

    /// Run the correctness suite
    #[command(after_help = "Example:\n  ladder check --rung warp-specialized")]
    Check(CheckArgs),

    /// Multiply your own .npy arrays: C = activation(alpha * A @ B + beta * C0 + bias)
    #[command(
        after_help = "Example:\n  ladder matmul A.npy B.npy -o C.npy --beta 1 --c C0.npy\n  \
                            ladder matmul X.npy W.npy -o Y.npy --bias bias.npy --activation gelu\n  \
                            ladder matmul X.npy X.npy -o G.npy --layout CN --triangle lower"
    )]
    Matmul(MatmulArgs),

    /// Show Nsight Compute's counters for one call of a kernel, or of two side by side
    #[command(after_help = "Example:\n  ladder profile tile-2d vectorized\n  \
                            ladder profile my_kernel.cu cublas --shape 4096")]
    Profile(ProfileArgs),

    /// Make one warmed-up, checked call between cuProfilerStart and Stop: a target for a profiler
    #[command(after_help = "Example:\n  ladder call cp-async --shape 4096")]
    Call(CallArgs),

    /// Compile your own kernel, check it, and rank it among the rungs and cuBLAS
    #[command(after_help = "Example:\n  ladder try --from tile-2d my_kernel.cu\n  \
                            ladder try my_kernel.cu -D BM=64,128 -D BK=8,16,32\n  \
                            ladder try blog.cu --kernel 'sgemm<32>' --block 32,32 --grid N/32,M/32")]
    Try(TryArgs),

    /// List the course's exercises, or write the starting file of one for `ladder try` to grade
    #[command(after_help = "Example:\n  ladder exercise coalesced\n  ladder try coalesced.cu")]
    Exercise(ExerciseArgs),

    /// Say which kernel multiplies a shape, why, and what limits it (with a GPU, measure it too)
    #[command(after_help = "Example:\n  ladder explain --shape 50x50x2100000 --layout TN\n  \
                            ladder explain --shape 160 --batch 1000 --dtype f16")]
    Explain(ExplainArgs),

    /// Turn a folder of results into Markdown tables, SVG plots and one HTML page
    #[command(after_help = "Example:\n  ladder report results/h100-80gb-hbm3 --out report")]
    Report(ReportArgs),

    #[command(name = worker::SUBCOMMAND, hide = true)]
    Worker,

    /// Show the driver, card, nvcc, cuBLAS and profiler, with the fix for each that is missing
    #[command(after_help = "Example:\n  ladder doctor")]
    Doctor(FormatArgs),
}

#[derive(Args)]
pub struct FormatArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct WorkspaceArgs {
    /// The most workspace that a call takes, such as 0, 4096 or 1GiB [default: a sixteenth of the
    /// card's memory]
    #[arg(long = "workspace-budget", value_name = "BYTES", value_parser = |text: &str| parse_size::parse_size(text))]
    pub budget: Option<u64>,
}

/// What `bench` and `check` have in common.
#[derive(Args)]
pub struct SelectionArgs {
    /// Rungs by name, or `auto` for the library's choice [default: every rung, or the suite's]
    #[arg(long = "rung", value_delimiter = ',', value_name = "RUNG")]
    kernels: Vec<Kernel>,

    /// Take the rungs of this precision, or allow it to `auto`
    #[arg(long, value_enum)]
    pub precision: Option<Precision>,

    /// Seeds the suite, its data and the emulator's order of threads
    #[arg(long, default_value_t = DEFAULT_SEED)]
    pub seed: u64,

    /// Have the driver compile the portable kernels from PTX, as it does on other cards
    #[arg(long)]
    pub ptx: bool,
}

#[derive(Args)]
pub struct BenchArgs {
    /// The set of problems, which also names the results file [default: that of --batch, --dtype,
    /// --epilogue, --op, --rung or --precision, or fp32]
    #[arg(long, value_enum)]
    pub suite: Option<Suite>,

    /// MxNxK, or one number for a cube [default: the suite's]
    #[arg(long = "shape", value_delimiter = ',', value_name = "SHAPE")]
    pub shapes: Vec<Shape>,

    /// NN, NT, TN or TT, where NT is A @ B.T [default: the suite's, or NN with --shape]
    #[arg(long = "layout", value_delimiter = ',', value_name = "LAYOUT")]
    pub layouts: Vec<Layout>,

    /// How many products one call computes [default: the suite's]
    #[arg(long = "batch", value_delimiter = ',', value_name = "COUNT", value_parser = batch)]
    pub batches: Vec<usize>,

    /// For the suite level2: gemv-n, gemv-t, gemv-c, symv-u, symv-l, hemv-u or hemv-l, on a
    /// column-major matrix whose --shape is MxNx1 or one number. For the suite syrk: syrk-u, syrk-l,
    /// herk-u or herk-l, or with -m for both triangles, on NxNxK in layout NT or TN
    #[arg(long = "op", value_delimiter = ',', value_name = "OP")]
    pub ops: Vec<Operation>,

    /// For the suite level2: spread the matrix over these GPUs, such as 0,1 or 0,0
    #[arg(long, value_name = "INDICES")]
    pub devices: Option<Devices>,

    /// f32, f16, bf16, f64, c32 or c64: the type of A and B [default: the suite's]
    #[arg(long = "dtype", value_delimiter = ',', value_name = "DTYPE")]
    pub dtypes: Vec<Dtype>,

    /// f32, for a C that is wider than A and B
    #[arg(long, value_name = "DTYPE")]
    pub out_dtype: Option<Dtype>,

    /// The values of A and B, such as normal, softmax or opposed [default: the suite's, or uniform]
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    pub data: Vec<Data>,

    /// What is fused into the product: none, bias or bias-gelu [default: the suite's, or none with
    /// --shape]
    #[arg(long = "epilogue", value_delimiter = ',', value_name = "EPILOGUE")]
    pub epilogues: Vec<EpilogueSpec>,

    #[command(flatten)]
    pub selection: SelectionArgs,

    /// The folder for <suite>.json [default: target/results, if run from a checkout]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,

    /// Run this case in place of the suite, such as 35x79x19,NT,dtype=bf16,beta=2,pad=0:1:0
    #[arg(long = "case", value_name = "CASE")]
    pub cases: Vec<Case>,

    /// Run only a few cases that reach every path, as for compute-sanitizer
    #[arg(long, conflicts_with = "cases")]
    pub quick: bool,

    /// Plan for this many SMs, so that a small product has several waves [default: the card's]
    #[arg(long, value_name = "COUNT")]
    pub sms: Option<u32>,

    #[command(flatten)]
    pub workspace: WorkspaceArgs,

    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args)]
pub struct MatmulArgs {
    /// A vector, matrix or batch of matrices, of float64, float32, float16, complex128 or complex64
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

    /// The arithmetic that the library may choose [default: ieee, or the rung's own]
    #[arg(long, value_enum)]
    pub precision: Option<Precision>,

    /// A letter for A and one for B: N as it is, T transposed, C transposed and conjugated, or R only
    /// conjugated. So NT is A @ B.T
    #[arg(long, default_value = "NN")]
    pub layout: Forms,

    /// Compute only this triangle of a square result. The other keeps C0's values, or is zero
    #[arg(long, value_enum)]
    pub triangle: Option<Triangle>,

    /// Scales the product: a number such as -0.5, or for a complex type 1+2j
    #[arg(long, default_value = "1", allow_hyphen_values = true)]
    pub alpha: Scalar,

    /// Scales C0 [default: 0]
    #[arg(long, allow_hyphen_values = true)]
    pub beta: Option<Scalar>,

    /// An array of the result's shape, to add to the product
    #[arg(long, requires = "beta", value_name = "C0.npy")]
    pub c: Option<PathBuf>,

    /// An array to add last, as NumPy broadcasts it: of shape (n,) or (1, n) for a value in each
    /// column, or (m, 1) for one in each row
    #[arg(long, value_name = "BIAS.npy")]
    pub bias: Option<PathBuf>,

    /// What to apply to each element, before it is rounded
    #[arg(long, value_enum, default_value = "none")]
    pub activation: Activation,

    #[command(flatten)]
    pub workspace: WorkspaceArgs,

    #[command(flatten)]
    pub types: TypeArgs,
}

#[derive(Args)]
pub struct TypeArgs {
    /// f32, f16, bf16, f64, c32 or c64: the type of A and B [default: the arrays' own,
    /// or f32 or bf16 by the kernel]
    #[arg(long)]
    pub dtype: Option<Dtype>,

    /// f32, for a C that is wider than A and B
    #[arg(long, value_name = "DTYPE")]
    pub out_dtype: Option<Dtype>,
}

/// What `profile` and `call` have in common.
#[derive(Args)]
pub struct ProductArgs {
    /// MxNxK, or one number for a cube
    #[arg(long, default_value = "10240x4096x4096")]
    pub shape: Shape,

    /// NN, NT, TN or TT, where NT is A @ B.T
    #[arg(long, default_value = "NN")]
    pub layout: Layout,

    /// A product with a vector in place of GEMM, as for `ladder bench`, such as gemv-t or symv-l
    #[arg(long = "op", value_name = "OP", requires = "shape", conflicts_with = "layout")]
    pub routine: Option<Routine>,

    #[command(flatten)]
    pub types: TypeArgs,

    #[command(flatten)]
    pub inputs: InputArgs,
}

/// What all that take a reader's kernel have in common.
#[derive(Args)]
pub struct InputArgs {
    /// Set a constant or a macro of the .cu file; several values make a sweep
    #[arg(short = 'D', long = "define", value_name = "NAME=V1,V2")]
    pub sweeps: Vec<Sweep>,

    /// For plain CUDA: the __global__ function, such as sgemm<128,8> [default: the file's only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,

    /// For plain CUDA: the sides of a block, such as 32,32
    #[arg(long, value_name = "X,Y")]
    block: Option<String>,

    /// For plain CUDA: the sides of the grid, such as N/32,M/32, where / rounds up
    #[arg(long, value_name = "X,Y")]
    grid: Option<String>,

    /// For plain CUDA: the size of its extern __shared__ memory
    #[arg(long, value_name = "BYTES")]
    shared: Option<String>,

    /// Seeds the suite, its data and the emulator's order of threads
    #[arg(long, default_value_t = DEFAULT_SEED)]
    pub seed: u64,
}

#[derive(Args)]
pub struct TimeoutArgs {
    /// Stop a .cu file's kernel if one call takes longer
    #[arg(long, default_value = "20", value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct ProfileArgs {
    /// One or two of: a rung, `auto`, `cublas`, `cublas-tf32`, or a .cu file of your own
    #[arg(value_name = "RUNG", num_args = 1..=2, required_unless_present = "all")]
    pub subjects: Vec<Subject>,

    /// Profile every rung that takes --dtype, and cuBLAS, with the table's counters alone
    #[arg(long, conflicts_with = "subjects")]
    pub all: bool,

    /// Print each kernel's inner loop as machine code, and do no more (needs no GPU)
    #[arg(long, conflicts_with_all = ["all", "out", "json"])]
    pub inner_loop: bool,

    #[command(flatten)]
    pub product: ProductArgs,

    #[command(flatten)]
    pub time_limit: TimeoutArgs,

    /// The folder for the .ncu-rep files and the results [default: target/results if run from a
    /// checkout, or else the .ncu-rep files alone go here]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args)]
pub struct CallArgs {
    /// A rung, `auto`, `cublas`, `cublas-tf32`, or a .cu file of your own
    #[arg(value_name = "RUNG")]
    pub subject: Subject,

    #[command(flatten)]
    pub product: ProductArgs,

    /// With `cublas`: take this one of cuBLASLt's heuristics, from 0 [default: plain cuBLAS]
    #[arg(long, value_name = "INDEX")]
    pub heuristic: Option<usize>,
}

#[derive(Args)]
pub struct TryArgs {
    /// The kernel
    #[arg(value_name = "FILE.cu")]
    pub file: PathBuf,

    /// Write the file, as a copy of this rung to start from, and do no more
    #[arg(long, value_name = "RUNG")]
    #[arg(conflicts_with_all = ["sweeps", "cases", "shape", "layout", "kernels", "out", "json"])]
    #[arg(conflicts_with_all = ["dtype", "out_dtype", "kernel", "block", "grid", "shared"])]
    pub from: Option<Kernel>,

    /// With --from: write a whole program, which nvcc builds alone and which checks and times itself
    #[arg(long, requires = "from")]
    pub standalone: bool,

    #[command(flatten)]
    pub inputs: InputArgs,

    /// MxNxK to time on, or one number for a cube [default: 4096, rounded up to the file's limits]
    #[arg(long)]
    pub shape: Option<Shape>,

    /// NN, NT, TN or TT to time on [default: the first of these that the file takes]
    #[arg(long)]
    pub layout: Option<Layout>,

    #[command(flatten)]
    pub types: TypeArgs,

    /// Rungs to time beside it [default: the two nearest in speed]
    #[arg(long = "rung", value_delimiter = ',', value_name = "RUNG")]
    pub kernels: Vec<Kernel>,

    /// Run this case in place of the suite, and time nothing; as for `ladder check`
    #[arg(long = "case", value_name = "CASE")]
    #[arg(conflicts_with_all = ["shape", "layout", "dtype", "out_dtype", "kernels", "out"])]
    pub cases: Vec<Case>,

    /// Check only a few cases that reach every path, and the product that is timed
    #[arg(long, conflicts_with = "cases")]
    pub quick: bool,

    #[command(flatten)]
    pub time_limit: TimeoutArgs,

    /// The folder for try.json, the timings [default: target/results, if run from a checkout]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args)]
pub struct ExerciseArgs {
    /// The exercise [default: list them]
    #[arg(value_name = "NAME")]
    pub exercise: Option<&'static Exercise>,

    /// The file to write [default: NAME.cu]
    #[arg(value_name = "FILE.cu")]
    pub file: Option<PathBuf>,

    /// Print a hint, and write nothing
    #[arg(long, requires = "exercise", conflicts_with_all = ["file", "answer"])]
    pub hint: bool,

    /// Print the worked answer, and write it if a file is named
    #[arg(long, requires = "exercise")]
    pub answer: bool,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// MxNxK, or one number for a cube
    #[arg(long)]
    pub shape: Shape,

    /// NN, NT, TN or TT, where NT is A @ B.T [default: NN, or NT with --op]
    #[arg(long)]
    pub layout: Option<Layout>,

    /// In place of GEMM: syrk-u, syrk-l, herk-u or herk-l, or with -m for both triangles
    #[arg(long = "op", value_name = "OP")]
    pub rank_k: Option<RankK>,

    /// f32, f16, bf16, f64, c32 or c64: the type of A and B
    #[arg(long, default_value = "f32")]
    pub dtype: Dtype,

    /// f32, for a C that is wider than A and B
    #[arg(long, value_name = "DTYPE")]
    pub out_dtype: Option<Dtype>,

    /// The number of products in one call
    #[arg(long, default_value = "1", value_name = "COUNT", value_parser = batch)]
    pub batch: usize,

    /// What is fused into the product: none, bias or bias-gelu
    #[arg(long, default_value = "none")]
    pub epilogue: EpilogueSpec,

    /// The arithmetic that the library may choose
    #[arg(long, value_enum, default_value = "ieee")]
    pub precision: Precision,

    #[command(flatten)]
    pub workspace: WorkspaceArgs,

    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Searched with its subfolders [default: target/results, or with none the recorded results]
    #[arg(value_name = "DIR")]
    pub results: Option<PathBuf>,

    /// The folder for report.md, report.html and the plots
    #[arg(long, default_value = "ladder-report", value_name = "DIR")]
    pub out: PathBuf,
}

impl InputArgs {
    pub fn launch(&self) -> LaunchFlags {
        let [kernel, block, grid, shared] =
            [&self.kernel, &self.block, &self.grid, &self.shared].map(Option::clone);
        LaunchFlags { kernel, block, grid, shared }
    }
}

impl SelectionArgs {
    /// Those that are named, at the precision that is named.
    pub fn kernels(&self) -> gemm_ladder::lab::Result<Vec<Kernel>> {
        self.kernels.iter().map(|kernel| kernel.at(self.precision)).collect()
    }
}

pub fn batch(text: &str) -> Result<usize, &'static str> {
    let count = text.parse::<i32>().ok().filter(|&count| count > 0);
    count.map(|count| count as usize).ok_or("it must be a whole number from 1 to 2147483647")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=86400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds from 0.1 to 86400")
}
