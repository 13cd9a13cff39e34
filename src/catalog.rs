//! One row for each rung. Tests, benchmarks, the command and the tables all iterate it.

use std::fmt;

use crate::matrix::{Dtype, Element};
use crate::module::{Module, compiled};
use crate::{Error, Result};

/// One kernel of a ladder.
pub struct Rung {
    pub(crate) name: &'static str,
    pub(crate) idea: &'static str,
    pub(crate) module: &'static Module,
    pub(crate) launch: LaunchStyle,
}

/// What a kernel expects of the host.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "lab", derive(serde::Serialize, serde::Deserialize))]
pub enum LaunchStyle {
    /// The operands as they lie, an entry point for each layout, and a block for each tile.
    Direct,
    /// Tensor maps of operands with k as the row, and no more blocks than the card holds at once.
    Persistent,
    /// As `Persistent`, with scratch through which blocks hand on unfinished tiles.
    StreamK,
    /// 16-bit operands whose lines start on 16 bytes, an entry point for each type and layout, and
    /// a block for each tile.
    Half,
    /// As `Half`, with tensor maps of all three matrices.
    HalfTma,
    /// As `HalfTma`, with no more blocks than the card holds at once.
    HalfPersistent,
    /// As `HalfPersistent`, with one entry point, for f32 operands whose lines run along k.
    Tf32,
    /// As `Tf32`, on the operands' TF32 parts, among the other launches of a split product.
    SplitTf32,
    /// The same on FP16 parts, with `split-tf32` behind it.
    SplitFp16,
}

impl LaunchStyle {
    /// Of A and B.
    pub fn dtypes(self) -> &'static [Dtype] {
        match self {
            Direct | Persistent | StreamK | Tf32 | SplitTf32 | SplitFp16 => &[Dtype::F32],
            Half | HalfTma | HalfPersistent => &[Dtype::F16, Dtype::Bf16],
        }
    }

    pub fn precision(self) -> Precision {
        match self {
            Tf32 => Precision::Tf32,
            SplitTf32 | SplitFp16 => Precision::Split,
            _ => Precision::Ieee,
        }
    }
}

/// The arithmetic with which a product is computed. `f16` and `bf16` have only `Ieee`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// The inputs are taken as they are, and summed in f32: with fused multiply-adds if they are
    /// f32, and else on tensor cores.
    #[default]
    Ieee,
    /// The accuracy of `Ieee` at several times its speed: each f32 is cut into two parts, and
    /// tensor cores multiply those. A guard on the device takes a safer path where the parts cannot
    /// hold the data, so it is safe on any. `docs/split.md` gives the bounds.
    Split,
    /// Each f32 is rounded to 11 bits, which leaves about three digits of the result. The fastest.
    Tf32,
}

use LaunchStyle::*;

#[rustfmt::skip]
static RUNGS: &[Rung] = &[
    row("naive",            &compiled::FP32_NAIVE,            Direct,     "one thread per element of C"),
    row("coalesced",        &compiled::FP32_COALESCED,        Direct,     "a warp reads neighbouring addresses"),
    row("smem-blocking",    &compiled::FP32_SMEM_BLOCKING,    Direct,     "a block shares tiles in shared memory"),
    row("tile-1d",          &compiled::FP32_TILE_1D,          Direct,     "a column of results per thread"),
    row("tile-2d",          &compiled::FP32_TILE_2D,          Direct,     "an outer product per thread"),
    row("vectorized",       &compiled::FP32_VECTORIZED,       Direct,     "four floats per load and store"),
    row("warp-tiling",      &compiled::FP32_WARP_TILING,      Direct,     "a tile per warp, free of bank conflicts"),
    row("cp-async",         &compiled::FP32_CP_ASYNC,         Direct,     "copy the next tile while multiplying"),
    row("warp-specialized", &compiled::FP32_WARP_SPECIALIZED, Direct,     "producer and consumer warps on barriers"),
    row("tma-persistent",   &compiled::FP32_TMA_PERSISTENT,   Persistent, "TMA feeds blocks that stay on their SM"),
    row("stream-k",         &compiled::FP32_STREAM_K,         StreamK,    "the last tiles are shared out along k"),
    row("tf32",             &compiled::FP32_TF32,             Tf32,       "tensor cores, on 11 of the 24 bits"),
    row("split-tf32",       &compiled::FP32_SPLIT_TF32,       SplitTf32,  "two parts, three products"),
    row("split-fp16",       &compiled::FP32_SPLIT_FP16,       SplitFp16,  "scaled FP16 parts, behind a guard"),

    row("mma",               &compiled::HALF_MMA,               Half,           "a warp multiplies on tensor cores"),
    row("mma-pipelined",     &compiled::HALF_MMA_PIPELINED,     Half,           "swizzled stages, cp.async and ldmatrix"),
    row("wgmma",             &compiled::HALF_WGMMA,             HalfTma,        "warpgroups multiply what TMA delivers"),
    row("wgmma-specialized", &compiled::HALF_WGMMA_SPECIALIZED, HalfTma,        "a producer keeps the multiplies queued"),
    row("wgmma-persistent",  &compiled::HALF_WGMMA_PERSISTENT,  HalfPersistent, "blocks stay, and store while multiplying"),
    row("wgmma-cluster",     &compiled::HALF_WGMMA_CLUSTER,     HalfPersistent, "two blocks share each tile of B"),
];

