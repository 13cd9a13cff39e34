//! One row for each kernel. Tests, benchmarks, the command and the tables all iterate it.

use super::family::{CostFamily, Family, MatVecKind, Precision};
use super::rung::Rung;
use crate::matrix::Dtype::{self, *};
use crate::module::{Module, compiled};
use crate::{Error, Result};

const GLOBAL: Family = Family::SGEMM_GLOBAL;
const CP_ASYNC: Family = Family::SGEMM.costed(CostFamily::CpAsync);
const MMA_PIPELINED: Family = Family::HGEMM.costed(CostFamily::MmaPipelined);
const WGMMA_CLUSTER: Family = Family::WGMMA.costed(CostFamily::WgmmaCluster);

const fn gemv(kind: MatVecKind) -> Family {
    Family::mat_vec(&[F32, F16, Bf16, F64, C32, C64], kind)
}

const fn symv(kind: MatVecKind) -> Family {
    Family::mat_vec(&[F32, F64, C32, C64], kind)
}

#[rustfmt::skip]
static RUNGS: &[Rung] = &[
    row("naive",             &compiled::FP32_NAIVE,             GLOBAL,             "one thread per element of C"),
    row("coalesced",         &compiled::FP32_COALESCED,         GLOBAL,             "a warp reads neighbouring addresses"),
    row("smem-blocking",     &compiled::FP32_SMEM_BLOCKING,     GLOBAL,             "a block shares tiles in shared memory"),
    row("tile-1d",           &compiled::FP32_TILE_1D,           Family::SGEMM,      "a column of results per thread"),
    row("tile-2d",           &compiled::FP32_TILE_2D,           Family::SGEMM,      "an outer product per thread"),
    row("vectorized",        &compiled::FP32_VECTORIZED,        Family::SGEMM,      "four floats per load and store"),
    row("warp-tiling",       &compiled::FP32_WARP_TILING,       Family::SGEMM,      "a tile per warp, free of bank conflicts"),
    row("double-buffered",   &compiled::FP32_DOUBLE_BUFFERED,   Family::SGEMM,      "load the next tile while multiplying"),
    row("register-prefetch", &compiled::FP32_REGISTER_PREFETCH, Family::SGEMM,      "load the next fragments while multiplying"),
    row("large-tile",        &compiled::FP32_LARGE_TILE,        Family::SGEMM,      "twice the sums per thread, half the warps"),
    row("cp-async",          &compiled::FP32_CP_ASYNC,          CP_ASYNC,           "copies that bypass the registers"),
    row("warp-specialized",  &compiled::FP32_WARP_SPECIALIZED,  Family::SGEMM,      "producer and consumer warps on barriers"),
    row("tma-persistent",    &compiled::FP32_TMA_PERSISTENT,    Family::SGEMM_TMA,  "TMA feeds blocks that stay on their SM"),
    row("stream-k",          &compiled::FP32_STREAM_K,          Family::STREAM_K,   "the last tiles are shared out along k"),
    row("tf32",              &compiled::FP32_TF32,              Family::TF32,       "tensor cores, on 11 of the 24 bits"),
    row("split-tf32",        &compiled::FP32_SPLIT_TF32,        Family::SPLIT_TF32, "two parts, three products"),
    row("split-fp16",        &compiled::FP32_SPLIT_FP16,        Family::SPLIT_FP16, "scaled FP16 parts, behind a guard"),

    row("mma",               &compiled::HALF_MMA,               Family::HGEMM,            "a warp multiplies on tensor cores"),
    row("mma-async",         &compiled::HALF_MMA_ASYNC,         Family::HGEMM,            "a tile's copies all start at once"),
    row("mma-ldmatrix",      &compiled::HALF_MMA_LDMATRIX,      Family::HGEMM,            "one instruction loads a whole fragment"),
    row("mma-swizzled",      &compiled::HALF_MMA_SWIZZLED,      Family::HGEMM,            "chunks change places, with no padding"),
    row("mma-bands",         &compiled::HALF_MMA_BANDS,         Family::HGEMM,            "blocks share more of the L2 cache"),
    row("mma-large-tile",    &compiled::HALF_MMA_LARGE_TILE,    Family::HGEMM,            "twice the sums per warp"),
    row("mma-pipelined",     &compiled::HALF_MMA_PIPELINED,     MMA_PIPELINED,            "stages are filled ahead"),
    row("wgmma",             &compiled::HALF_WGMMA,             Family::HGEMM_TMA,        "warpgroups multiply what TMA delivers"),
    row("wgmma-specialized", &compiled::HALF_WGMMA_SPECIALIZED, Family::HGEMM_TMA,        "a producer keeps the multiplies queued"),
    row("wgmma-tma-store",   &compiled::HALF_WGMMA_TMA_STORE,   Family::HGEMM_TMA,        "results leave through TMA"),
    row("wgmma-persistent",  &compiled::HALF_WGMMA_PERSISTENT,  Family::HGEMM_PERSISTENT, "blocks stay, and store while multiplying"),
    row("wgmma-cluster",     &compiled::HALF_WGMMA_CLUSTER,     Family::HGEMM_PERSISTENT, "two blocks share each tile of B"),

    row("modular-int8",      &compiled::FP64_MODULAR_INT8,      Family::MODULAR,          "exact products of residues, on INT8"),
];

