// Rung 8: wgmma, fed by TMA.
//
// In rung 7 every operand still passes through the threads, as an address and then as a fragment.
// Here one thread asks TMA for whole panels, which land swizzled, and Hopper's tensor cores read
// them where they lie: one wgmma has four warps multiply 64x16 of A by 16x256 of B. The registers
// hold nothing but sums, so the tile can be twice as large.
//
// Watch in Nsight Compute: HGMMA replaces HMMA, LDSM and LDGSTS, and few instructions are left.

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = 64;
constexpr int STAGES = 4;
constexpr int THREADS = BM / WGMMA_M * WARPGROUP_SIZE;
static_assert(BM * BN < SM_REGISTERS, "the sums must fit the registers");
static_assert(STAGES >= 1, "it takes at least one stage");

using Stage = SwizzledStage<BM, BN, BK>;

struct Shared {
    Stage stages[STAGES];
    Barrier full[STAGES];
};

template <typename T, Order A, Order B>
__device__ __forceinline__ void hgemm(const HalfParams& p, const TensorMaps& maps) {
    extern __shared__ Shared dynamic_shared[];
    Shared& shared = dynamic_shared[0];
    const Coord corner = BandOrder<BM, BN>(p.m, p.n).corner(blockIdx.x);
    const int warp = warp_id(), steps = ceil_div(p.k, BK);

    const auto start = [&](int step) {
        if (threadIdx.x != 0 || step >= steps) return;
        Stage& stage = shared.stages[step % STAGES];
        Barrier& full = shared.full[step % STAGES];
        barrier_arrive_expecting(full, sizeof(stage));
        load_tile<A>(stage.a, maps.a, corner.row, step * BK, full);
        load_tile<transpose(B)>(stage.b, maps.b, corner.col, step * BK, full);
    };
    if (threadIdx.x == 0) {
        for (Barrier& full : shared.full) barrier_init(full, /*arrivals=*/1);
        fence_barrier_init();
    }
    __syncthreads();
    for (int step = 0; step < STAGES; ++step) start(step);

    Fragment sums[BN / MMA_N] = {};
    for (int step = 0; step < steps; ++step) {
        const Stage& stage = shared.stages[step % STAGES];
        barrier_wait(shared.full[step % STAGES], /*parity=*/step / STAGES % 2);

        // Each warpgroup takes its own panel of A, and all of B.
        const uint32_t a = stage.a.panel(warp * MMA_M / PANEL), b = stage.b.panel(0);
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < BK; k += MMA_K) {
            wgmma<T, A == ColMajor, B == RowMajor>(
                sums, describe<A>(a, k), describe<transpose(B)>(b, k), /*accumulate=*/true);
        }
        wgmma_commit();
        wgmma_wait<0>(sums);

        __syncthreads();  // All have finished with the stage.
        start(step + STAGES);
    }
    p.output<T>().store(sums, {corner.row + warp * MMA_M, corner.col});
}

}  // namespace

HGEMM_TMA_RUNG(wgmma, BM, BN, BK, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)
