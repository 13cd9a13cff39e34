// Rung 6: twice the sums for each warp.
//
// In rung 5 a warp owns 64x32 of C, so six ldmatrix feed 16 mma. With 64x64, eight feed 32. A block
// then has four warps, whose 128 sums a thread leave an SM room for three blocks.
//
// Rung 5's order of tiles is now BandOrder (common/tile_order.cuh).
//
// Watch in Nsight Compute: LDSM and the shared wavefronts fall by a third.

#include "common/half_launch.cuh"
#include "common/mma_tile.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 128, BN = 128, BK = 64;
constexpr int WM = 64, WN = 64;
constexpr int BLOCKS_PER_SM = 3;
constexpr int BAND = 16;
constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;
static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
static_assert(WM % 16 == 0 && WN % 16 == 0, "an ldmatrix loads 16 rows of a warp's tile");

template <Order A, Order B, typename T>
__device__ __forceinline__ void hgemm(Matrix<A, T> a, Matrix<B, T> b, HalfOutput<T> c) {
    __shared__ MmaTile<A, BM, BK, THREADS> a_tile;
    __shared__ MmaTile<transpose(B), BN, BK, THREADS> b_tile;
    const Coord corner = BandOrder<BM, BN, BAND>(c.rows, c.cols).corner(blockIdx.x);
    const int warp = warp_id(), top = warp / (BN / WN) * WM, left = warp % (BN / WN) * WN;

    // An mma wants the blocks of A down and then across, and those of B across and then down.
    const int minor = lane_id() / 8 % 2 * 8, major = lane_id() / 16 * 8;
    Fragment sums[WM / MMA_M][WN / MMA_N] = {};
    for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
        a_tile.start_fill(a.from(corner.row, step * BK));
        b_tile.start_fill(b.transposed().from(corner.col, step * BK));
        cp_async_commit();
        cp_async_wait<0>();
        __syncthreads();

        // Unrolled whole, this keeps too many addresses for the registers that the sums leave.
#pragma unroll 2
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
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < WM / MMA_M; ++i) {
        c.store(sums[i], {corner.row + top + i * MMA_M, corner.col + left});
    }
}

}  // namespace

HGEMM_RUNG(mma_large_tile, BM, BN, BK, THREADS, /*dynamic shared bytes=*/0, BLOCKS_PER_SM)