/// The library's main loops at each size of tile, for the planner to choose from. Each family goes
/// from its smallest tile up. The last three have totals in f64.
#[rustfmt::skip]
static TILE_KERNELS: &[Rung] = &[
    row("fma-16x32",   &compiled::LIBRARY_FMA_16X32,   Family::FMA, "the smallest products, and few rows"),
    row("fma-32x32",   &compiled::LIBRARY_FMA_32X32,   Family::FMA, "small products with a short k"),
    row("fma-32x64",   &compiled::LIBRARY_FMA_32X64,   Family::FMA, "the smallest tile with 8x8 to a lane"),
    row("fma-64x56",   &compiled::LIBRARY_FMA_64X56,   Family::FMA, "widths that 64 would pad"),
    row("fma-64x64",   &compiled::LIBRARY_FMA_64X64,   Family::FMA, "the largest tile for every card"),
    row("fma-64x128",  &compiled::LIBRARY_FMA_64X128,  Family::FMA, "a wide C"),
    row("fma-128x64",  &compiled::LIBRARY_FMA_128X64,  Family::FMA, "a tall C"),
    row("fma-128x128", &compiled::LIBRARY_FMA_128X128, Family::FMA, "half the top rungs' tile"),
    row("fma-128x256", &compiled::LIBRARY_FMA_128X256, Family::FMA, "the top rungs' tile"),
    row("fma-160x160", &compiled::LIBRARY_FMA_160X160, Family::FMA, "sides between the powers of two"),
    row("fma-192x192", &compiled::LIBRARY_FMA_192X192, Family::FMA, "the fewest loads for a multiply-add"),

    row("split-mma-64x64",     &compiled::LIBRARY_SPLIT_MMA_64X64,     Family::SPLIT_MMA,   "parts cut in registers, for every card"),
    row("split-wgmma-128x64",  &compiled::LIBRARY_SPLIT_WGMMA_128X64,  Family::SPLIT_WGMMA, "small products, and few columns"),
    row("split-wgmma-128x128", &compiled::LIBRARY_SPLIT_WGMMA_128X128, Family::SPLIT_WGMMA, "batches, and tall or narrow products"),
    row("split-parts-128x128", &compiled::LIBRARY_SPLIT_PARTS_128X128, Family::SPLIT_PARTS, "large products, on the parts that the guard picks"),

    row("dmma-32x32",   &compiled::LIBRARY_DMMA_32X32,   Family::DMMA, "small products"),
    row("dmma-32x64",   &compiled::LIBRARY_DMMA_32X64,   Family::DMMA, "the largest tile for every card"),
    row("dmma-64x64",   &compiled::LIBRARY_DMMA_64X64,   Family::DMMA, "middle sizes, and narrow products"),
    row("dmma-128x128", &compiled::LIBRARY_DMMA_128X128, Family::DMMA_TMA, "large products"),

    row("mma-16x32", &compiled::LIBRARY_MMA_16X32, Family::MMA, "few rows, with no packing"),
    row("mma-32x32", &compiled::LIBRARY_MMA_32X32, Family::MMA, "small products, with no packing"),
    row("mma-64x64", &compiled::LIBRARY_MMA_64X64, Family::MMA, "a long k, with no packing"),

    row("wgmma-64x64",           &compiled::LIBRARY_WGMMA_64X64,           Family::WGMMA, "the smallest tile that TMA feeds"),
    row("wgmma-64x128",          &compiled::LIBRARY_WGMMA_64X128,          Family::WGMMA, "a wide C"),
    row("wgmma-128x64",          &compiled::LIBRARY_WGMMA_128X64,          Family::WGMMA, "a tall C"),
    row("wgmma-128x128",         &compiled::LIBRARY_WGMMA_128X128,         Family::WGMMA, "half the top rungs' tile"),
    row("wgmma-128x192",         &compiled::LIBRARY_WGMMA_128X192,         Family::WGMMA, "waves between the powers of two"),
    row("wgmma-128x256",         &compiled::LIBRARY_WGMMA_128X256,         Family::WGMMA, "the top rungs' tile"),
    row("wgmma-192x192",         &compiled::LIBRARY_WGMMA_192X192,         Family::WGMMA, "the fewest loads for a multiply-add"),
    row("wgmma-128x256-cluster", &compiled::LIBRARY_WGMMA_128X256_CLUSTER, WGMMA_CLUSTER, "large products, in clusters of two"),

    row("fma-32x32-long", &compiled::LIBRARY_FMA_32X32_LONG, Family::FMA, "a long k, with no workspace"),
    row("mma-64x64-long", &compiled::LIBRARY_MMA_64X64_LONG, Family::MMA, "a long k, with no workspace"),
    row("any-32x64",      &compiled::LIBRARY_ANY_32X64,      Family::ANY, "complex and triangular, with no workspace"),
];

