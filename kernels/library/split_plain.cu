// The last resort of a split product (library/split.cuh): for the patches of C that the tensor
// cores have listed, or for all of it if no parts can hold the data. It multiplies as the rung
// `cp-async` does, and with the same bits, but its tile is one patch, so that even a few patches
// spread over the card. Its blocks stay: most often they have nothing to do, and a small grid finds
// that out sooner.
//
// A patch that is only blurred keeps the promise of the parts: it has totals in f64, which take the
// sums of every step.

#include "common/hopper.cuh"
#include "common/tile_async.cuh"
#include "common/warp_tile.cuh"
#include "library/part_sums.cuh"
#include "library/split.cuh"
#include "library/totals.cuh"

namespace {

constexpr int BK = 32, STAGES = 2, TN = 8;

using Accumulators = WarpTile<PATCH_M, PATCH_N, QUAD, TN>;

struct Shared {
    PaddedStage<PATCH_M, PATCH_N, BK> stages[STAGES];
    bool overflows[Accumulators::THREADS / WARP_SIZE];
};

// For the whole block.
DEVICE bool any_overflows(const float (&sums)[QUAD][TN]) {
    auto& overflows = shared_memory<Shared>().overflows;
    const bool in_warp =
        !__all_sync(~0u, are_finite(reinterpret_cast<const Fragment(&)[TN]>(sums)));
    if (lane_id() == 0) overflows[thread_id() / WARP_SIZE] = in_warp;
    sync_block();
    bool in_block = false;
    for (const bool in_one : overflows) in_block |= in_one;
    return in_block;
}

// Stores nothing and returns false if a blurred patch overflows, which in the order of k it may
// not.
template <Order A, Order B>
DEVICE bool multiply(const TileParams& p, Patch patch) {
    auto& stages = shared_memory<Shared>().stages;
    const bool is_blurred = patch.verdict == Blurred;
    StageCopier<Accumulators::THREADS, PATCH_M, PATCH_N, BK, A, transpose(B)> copier(
        p.a.floats<A>(patch.batch_index, p.m, p.k),
        p.b.floats<B>(patch.batch_index, p.n, p.k).transposed(), {patch.row, patch.col},
        thread_id());
    Accumulators acc(thread_id());
    Totals<float[QUAD][TN], BK> totals;
    const int steps = ceil_div(p.k, BK);
    for (int step = 1 - STAGES; step < steps; ++step) {
        const unsigned next = step + STAGES - 1;
        cp_async_wait<STAGES - 2>();
        sync_block();
        if (int(next) < steps) copier.start_next(stages[next % STAGES]);
        cp_async_commit();
        if (step < 0) continue;
        acc.multiply(stages[(next + 1) % STAGES].a, stages[(next + 1) % STAGES].b);
        if (is_blurred || (p.k > MOST_TERMS && (step + 1) % (TERMS_OF_A_RUN / BK) == 0)) {
            totals.end_run(acc.sums);
        }
    }
    acc.finish();
    if (is_blurred || p.k > MOST_TERMS) totals.finish(acc.sums);
    if (is_blurred && any_overflows(acc.sums)) return false;
    // One copy of the epilogue serves all the sums, which take turns in the first place.
    float* sums = reinterpret_cast<float*>(acc.sums);
#pragma unroll 1
    for (int i = 0; i < QUAD * TN; ++i, rotate<QUAD * TN, 1>(sums)) {
        const int col = i % TN / QUAD * (QUAD * Accumulators::LANES_N) + i % QUAD;
        p.store<float>(patch.batch_index, patch.row + acc.row + i / TN, patch.col + acc.col + col,
                       sums[0]);
    }
    return true;
}

}  // namespace

DECLARE_GEOMETRY(split_plain, PATCH_M, PATCH_N, BK, Accumulators::THREADS, sizeof(Shared),
                 /*blocks_per_sm=*/4, /*cluster=*/1, /*uses_pdl=*/1)

// `p` is the whole slab, of which the rows of `split` are left undone if the path is the plain one.
ENTRY_POINT split_plain(const __grid_constant__ TileParams p,
                        const __grid_constant__ SplitParams split) {
    pdl_wait();
    const SplitPath path = split.path();
    const int listed = split.ends_slab && split.first != Plain ? split.guard->listed : 0;
    if (blockIdx.x == 0 && thread_id() == 0) {
        split.guard->taken = path;
        split.guard->patches += listed;
    }
    const int down = ceil_div(split.a.rows, PATCH_M), across = ceil_div(p.n, PATCH_N);
    const int undone = path == Plain ? p.work_tiles / p.tiles.value * down * across : 0;
    for (int i = blockIdx.x; i < undone + listed; i += gridDim.x) {
        Patch patch = i < undone ? Patch{i / down / across, split.top + i % down * PATCH_M,
                                         i / down % across * PATCH_N, NotFinite}
                                 : split.patches[i - undone];
        AnyOrders::with_orders(p, [&](auto orders) {
            while (!multiply<decltype(orders)::A, decltype(orders)::B>(p, patch)) {
                patch.verdict = NotFinite;
            }
        });
    }
}
