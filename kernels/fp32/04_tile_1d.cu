// Rung 4: a column of results per thread.
//
// Rung 3 reads two floats from shared memory for each multiply-add. Here a thread keeps TM sums in
// registers, one below the other, so each float of B that it reads serves all TM of them.
//
// Watch in Nsight Compute: fewer shared loads for the same multiply-adds, and fewer stalls on
// "MIO throttle", the queue in front of shared memory.

#include "common/launch.cuh"
#include "common/tile.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 64, BN = 64, BK = 32;
constexpr int TM = 32;
constexpr int THREADS = BM / TM * BN;
constexpr int BLOCKS_PER_SM = 3;
static_assert(BM % TM == 0, "the threads' columns must cover the block's tile");

struct Shared {
    Tile<BM, BK> a;
    Tile<BK, BN> b;
};

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    Shared& shared = shared_memory<Shared>();
    const Coord corner = block_corner<BM, BN>(c.cols);
    const int row = thread_id() / BN * TM, col = thread_id() % BN;

    float sums[TM] = {};
    for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
        copy_floats<THREADS>(shared.a, a.from(corner.row, step * BK));
        copy_floats<THREADS>(shared.b, b.from(step * BK, corner.col));
        sync_block();

#pragma unroll
        for (int k = 0; k < BK; ++k) {
            const float b_value = shared.b.at[k][col];
#pragma unroll
            for (int i = 0; i < TM; ++i) sums[i] = fmaf(shared.a.at[row + i][k], b_value, sums[i]);
        }
        sync_block();
    }

    const Output column = c.from(corner.row + row, corner.col + col);
#pragma unroll
    for (int i = 0; i < TM; ++i) column.store(i, 0, sums[i]);
}

}  // namespace

SGEMM_RUNG(tile_1d, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)