/// A matrix times a vector: the kernels of GEMV, and then the SYMV ladder.
#[rustfmt::skip]
static LEVEL2: &[Rung] = &[
    row("gemv-plain",    &compiled::LEVEL2_GEMV_PLAIN,    gemv(MatVecKind::GemvPlain), "either way, with no workspace"),
    row("gemv-dot",      &compiled::LEVEL2_GEMV_DOT,      gemv(MatVecKind::Dots),      "a dot product along each line"),
    row("gemv-axpy",     &compiled::LEVEL2_GEMV_AXPY,     gemv(MatVecKind::Axpys),     "each line is added to y"),
    row("symv-plain",    &compiled::LEVEL2_SYMV_PLAIN,    symv(MatVecKind::SymvPlain), "a block reads all that its part of y needs"),
    row("symv-once",     &compiled::LEVEL2_SYMV_ONCE,     symv(MatVecKind::Symv),      "each element is read once, and used twice"),
    row("symv-buffered", &compiled::LEVEL2_SYMV_BUFFERED, symv(MatVecKind::Symv),      "load the next line while using this one"),
];

const fn row(
    name: &'static str,
    module: &'static Module,
    family: Family,
    idea: &'static str,
) -> Rung {
    Rung { name, idea, module, family }
}

/// Every rung of GEMM in climbing order: the ladder for `f32`, that for `f16` and `bf16`, and
/// the one rung for `f64`. Needs no GPU.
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
    let found = named().find(|rung| rung.name == name);
    let known = || named().map(Rung::name).collect::<Vec<_>>().join(", ");
    found.ok_or_else(|| Error::UnknownRung { name: name.into(), known: known() })
}

/// What [`Ladder::rung`](crate::Ladder::rung) takes.
pub(crate) fn named() -> impl Iterator<Item = &'static Rung> {
    let is_symv = |kind| matches!(kind, Some(MatVecKind::SymvPlain | MatVecKind::Symv));
    rungs().chain(level2().filter(move |kernel| is_symv(kernel.family.mat_vec_kind())))
}

pub(crate) fn level2() -> impl DoubleEndedIterator<Item = &'static Rung> + Clone {
    LEVEL2.iter()
}

pub(crate) fn tile_kernels() -> impl DoubleEndedIterator<Item = &'static Rung> + Clone {
    TILE_KERNELS.iter()
}

/// It runs on every card.
pub(crate) fn smallest_tile(dtype: Dtype) -> &'static Rung {
    tile_kernels().find(|kernel| kernel.dtypes().contains(&dtype)).unwrap_or(&TILE_KERNELS[0])
}

/// The kernels for large products at precision `ieee`: Hopper's, and then the best rung for any
/// card. Without Hopper's movable registers, that is not `warp-specialized`.
pub(crate) fn tops(dtype: Dtype) -> impl Iterator<Item = &'static Rung> {
    use compiled::*;
    let modules =
        [&FP32_STREAM_K, &FP32_CP_ASYNC, &LIBRARY_WGMMA_128X256_CLUSTER, &HALF_MMA_PIPELINED];
    modules.into_iter().map(of_module).filter(move |rung| rung.dtypes().contains(&dtype))
}

/// What joins them if the caller allows this precision.
pub(crate) fn contender_at(precision: Precision, dtype: Dtype) -> Option<&'static Rung> {
    let module = match precision {
        Precision::Ieee => return None,
        Precision::Split if dtype == F64 => &compiled::FP64_MODULAR_INT8,
        Precision::Split => &compiled::LIBRARY_SPLIT_PARTS_128X128,
        Precision::Tf32 => &compiled::FP32_TF32,
    };
    Some(of_module(module)).filter(|kernel| kernel.dtypes().contains(&dtype))
}

pub(crate) fn of_module(module: &Module) -> &'static Rung {
    rungs()
        .chain(tile_kernels())
        .find(|rung| std::ptr::eq(rung.module, module))
        .unwrap_or(&RUNGS[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_the_numbered_files() {
        for (folder, dtype) in
            [("fp32", Dtype::F32), ("half", Dtype::F16), ("half", Dtype::Bf16), ("fp64", F64)]
        {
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
