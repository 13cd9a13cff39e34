// Rung 16: two parts, three products.
//
// Rung 15 throws away 13 bits of every element. Here a pass before the product keeps them, as a
// second TF32 number: x = hi + lo. Three tensor-core products then do the work of one in f32
// (Ootomo and Yokota, 2022), in half the time that rung 14 takes and with a smaller error.
//
//     a line of a stage:  [ 16 of hi | the same 16 of lo ]
//
// library/split_multiply.cuh has the accumulators that the three products go into, and
// library/split.cuh the kernels that run before and after this one.
//
// Watch in Nsight Compute: three times the products, and FADD beside them.

#include "common/hopper.cuh"
#include "library/split_multiply.cuh"

namespace {

constexpr int BM = 128, BN = 128;  // Three sets of accumulators fit half of rung 15's tile.
constexpr int STAGES = 7;
constexpr int CLUSTER = 2;
constexpr int RUN = 8;  // Steps. Each may lose a rounding, and the promise has room for 12.

struct Multiply : SplitAccumulators<TF32, BM, BN, RUN> {
    // The small products go first, while the sum and what is cut from it are small too.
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

using Scheduler = StreamKScheduler<BM, BN, PER_LINE<TF32>, CLUSTER>;
using Kernel = WgmmaMainLoop<Scheduler, Multiply, RegisterEpilogue<BN>, STAGES>;

__device__ __forceinline__ void sgemm(const TileParams& p, const TensorMaps& maps,
                                      const SplitParams& split) {
    Kernel::run(p, maps, split);
}

}  // namespace

SGEMM_SPLIT_RUNG(split_tf32, TF32, BM, BN, SPLIT_K, Kernel::THREADS, sizeof(Kernel::Shared),
                 /*blocks_per_sm=*/1, CLUSTER, /*uses_pdl=*/1)