const fn row(
    name: &'static str,
    module: &'static Module,
    launch: LaunchStyle,
    idea: &'static str,
) -> Rung {
    Rung { name, idea, module, launch }
}

/// Every rung in climbing order: the ladder for `f32`, then that for `f16` and `bf16`. Needs no
/// GPU.
///
/// ```
/// let first = gemm_ladder::rungs().next().unwrap();
/// assert_eq!(first.name(), "naive");
/// assert!(first.is_portable() && first.takes::<f32>());
/// ```
pub fn rungs() -> impl DoubleEndedIterator<Item = &'static Rung> + Clone {
    RUNGS.iter()
}

pub(crate) fn find(name: &str) -> Result<&'static Rung> {
    rungs().find(|rung| rung.name == name).ok_or_else(|| Error::UnknownRung { name: name.into() })
}

/// What the automatic choice picks from at precision `ieee`: the best rung for any card, the one
/// that on Hopper beats the top rung on some products, and the top rung.
pub(crate) fn contenders(dtype: Dtype) -> [&'static Rung; 3] {
    use compiled::*;
    let modules = match dtype.is_half() {
        false => [&FP32_CP_ASYNC, &FP32_WARP_SPECIALIZED, &FP32_STREAM_K],
        true => [&HALF_MMA_PIPELINED, &HALF_WGMMA_PERSISTENT, &HALF_WGMMA_CLUSTER],
    };
    modules.map(of_module)
}

/// What joins them if the caller allows this precision.
pub(crate) fn contender_at(precision: Precision, dtype: Dtype) -> Option<&'static Rung> {
    let is_top = |rung: &&Rung| rung.precision() == precision && rung.dtypes().contains(&dtype);
    rungs().rfind(is_top).filter(|_| precision != Precision::Ieee)
}

pub(crate) fn of_module(module: &Module) -> &'static Rung {
    rungs().find(|rung| std::ptr::eq(rung.module, module)).unwrap_or(&RUNGS[0])
}

impl Rung {
    /// The name that [`Ladder::rung`](crate::Ladder::rung) and the command take.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it adds to the rung below, in a few words.
    pub fn idea(&self) -> &'static str {
        self.idea
    }

    /// Whether it multiplies matrices of `T`.
    pub fn takes<T: Element>(&self) -> bool {
        self.dtypes().contains(&T::DTYPE)
    }

    pub(crate) fn dtypes(&self) -> &'static [Dtype] {
        self.launch.dtypes()
    }

    /// The arithmetic that it uses.
    pub fn precision(&self) -> Precision {
        self.launch.precision()
    }

    /// Refuses a precision that is not its own.
    pub(crate) fn insist_on(&self, precision: Precision) -> Result<()> {
        let (name, own) = (self.name, self.precision());
        let why = || format!("it is {precision}, but {name} computes at precision {own}");
        (own == precision).then_some(()).ok_or_else(|| Error::invalid("precision", why()))
    }

    /// Whether it runs on every card from the A100 up. The others need Hopper.
    pub fn is_portable(&self) -> bool {
        self.module.is_portable()
    }
}

impl fmt::Debug for Rung {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rung").field(&self.name).finish()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_the_numbered_files() {
        for (folder, dtype) in [("fp32", Dtype::F32), ("half", Dtype::F16), ("half", Dtype::Bf16)] {
            let ladder = rungs().filter(|rung| rung.dtypes().contains(&dtype));
            let file = |(rung, number): (&Rung, usize)| {
                format!("kernels/{folder}/{number:02}_{}.cu", rung.name.replace('-', "_"))
            };
            let from_rows: Vec<_> = ladder.clone().zip(1..).map(file).collect();
            let on_disk = compiled::ALL.iter().filter(|module| module.folder == folder);
            assert_eq!(from_rows, on_disk.map(|module| module.file).collect::<Vec<_>>());
            assert_eq!(from_rows, ladder.map(|rung| rung.module.file).collect::<Vec<_>>());
        }
    }

    #[test]
    fn each_ladder_is_portable_up_to_its_first_hopper_rung() {
        for (dtype, last) in [(Dtype::F32, "warp-specialized"), (Dtype::F16, "mma-pipelined")] {
            let ladder = rungs().filter(|rung| rung.dtypes().contains(&dtype));
            assert_eq!(ladder.take_while(|rung| rung.is_portable()).last().unwrap().name, last);
        }
    }
}
