// Rung 3: blocking in shared memory.
//
// In rung 2 every thread fetches its own operands, though its neighbours want the same ones. Here
// the block copies a tile of A and a tile of B into shared memory once, and all its threads read
// them there.
//
//                   B  . [BK x BN] .
//                      .     |     .
//     A                      v
//     [BM x BK] -> .   C  [BM x BN]      the two tiles slide along k
//
// Watch in Nsight Compute: global loads fall 32-fold, and shared loads become the limit.

#include "common/launch.cuh"
#include "common/tile.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 32, BN = 32, BK = 128;
constexpr int THREADS = BM * BN;
constexpr int BLOCKS_PER_SM = HOPPER_BUILD ? 2 : 1;  // An RTX card's SM holds one such block.

struct Shared {
    Tile<BM, BK> a;
    Tile<BK, BN> b;
};

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    Shared& shared = shared_memory<Shared>();
    const Coord corner = block_corner<BM, BN>(c.cols);
    const int row = thread_id() / BN, col = thread_id() % BN;

    float sum = 0.0f;
    for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
        copy_floats<THREADS>(shared.a, a.from(corner.row, step * BK));
        copy_floats<THREADS>(shared.b, b.from(step * BK, corner.col));
        sync_block();  // Nobody reads the tiles until they are whole.

#pragma unroll
        for (int k = 0; k < BK; ++k) sum = fmaf(shared.a.at[row][k], shared.b.at[k][col], sum);
        sync_block();  // Nobody overwrites them until all have read them.
    }
    c.store(corner.row + row, corner.col + col, sum);
}

}  // namespace

SGEMM_RUNG(smem_blocking, BM, BN, BK, THREADS, sizeof(Shared), BLOCKS_PER_SM)
