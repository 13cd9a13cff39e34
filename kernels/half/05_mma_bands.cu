// Rung 5: tiles in bands.
//
// The blocks of rung 4 go row by row, so those that run at one time span all of B, which the L2
// cache cannot hold. Here they go down a band of rows before they move right. They then cover a
// near square of C, which needs the least of A and B.
//
//     0  1  2  3  4  5        0  3  6  9 12 15
//     6  7  8  9 10 11        1  4  7 10 13 16      a band of three rows
//    12 13 14 15 16 17        2  5  8 11 14 17
//
// Rung 4's Tile is now MmaTile (common/mma_tile.cuh).
//
// Watch in Nsight Compute: less traffic to DRAM.

#include "common/half_launch.cuh"
#include "common/mma_tile.cuh"

namespace {

constexpr int BM = 128, BN = 128, BK = 64;
constexpr int WM = 64, WN = 32;
constexpr int BLOCKS_PER_SM = 2;
constexpr int BAND = 16;  // Rows of tiles that the blocks go down before they move right.
constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;
static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
static_assert(WM % 16 == 0 && WN % 16 == 0, "an ldmatrix loads 16 rows of a warp's tile");
static_assert(BAND >= 1, "a band has at least one row of tiles");

// Of this block's tile of C. The last band may have fewer rows than the others.
__device__ __forceinline__ Coord corner_in_bands(int rows, int cols) {
    const int tile = blockIdx.x, down = ceil_div(rows, BM), across = ceil_div(cols, BN);
    const int top = tile / (BAND * across) * BAND;
    const int height = min(BAND, down - top), within = tile - top * across;
    return {(top + within % height) * BM, within / height * BN};
}

template <Order A, Order B, typename T>
__device__ __forceinline__ void hgemm(Matrix<A, T> a, Matrix<B, T> b, HalfOutput<T> c) {
    __shared__ MmaTile<A, BM, BK, THREADS> a_tile;
    __shared__ MmaTile<transpose(B), BN, BK, THREADS> b_tile;
    const Coord corner = corner_in_bands(c.rows, c.cols);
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
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < WM / MMA_M; ++i) {
        c.store(sums[i], {corner.row + top + i * MMA_M, corner.col + left});
    }
}

}  // namespace

HGEMM_RUNG(mma_bands, BM, BN, BK, THREADS, /*dynamic shared bytes=*/0, BLOCKS_PER_SM)
