// Rung 7: a pipeline of stages.
//
// Rung 6 waits for each tile, and counts on an SM's other blocks to fill the gap. Here cp.async
// fills stages ahead, as in the FP32 ladder, so a block has its next tiles when it wants them.
//
// Watch in Nsight Compute: one barrier a step, and hardly a stall on the long scoreboard.

#include "common/half_launch.cuh"
#include "common/mma_tile.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 128, BN = 128, BK = 64;
constexpr int WM = 64, WN = 64;
constexpr int STAGES = 3;
constexpr int BAND = 16;
constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;
static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
static_assert(WM % 16 == 0 && WN % 16 == 0, "an ldmatrix loads 16 rows of a warp's tile");
static_assert(STAGES >= 2, "one stage is filled while another is read");

template <Order A, Order B>
struct Stage {
    MmaTile<A, BM, BK, THREADS> a;
    MmaTile<transpose(B), BN, BK, THREADS> b;
};

template <Order A, Order B, typename T>
__device__ __forceinline__ void hgemm(Matrix<A, T> a, Matrix<B, T> b, HalfOutput<T> c) {
    extern __shared__ Stage<RowMajor, RowMajor> dynamic_shared[];  // One type for all layouts.
    auto* stages = reinterpret_cast<Stage<A, B>*>(dynamic_shared);
    const Coord corner = BandOrder<BM, BN, BAND>(c.rows, c.cols).corner(blockIdx.x);
    const int warp = warp_id(), top = warp / (BN / WN) * WM, left = warp % (BN / WN) * WN;
    const int steps = ceil_div(a.cols, BK);

    // Past the last step it commits an empty group, so that the count in the wait always holds.
    const auto start = [&](int step) {
        if (step < steps) {
            stages[step % STAGES].a.start_fill(a.from(corner.row, step * BK));
            stages[step % STAGES].b.start_fill(b.transposed().from(corner.col, step * BK));
        }
        cp_async_commit();
    };
    for (int step = 0; step < STAGES - 1; ++step) start(step);

    // An mma wants the blocks of A down and then across, and those of B across and then down.
    const int minor = lane_id() / 8 % 2 * 8, major = lane_id() / 16 * 8;
    Fragment sums[WM / MMA_M][WN / MMA_N] = {};
    for (int step = 0; step < steps; ++step) {
        cp_async_wait<STAGES - 2>();
        __syncthreads();  // This step's stage is whole, and all have finished with the last one's.
        start(step + STAGES - 1);

        const auto& [a_tile, b_tile] = stages[step % STAGES];
#pragma unroll
        for (int k = 0; k < BK; k += MMA_K) {
            Pair of_a[WM / 16][4], of_b[WN / 16][4];
#pragma unroll
            for (int i = 0; i < WM / 16; ++i)
                a_tile.load_blocks(of_a[i], top + i * 16 + minor, k + major);
#pragma unroll
            for (int j = 0; j < WN / 16; ++j)
                b_tile.load_blocks(of_b[j], left + j * 16 + major, k + minor);
#pragma unroll
            for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
                for (int j = 0; j < WN / 16; ++j) {
                    mma<T>(sums[i][2 * j], of_a[i], {of_b[j][0], of_b[j][1]});
                    mma<T>(sums[i][2 * j + 1], of_a[i], {of_b[j][2], of_b[j][3]});
                }
            }
        }
    }
#pragma unroll
    for (int i = 0; i < WM / MMA_M; ++i) {
        c.store(sums[i], {corner.row + top + i * MMA_M, corner.col + left});
    }
}

}  // namespace

HGEMM_RUNG(mma_pipelined, BM, BN, BK, THREADS, STAGES * sizeof(Stage<RowMajor, RowMajor>),
           /*blocks_per_sm=*/2)
