//! One kernel's figures on one problem.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Precision;
use crate::lab::case::{Case, Data, Placement, RankK, Shape, TypePair, device_list};
use crate::matrix::LONGEST_SIDE;

/// cuBLAS's name among the kernels, with TF32 off and with it on.
pub const BASELINE: &str = "cublas";
pub const BASELINE_TF32: &str = "cublas-tf32";

/// Its SYMV and HEMV, if they may use atomics.
pub const BASELINE_ATOMICS: &str = "cublas-atomics";

/// Of what a kernel of this precision is compared with.
pub fn baseline_name(precision: Precision) -> &'static str {
    if precision == Precision::Tf32 { BASELINE_TF32 } else { BASELINE }
}

/// The counters of the bytes read and written: on most cards, and on the RTX 50 series.
const DRAM_BYTES: [[&str; 2]; 2] = [
    ["dram__bytes_read.sum", "dram__bytes_write.sum"],
    ["dram__bytes_op_read.sum", "dram__bytes_op_write.sum"],
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub kernel: String,
    /// For `auto`: the kernel that the planner chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen: Option<String>,
    pub op: String,
    pub dtype: String,
    /// Of C, if that is not `dtype`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub out_dtype: Option<String>,
    pub precision: String,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub batch: usize,
    pub layout: String,
    /// Of SYRK and HERK: `upper`, `lower` or `mirrored`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<String>,
    /// Its kind, if it is not uniform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
    /// `bias` or `bias-gelu`, if one was fused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epilogue: Option<String>,
    /// Of the data, in a row that is left from a run with another seed than the file's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Of a submatrix: the row and the column at which it starts in a larger matrix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<[usize; 2]>,
    /// The indices of the GPUs that the matrix was spread over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<Vec<usize>>,
    pub seconds: f64,
    pub spread: f64,
    pub error: f64,
    /// The largest error of an element, as a fraction of |A|·|B|. For a split product and the
    /// kernels beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_ratio: Option<f64>,
    /// Of a split product: the path that its guard took, and how many tiles of C were patched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patches: Option<u64>,
    pub baseline: Option<String>,
    pub baseline_seconds: Option<f64>,
    /// Of SYMV and HEMV: cuBLAS's time if it may use atomics, whose results vary from run to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atomics_seconds: Option<f64>,
    /// Of a level-2 call on one device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_bytes: Option<u64>,
    pub first_call_seconds: Option<f64>,
    #[serde(default)]
    pub timing: Timing,
    /// For a memory-bound problem: how many copies of A, B and C the calls rotated through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies: Option<usize>,
    pub clock_mhz: Option<u32>,
    /// For cuBLAS: which of cuBLASLt's heuristics won, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heuristic: Option<usize>,
    /// How the timing departs from the method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watts: Option<f64>,
    /// Of a reader's kernel: what it is not right on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// What Nsight Compute counted in one call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<ProfiledLaunch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfiledLaunch {
    pub name: String,
    /// By Nsight Compute's names, in its base units.
    pub metrics: BTreeMap<String, f64>,
    /// How often a warp executed each.
    pub opcodes: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timing {
    /// Bursts of launches, interleaved with the other kernels'.
    #[default]
    Interleaved,
    /// The same, as replays of a CUDA graph.
    Graph,
    /// One launch of over a second.
    Once,
    /// Bursts of launches, with no other kernel in between.
    Alone,
}

impl ProfiledLaunch {
    pub fn dram_bytes(&self) -> Option<f64> {
        DRAM_BYTES.iter().find_map(|names| names.iter().map(|&name| self.metrics.get(name)).sum())
    }
}

impl Row {
    /// Of a checked product, with nothing yet that a row may lack.
    pub fn new(kernel: &str, case: &Case, seconds: f64, error: f64) -> Self {
        let Case { shape, layout, types, data, .. } = case;
        let Placement { padding, offset } = case.placements[0];
        let (op, shape, layout) = match case.routine() {
            None => (case.rank_k.map_or("gemm", RankK::name), *shape, layout.to_string()),
            Some(routine) => {
                let (rows, cols) = routine.lengths(shape.m, shape.k);
                (routine.name(), Shape::new(rows, cols, 1), routine.letter().into())
            }
        };
        // The benchmark's level-2 matrices are column-major.
        let ld = (shape.m + padding).max(1);
        Self {
            kernel: kernel.into(),
            op: op.into(),
            dtype: types.input.to_string(),
            out_dtype: types.other_output().map(|dtype| dtype.to_string()),
            precision: Precision::Ieee.to_string(),
            m: shape.m,
            n: shape.n,
            k: shape.k,
            batch: case.batch,
            layout,
            fill: case.rank_k.map(|op| op.fill().into()),
            data: (*data != Data::Uniform).then(|| data.to_string()),
            epilogue: case.epilogue.name().map(String::from),
            offset: case.level2.filter(|_| offset > 0).map(|_| [offset % ld, offset / ld]),
            devices: case.devices(),
            seconds,
            error,
            timing: Timing::Once,
            ..Self::default()
        }
    }

    pub fn is_level2(&self) -> bool {
        self.op != "gemm" && !self.is_rank_k()
    }

    pub fn is_rank_k(&self) -> bool {
        matches!(&*self.op, "syrk" | "herk")
    }

    /// Such as `4096x4096x4096 NN`, `syrk-l 64x64x512 TN` or `symv-l 4096x4096`, and then any type
    /// but f32, any data but uniform and any epilogue. A batch starts as `1000 of`.
    pub fn problem(&self) -> String {
        let types = match (&*self.dtype, &self.out_dtype) {
            ("f32", None) => String::new(),
            (input, None) => format!(" {input}"),
            (input, Some(output)) => format!(" {input}-{output}"),
        };
        let data = self.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
        let batch = if self.batch == 1 { String::new() } else { format!("{} of ", self.batch) };
        if !self.is_level2() {
            let epilogue = String::from_iter(self.epilogue.iter().map(|name| format!(" {name}")));
            let op = if self.is_rank_k() { self.routine() + " " } else { String::new() };
            return format!("{batch}{op}{} {}{types}{data}{epilogue}", self.shape(), self.layout);
        }
        let at = self.offset.map(|[row, col]| format!(" at {row},{col}")).unwrap_or_default();
        let on = self.devices.as_ref().map(|list| format!(" on {}", device_list(list)));
        let (routine, on) = (self.routine(), on.unwrap_or_default());
        format!("{routine} {}x{}{types}{data}{at}{on}", self.m, self.n)
    }

    /// Its problem, as `ladder bench` and `ladder call` take it.
    pub fn options(&self) -> String {
        let Self { dtype, layout, .. } = self;
        let form = match &*self.op {
            "gemm" => format!("--layout {layout}"),
            _ if self.is_rank_k() => format!("--op {} --layout {layout}", self.routine()),
            _ => format!("--op {}", self.routine()),
        };
        let output = self.out_dtype.iter().map(|dtype| format!(" --out-dtype {dtype}"));
        format!("--shape {} {form} --dtype {dtype}{}", self.shape(), String::from_iter(output))
    }

    /// Such as `gemv-t` or `syrk-l`, of a product that is no GEMM.
    pub fn routine(&self) -> String {
        let letter = self.fill.as_ref().unwrap_or(&self.layout).chars().take(1);
        format!("{}-{}", self.op, String::from_iter(letter).to_lowercase())
    }

    /// Of the kernel that ran.
    pub fn ran(&self) -> &str {
        self.chosen.as_ref().unwrap_or(&self.kernel)
    }

    /// The precision of the cuBLAS that it is compared with.
    pub fn baseline_precision(&self) -> Precision {
        if self.precision == "tf32" { Precision::Tf32 } else { Precision::Ieee }
    }

    pub fn is_ieee(&self) -> bool {
        self.precision == Precision::Ieee.to_string()
    }

    /// As [`describe_path`].
    pub fn route(&self) -> Option<String> {
        Some(describe_path(self.path.as_ref()?, self.patches.unwrap_or_default()))
    }

    /// Those that this release does not know count as f32.
    pub fn types(&self) -> TypePair {
        let dtype = |name: &str| name.parse().unwrap_or(TypePair::F32.input);
        let output = self.out_dtype.as_ref().unwrap_or(&self.dtype);
        TypePair { input: dtype(&self.dtype), output: dtype(output) }
    }

    pub fn shape(&self) -> Shape {
        Shape::new(self.m, self.n, self.k)
    }

    /// Of the whole batch. A complex term takes 8, and a triangle counts as half.
    pub fn flops(&self) -> f64 {
        let share = if self.is_rank_k() { 0.5 } else { 1.0 };
        (self.batch * self.types().input.parts().pow(2)) as f64 * share * self.shape().flops()
    }

    /// Of the whole batch, with nothing broadcast. Of a level-2 product, the matrix or its triangle.
    pub fn least_bytes(&self) -> f64 {
        let [m, n, size] =
            [self.m, self.n, self.types().input.bytes() as usize].map(|count| count as f64);
        match &*self.op {
            "gemv" => m * n * size,
            "symv" | "hemv" => m * (n + 1.0) / 2.0 * size,
            // A alone, and one triangle of C.
            "syrk" | "herk" => self.batch as f64 * self.shape().least_bytes(self.types()) / 2.0,
            _ => self.batch as f64 * self.shape().least_bytes(self.types()),
        }
    }

    pub fn gbps(&self) -> f64 {
        self.least_bytes() / self.seconds / 1e9
    }

    pub fn tflops(&self) -> f64 {
        self.flops() / self.seconds / 1e12
    }

    /// What a call read and wrote of the card's memory, if Nsight Compute has counted it.
    pub fn dram_bytes(&self) -> Option<f64> {
        let all: Option<f64> = self.launches.iter().map(ProfiledLaunch::dram_bytes).sum();
        all.filter(|&bytes| bytes > 0.0)
    }

    /// Above 1 is faster than cuBLAS.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.baseline_seconds? / self.seconds)
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_time = |seconds: f64| (1e-12..1e9).contains(&seconds);
        let is_size = |size: &usize| (1..=LONGEST_SIDE).contains(size);
        [self.m, self.n, self.k, self.batch].iter().all(is_size)
            && is_time(self.seconds)
            && [self.baseline_seconds, self.atomics_seconds].into_iter().flatten().all(is_time)
            && (0.0..1e9).contains(&self.error)
    }

    pub fn same_problem(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.same_form(other)
    }

    /// The same in all but the shape.
    pub fn same_form(&self, other: &Self) -> bool {
        (self.batch, &self.layout, &self.dtype, &self.out_dtype, &self.data)
            == (other.batch, &other.layout, &other.dtype, &other.out_dtype, &other.data)
            && (&self.op, self.offset, &self.devices) == (&other.op, other.offset, &other.devices)
            && (&self.epilogue, &self.fill) == (&other.epilogue, &other.fill)
    }
}

/// What a row would say of a case.
impl Case {
    pub fn problem(&self) -> String {
        self.as_row().problem()
    }

    pub fn flops(&self) -> f64 {
        self.as_row().flops()
    }

    pub fn least_bytes(&self) -> f64 {
        self.as_row().least_bytes()
    }

    pub fn as_row(&self) -> Row {
        Row::new("", self, 0.0, 0.0)
    }
}

/// Of a split product, such as `fp16 parts, 3 patches`.
pub fn describe_path(path: &str, patches: u64) -> String {
    match patches {
        0 => path.into(),
        1 => format!("{path}, 1 patch"),
        _ => format!("{path}, {patches} patches"),
    }
}
