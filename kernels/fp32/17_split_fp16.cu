// Rung 17: FP16 parts, behind a guard.
//
// FP16 has the same 11 bits as TF32 in half the bytes, and the tensor cores multiply it twice as
// fast. What it lacks is range: scaled as well as can be, the parts of a row blur what lies under
// about 2^-17 of its largest element. That is harmless if large elements meet in every sum, which
// the guard proves by counting them. If it cannot, this kernel returns at once, and one that the
// host has launched behind it does the work (library/split.cuh).
//
//     a line of a stage:  [ 32 of hi | the same 32 of lo ]
//
// Watch in Nsight Compute: half the products, half the bytes, and launches that do nothing.

#include "common/hopper.cuh"
#include "library/split_multiply.cuh"

namespace {

constexpr int BM = 128, BN = 128;
constexpr int STAGES = 7;
constexpr int CLUSTER = 2;
constexpr int RUN = 4;  // A step has twice the terms to cut, which leaves room for no more.

struct Multiply : SplitAccumulators<F16, BM, BN, RUN> {
    // Rung 16's three products, each of which now takes 32 of k.
    __device__ __forceinline__ void issue(const Stage& stage, int /*warp*/, bool /*is_first*/,
                                          AlongK) {
        const auto [a, b] = parts_of(stage);
        wgmma_fence();
        multiply(a.hi, b.lo, /*accumulate=*/false);
        multiply(a.lo, b.hi);
        multiply(a.hi, b.hi);
        wgmma_commit();
    }
};

using Scheduler = StreamKScheduler<BM, BN, PER_LINE<F16>, CLUSTER>;
using Kernel = WgmmaMainLoop<Scheduler, Multiply, RegisterEpilogue<BN>, STAGES>;

__device__ __forceinline__ void sgemm(const TileParams& p, const TensorMaps& maps,
                                      const SplitParams& split) {
    Kernel::run(p, maps, split);
}

}  // namespace

SGEMM_SPLIT_RUNG(split_fp16, F16, BM, BN, SPLIT_K, Kernel::THREADS, sizeof(Kernel::Shared),
                 /*blocks_per_sm=*/1, CLUSTER, /*uses_pdl=*/1)
