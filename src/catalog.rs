//! One row for each rung. Tests, benchmarks, the command and the tables all iterate it.

use std::fmt;

use crate::module::{Module, compiled};
use crate::{Error, Result};

/// One kernel of the ladder.
pub struct Rung {
    pub(crate) name: &'static str,
    pub(crate) idea: &'static str,
    pub(crate) module: &'static Module,
    pub(crate) launch: LaunchStyle,
}

/// What a kernel expects of the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LaunchStyle {
    /// The operands as they lie, an entry point for each layout, and a block for each tile.
    Direct,
    /// Tensor maps of operands with k as the row, and no more blocks than the card holds at once.
    Persistent,
    /// As `Persistent`, with scratch through which blocks hand on unfinished tiles.
    StreamK,
}

/// The arithmetic with which an f32 product is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// FP32 fused multiply-adds.
    #[default]
    Ieee,
}

use LaunchStyle::{Direct, Persistent, StreamK};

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
];

const fn row(
    name: &'static str,
    module: &'static Module,
    launch: LaunchStyle,
    idea: &'static str,
) -> Rung {
    Rung { name, idea, module, launch }
}

/// Every rung, in climbing order. Needs no GPU.
///
/// ```
/// let first = gemm_ladder::rungs().next().unwrap();
/// assert_eq!(first.name(), "naive");
/// assert!(first.is_portable());
/// ```
pub fn rungs() -> impl DoubleEndedIterator<Item = &'static Rung> + Clone {
    RUNGS.iter()
}

pub(crate) fn find(name: &str) -> Result<&'static Rung> {
    rungs().find(|rung| rung.name == name).ok_or_else(|| Error::UnknownRung { name: name.into() })
}

/// What the automatic choice picks from: the best rung for any card, the best on Hopper that packs
/// nothing, and the top rung.
pub(crate) fn contenders() -> [&'static Rung; 3] {
    [&compiled::FP32_CP_ASYNC, &compiled::FP32_WARP_SPECIALIZED, &compiled::FP32_STREAM_K]
        .map(|module| rungs().find(|rung| std::ptr::eq(rung.module, module)).unwrap_or(&RUNGS[0]))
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

    /// The arithmetic that it uses.
    pub fn precision(&self) -> Precision {
        Precision::Ieee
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
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_the_numbered_files() {
        let from_rows: Vec<_> = rungs()
            .enumerate()
            .map(|(i, rung)| {
                format!("kernels/fp32/{:02}_{}.cu", i + 1, rung.name.replace('-', "_"))
            })
            .collect();
        let on_disk = compiled::ALL.iter().filter(|module| module.folder == "fp32");
        assert_eq!(from_rows, on_disk.map(|module| module.file).collect::<Vec<_>>());
        assert_eq!(from_rows, rungs().map(|rung| rung.module.file).collect::<Vec<_>>());
    }

    #[test]
    fn rungs_up_to_warp_specialized_are_portable() {
        let portable = rungs().take_while(|rung| rung.is_portable());
        assert_eq!(portable.last().unwrap().name, "warp-specialized");
    }
}
