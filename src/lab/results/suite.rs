//! The named sets of problems. Each has a results file of its own.

use crate::Precision;
use crate::lab::case::Dtype;
use crate::lab::device::Kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Suite {
    /// The FP32 ladder on the headline shapes
    Fp32,
    /// The tensor-core ladder, in f16 and bf16
    Half,
    /// The rungs that multiply f32 on tensor cores, on the headline shapes
    Split,
    /// The library's choice on odd, small and skinny shapes, and on f64
    Shapes,
    /// The library's choice on 1000 cubes at a time, of sides from 128 to 512
    Batched,
    /// The library's choice on X.T @ Y for two tall matrices
    Tall,
    /// The library's choice on 100 shapes that --seed draws
    Sweep,
    /// The library's choice on the layers and attention of real models, in f32 at split and in bf16
    Models,
    /// GEMV, SYMV and HEMV, in real and complex types, on sides from 4096 to 32768
    Level2,
    /// Large f64 products at precision split, with their errors on several kinds of data
    Fp64,
    /// Complex GEMM in c32 and c64, at precisions ieee and split
    Complex,
    /// SYRK in f32 and f64, and HERK
    Syrk,
    /// The split rungs' errors, paths and rough speeds on every kind of hard data
    Accuracy,
    /// The same products timed in ways that flatter them: bursts, zeros, a warm L2, TF32
    Pitfalls,
}

impl Suite {
    /// These time the rungs of a ladder.
    pub const LADDERS: [Self; 3] = [Self::Fp32, Self::Half, Self::Split];
    /// These time the library's choice of kernel, on many problems.
    pub const SHAPE_SUITES: [Self; 9] = [
        Self::Shapes,
        Self::Batched,
        Self::Tall,
        Self::Sweep,
        Self::Models,
        Self::Level2,
        Self::Fp64,
        Self::Complex,
        Self::Syrk,
    ];

    /// Those that `cargo bench` runs.
    pub fn benchmarked() -> impl Iterator<Item = Self> {
        Self::LADDERS.into_iter().chain(Self::SHAPE_SUITES)
    }

    pub fn is_shape_suite(self) -> bool {
        Self::SHAPE_SUITES.contains(&self)
    }

    /// Whether no option changes its problems.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Accuracy | Self::Pitfalls)
    }

    /// The ladder that is nearest to this type.
    pub fn of(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F16 | Dtype::Bf16 => Self::Half,
            Dtype::F32 | Dtype::F64 | Dtype::C32 | Dtype::C64 => Self::Fp32,
        }
    }

    /// That of a lower precision among the kernels, or else of the type, or else of the first rung.
    pub fn implied(dtype: Option<Dtype>, kernels: &[Kernel]) -> Self {
        let of_rung = || kernels.iter().find_map(|kernel| Some(kernel.rung()?.dtypes()[0]));
        let is_lowered = kernels.iter().any(|kernel| kernel.precision() != Precision::Ieee);
        match dtype.or_else(of_rung) {
            Some(Dtype::F64) if is_lowered => Self::Fp64,
            _ if is_lowered && dtype.is_none_or(|dtype| !dtype.is_half()) => Self::Split,
            dtype => dtype.map_or(Self::Fp32, Self::of),
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn dtypes(self) -> &'static [Dtype] {
        match self {
            Self::Fp32 | Self::Split | Self::Accuracy | Self::Pitfalls => &[Dtype::F32],
            Self::Half => &[Dtype::Bf16, Dtype::F16],
            Self::Shapes => &Dtype::REAL,
            Self::Batched => &[Dtype::F32, Dtype::F16],
            Self::Tall => &[Dtype::F32, Dtype::F64, Dtype::Bf16],
            Self::Sweep | Self::Models => &[Dtype::F32, Dtype::Bf16],
            Self::Level2 | Self::Syrk => &[Dtype::F32, Dtype::F64, Dtype::C32, Dtype::C64],
            Self::Fp64 => &[Dtype::F64],
            Self::Complex => &[Dtype::C32, Dtype::C64],
        }
    }

    /// The one that is taken where only one can be.
    pub fn usual_dtype(self) -> Dtype {
        self.dtypes()[0]
    }

    /// Of a ladder.
    pub fn rungs(self) -> Vec<Kernel> {
        let mut rungs = Kernel::ladder(self.usual_dtype());
        rungs.retain(|rung| {
            (rung.precision() != Precision::Ieee) == matches!(self, Self::Split | Self::Fp64)
        });
        rungs
    }

    /// Of the file that holds its ladder's profile, without `.json`.
    pub fn profile_name(self) -> &'static str {
        if self == Self::Half { "profile-half" } else { "profile" }
    }
}
