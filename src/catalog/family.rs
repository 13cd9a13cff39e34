//! What the host must know of a kernel: four independent things, which many kernels have in common.

use std::fmt;

use super::scalar_call::ScalarCall;
use crate::matrix::Dtype::{self, Bf16, C32, C64, F16, F32, F64};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    /// Of A and B.
    pub dtypes: &'static [Dtype],
    pub precision: Precision,
    pub convention: Convention,
    /// None for a GEMM kernel that the planner never chooses.
    pub costs: Option<CostFamily>,
}

/// The arithmetic with which a product is computed. `f16` and `bf16` have only `Ieee`, and a complex type
/// has those of its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Precision {
    /// The inputs are taken as they are, and summed in f32: with fused multiply-adds if they are
    /// f32, and else on tensor cores.
    #[default]
    Ieee,
    /// FP32's accuracy at several times its speed: each f32 is cut into two parts, and tensor cores
    /// multiply those. For f64 it is FP64's accuracy, from exact products of INT8. A guard on the device
    /// keeps either safe on any data.
    Split,
    /// Each f32 is rounded to 11 bits, which leaves about three digits of the result. The fastest.
    Tf32,
}

/// A kernel's calling convention: its arguments, its entry points and its grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// Pointers and numbers, one entry point, and a grid of up to three dimensions.
    Scalars(&'static ScalarCall),
    /// `GemmParams`, an entry point for each layout, and a block for each tile.
    Sgemm,
    /// `GemmParams` and tensor maps of operands with k as the row, and if it is persistent no more blocks
    /// than the card holds at once. For stream-k, also scratch through which blocks hand on unfinished tiles.
    SgemmTma { persistent: bool, stream_k: bool },
    /// `HalfParams` of operands whose lines start on 16 bytes, an entry point for each type and
    /// layout, and a block for each tile.
    Hgemm,
    /// As `Hgemm`, with tensor maps. If it is persistent, no more blocks than the card holds at once.
    HgemmTma { persistent: bool },
    /// `TileParams` for the `cp.async` main loop: a whole batch and its splits of k, at any alignment.
    CpAsyncTiles,
    /// The same for every type and structure, with no split of k.
    AnyTiles,
    /// As `CpAsyncTiles` for the `wgmma` main loop, with tensor maps of operands whose lines start on 16 bytes.
    TmaTiles,
    /// As `CpAsyncTiles`, with a tensor map of each matrix that TMA can take.
    MixedTiles,
    /// As `TmaTiles`, on parts and with stream-k, among a split product's other launches.
    SplitParts(PartsKind),
    /// As `TmaTiles`, on residues, among a modular product's other launches.
    Modular,
    /// `MatVecParams`.
    MatVec(MatVecKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartsKind {
    Tf32,
    Fp16,
    /// Either of those or wide ones, as the guard says. It has the tensor maps of both sizes.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatVecKind {
    /// GEMV where x runs along the matrix's lines.
    Dots,
    /// GEMV where y does.
    Axpys,
    /// Either GEMV, with a block for each run of y.
    GemvPlain,
    /// SYMV and HEMV, with a block for each run of y.
    SymvPlain,
    /// The same, with a block for each tile, and partial sums.
    Symv,
}

/// Which constants of the cost model describe a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostFamily {
    Fma,
    Dmma,
    Mma,
    Wgmma,
    WgmmaCluster,
    CpAsync,
    StreamK,
    MmaPipelined,
    Split,
    SplitMma,
    SplitWgmma,
    Modular,
    Any,
}

#[rustfmt::skip]
impl Family {
    pub const SGEMM_GLOBAL: Self     = Self::new(&[F32], Convention::Scalars(&ScalarCall::STRIDED));
    pub const SGEMM: Self            = Self::new(&[F32], Convention::Sgemm);
    pub const SGEMM_TMA: Self        = Self::new(&[F32], Convention::SgemmTma { persistent: true, stream_k: false });
    pub const STREAM_K: Self         = Self::new(&[F32], Convention::SgemmTma { persistent: true, stream_k: true }).costed(CostFamily::StreamK);
    pub const TF32: Self             = Self::new(&[F32], Convention::TmaTiles).at(Precision::Tf32).costed(CostFamily::WgmmaCluster);
    pub const SPLIT_TF32: Self       = Self::new(&[F32], Convention::SplitParts(PartsKind::Tf32)).at(Precision::Split).costed(CostFamily::Split);
    pub const SPLIT_FP16: Self       = Self::new(&[F32], Convention::SplitParts(PartsKind::Fp16)).at(Precision::Split).costed(CostFamily::Split);
    pub const SPLIT_PARTS: Self      = Self::new(&[F32], Convention::SplitParts(PartsKind::Any)).at(Precision::Split).costed(CostFamily::Split);
    pub const MODULAR: Self          = Self::new(&[F64], Convention::Modular).at(Precision::Split).costed(CostFamily::Modular);
    pub const ANY: Self              = Self::new(&[F32, F16, Bf16, F64, C32, C64], Convention::AnyTiles).costed(CostFamily::Any);
    pub const HGEMM: Self            = Self::new(&[F16, Bf16], Convention::Hgemm);
    pub const HGEMM_TMA: Self        = Self::new(&[F16, Bf16], Convention::HgemmTma { persistent: false });
    pub const HGEMM_PERSISTENT: Self = Self::new(&[F16, Bf16], Convention::HgemmTma { persistent: true });
    pub const FMA: Self              = Self::new(&[F32], Convention::CpAsyncTiles).costed(CostFamily::Fma);
    pub const SPLIT_MMA: Self        = Self::new(&[F32], Convention::CpAsyncTiles).at(Precision::Split).costed(CostFamily::SplitMma);
    pub const SPLIT_WGMMA: Self      = Self::new(&[F32], Convention::MixedTiles).at(Precision::Split).costed(CostFamily::SplitWgmma);
    pub const DMMA: Self             = Self::new(&[F64], Convention::CpAsyncTiles).costed(CostFamily::Dmma);
    pub const DMMA_TMA: Self         = Self::new(&[F64], Convention::MixedTiles).costed(CostFamily::Dmma);
    pub const MMA: Self              = Self::new(&[F16, Bf16], Convention::CpAsyncTiles).costed(CostFamily::Mma);
    pub const WGMMA: Self            = Self::new(&[F16, Bf16], Convention::TmaTiles).costed(CostFamily::Wgmma);
}

impl Family {
    const fn new(dtypes: &'static [Dtype], convention: Convention) -> Self {
        Self { dtypes, precision: Precision::Ieee, convention, costs: None }
    }

    pub(super) const fn mat_vec(dtypes: &'static [Dtype], kind: MatVecKind) -> Self {
        Self::new(dtypes, Convention::MatVec(kind))
    }

    const fn at(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    pub(super) const fn costed(self, costs: CostFamily) -> Self {
        Self { costs: Some(costs), ..self }
    }

    /// None for a kernel of GEMM.
    pub fn mat_vec_kind(self) -> Option<MatVecKind> {
        if let Convention::MatVec(kind) = self.convention { Some(kind) } else { None }
    }

    /// What its kernels compute.
    pub fn job(self) -> &'static str {
        match self.mat_vec_kind() {
            None => "GEMM",
            Some(MatVecKind::Dots) => "GEMV where the rows of op(A) are contiguous",
            Some(MatVecKind::Axpys) => "GEMV where the columns of op(A) are contiguous",
            Some(MatVecKind::GemvPlain) => "GEMV on one device",
            Some(MatVecKind::SymvPlain) => "SYMV and HEMV on one device",
            Some(MatVecKind::Symv) => "SYMV and HEMV",
        }
    }

    /// Whether one launch takes the work tiles of a whole batch, and of all its splits of k.
    pub fn takes_work_tiles(self) -> bool {
        matches!(
            self.convention,
            Convention::CpAsyncTiles
                | Convention::AnyTiles
                | Convention::TmaTiles
                | Convention::MixedTiles
        )
    }

    /// Whether one launch takes a whole batch. The others take its products one by one.
    pub fn takes_batches(self) -> bool {
        self.takes_work_tiles()
            || self.takes_parts()
            || self.convention == Convention::Modular
            || self.mat_vec_kind().is_some()
    }

    /// Whether it multiplies parts that a pass before it has cut.
    pub fn takes_parts(self) -> bool {
        matches!(self.convention, Convention::SplitParts { .. })
    }

    /// Whether it is that of a tile kernel, which unlike a rung splits k even when it is named.
    pub fn is_tile_kernel(self) -> bool {
        self.takes_work_tiles() && self.precision != Precision::Tf32
    }

    /// Whether it is of level 2 and leaves no partial sums. It then needs all of the matrix.
    pub fn is_plain(self) -> bool {
        matches!(self.mat_vec_kind(), Some(MatVecKind::GemvPlain | MatVecKind::SymvPlain))
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ieee => "ieee",
            Self::Split => "split",
            Self::Tf32 => "tf32",
        })
    }
}
