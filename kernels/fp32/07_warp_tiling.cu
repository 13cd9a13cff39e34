// Rung 7: warp tiling.
//
// In rung 6 a warp's fragments of B are 32 bytes apart, so its loads collide in the banks of shared
// memory. Here each warp owns a compact WM x WN tile, and a thread's results are 4x4 patches spread
// over it, so that one load by the warp reads adjacent quads: no bank conflicts.
//
//     <- LANES_N patches ->
//     [ 0][29][26][23] [ 0][29][26][23] ...      Each box is a patch, with the lane that owns it.
//     [ 4][ 1][30][27] [ 4][ 1][30][27]          The pattern repeats TN / 4 times across and
//     [ 8][ 5][ 2][31] [ 8][ 5][ 2][31]          TM / 4 times down.
//     [12][ 9][ 6][ 3] [12][ 9][ 6][ 3]
//      ...  LANES_M patches down
//
// The lanes run diagonally, so that neighbours never ask for the same quad. When they do, an H100
// returns the load in half the cycles, but takes those cycles from the multiply-adds.
//
// Watch in Nsight Compute: shared bank conflicts all but vanish.

#include "common/launch.cuh"
#include "common/outer_product.cuh"
#include "common/tile.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 128, BN = 128, BK = 32;
constexpr int TM = 8, TN = 8;
constexpr int LANES_M = 8, LANES_N = WARP_SIZE / LANES_M;
constexpr int WM = TM * LANES_M, WN = TN * LANES_N;
constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;
constexpr int BLOCKS_PER_SM = 2;
static_assert(TM % QUAD == 0 && TN % QUAD == 0, "a thread's tile is made of 4x4 patches");
static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");

// A transposing copy writes down the columns. The padding puts each row four banks further on.
struct Shared {
    Tile<BK, BM, QUAD> a;
    Tile<BK, BN, QUAD> b;
};

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    Shared& shared = shared_memory<Shared>();
    const Coord corner = block_corner<BM, BN>(c.cols);
    const int warp = thread_id() / WARP_SIZE, lane = thread_id() % WARP_SIZE;
    const int lane_n = lane % LANES_N, lane_m = (lane / LANES_N + lane_n) % LANES_M;
    const int row = warp / (BN / WN) * WM + lane_m * QUAD;
    const int col = warp % (BN / WN) * WN + lane_n * QUAD;

    float sums[TM][TN] = {};
    for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
        copy_quads<THREADS>(shared.a, a.transposed().from(step * BK, corner.row),  //
                            shared.b, b.from(step * BK, corner.col));
        sync_block();

#pragma unroll 8
        for (int k = 0; k < BK; ++k) {
            float a_fragment[TM], b_fragment[TN];
            for (int i = 0; i < TM; i += QUAD) {
                load_quad(&a_fragment[i], &shared.a.at[k][row + i * LANES_M]);
            }
            for (int j = 0; j < TN; j += QUAD) {
                load_quad(&b_fragment[j], &shared.b.at[k][col + j * LANES_N]);
            }
            add_outer_product(sums, a_fragment, b_fragment);
        }
        sync_block();
    }
    c.from(corner.row + row, corner.col + col).store_patches<QUAD * LANES_M, QUAD * LANES_N>(sums);
}

}  // namespace

SGEMM_RUNG(warp_tiling, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)
