// The last resort of a split product, for data that no parts can hold (common/split.cuh). It adds
// up as the rung `cp-async` does, to the same bits, but its blocks stay: most often they have
// nothing to do, and a small grid finds that out sooner.

#include "common/hopper.cuh"
#include "common/split.cuh"
#include "common/tile_async.cuh"
#include "common/tile_order.cuh"
#include "common/warp_tile.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = 32;

using Sums = WarpTile<BM, BN, /*TM=*/16, /*TN=*/8>;
using Shared = PaddedStage<BM, BN, BK>[2];

template <Order A, Order B>
DEVICE void multiply(const SplitParams& p) {
    const Path path = p.path();
    if (blockIdx.x == 0 && thread_id() == 0) {
        p.guard->taken = path;
        p.guard->was_peaked = path != Plain && p.is_peaked(path);
    }
    if (path != Plain) return;

    Shared& stages = shared_memory<Shared>();
    const BandOrder<BM, BN> order(p.c.rows, p.c.cols);
    const int steps = ceil_div(p.k, BK);
    for (int tile = blockIdx.x; tile < order.tiles(); tile += gridDim.x) {
        StageCopier<Sums::THREADS, BM, BN, BK, A, B> copier(
            p.a.matrix<A>(p.k), p.b.matrix<transpose(B)>(p.k).transposed(), order.corner(tile),
            thread_id());
        Sums sums(thread_id());
        for (int step = -1; step < steps; ++step) {
            cp_async_wait<0>();
            sync_block();
            if (step + 1 < steps) copier.start_next(stages[(step + 1) % 2]);
            cp_async_commit();
            if (step >= 0) sums.multiply(stages[step % 2].a, stages[step % 2].b);
        }
        sums.finish();
        sums.store(p.c, order.corner(tile));
    }
}

}  // namespace

DECLARE_GEOMETRY(split_plain, BM, BN, BK, Sums::THREADS, sizeof(Shared), /*blocks_per_sm=*/1)

#define PLAIN_LAYOUT(entry, A, B)                              \
    ENTRY_POINT entry(const __grid_constant__ SplitParams p) { \
        multiply<A, B>(p);                                     \
    }

PLAIN_LAYOUT(split_plain_nn, RowMajor, RowMajor)
PLAIN_LAYOUT(split_plain_nt, RowMajor, ColMajor)
PLAIN_LAYOUT(split_plain_tn, ColMajor, RowMajor)
PLAIN_LAYOUT(split_plain_tt, ColMajor, ColMajor)
