// The last resort of a split product (library/split.cuh): for the patches of C that the tensor
// cores have listed, or for all of it if no parts can hold the data. It multiplies as the rung
// `cp-async` does, and with the same bits, but its tile is one patch, so that even a few patches
// spread over the card. Its blocks stay: most often they have nothing to do, and a small grid finds
// that out sooner.
//
// A patch that is only blurred keeps the promise of the parts: it has totals in f64, which take the
// sums of every step. A long k has totals too. A run between totals may overflow where the sum in
// the order of k does not, so each total that is not finite gives way to that sum.

#include "common/hopper.cuh"
#include "common/tile_async.cuh"
#include "common/warp_tile.cuh"
#include "library/split.cuh"
#include "library/totals.cuh"

namespace {

constexpr int BK = 32, STAGES = 2, TN = 8;

using Accumulators = WarpTile<PATCH_M, PATCH_N, QUAD, TN>;

// A bit for each of a thread's sums.
using SumMask = uint32_t;
static_assert(QUAD * TN == 8 * sizeof(SumMask));

struct Shared {
    PaddedStage<PATCH_M, PATCH_N, BK> stages[STAGES];
    bool votes[Accumulators::THREADS / WARP_SIZE];
};

DEVICE bool any_in_block(bool vote) {
    auto& votes = shared_memory<Shared>().votes;
    const bool in_warp = __any_sync(~0u, vote);
    if (lane_id() == 0) votes[thread_id() / WARP_SIZE] = in_warp;
    sync_block();
    bool in_block = false;
    for (const bool in_one : votes) in_block |= in_one;
    return in_block;
}

// Stores the `pending` sums, but for totals that are not finite, which it returns.
template <Order A, Order B>
DEVICE SumMask multiply(const TileParams& p, Patch patch, bool has_totals, SumMask pending) {
    auto& stages = shared_memory<Shared>().stages;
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
        if (has_totals && (patch.verdict == Blurred || (step + 1) % (TERMS_OF_A_RUN / BK) == 0)) {
            totals.end_run(acc.sums);
        }
    }
    acc.finish();
    if (has_totals) totals.finish(acc.sums);
    // One copy of the epilogue serves all the sums, which take turns in the first place.
    float* sums = reinterpret_cast<float*>(acc.sums);
#pragma unroll 1
    for (int i = 0; i < QUAD * TN; ++i, rotate<QUAD * TN, 1>(sums)) {
        if (!(pending >> i & 1) || (has_totals && !(fabsf(sums[0]) < INFINITY))) continue;
        pending ^= SumMask{1} << i;
        const int col = i % TN / QUAD * (QUAD * Accumulators::LANES_N) + i % QUAD;
        p.store<float>(patch.batch_index, patch.row + acc.row + i / TN, patch.col + acc.col + col,
                       sums[0]);
    }
    return pending;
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
        const Patch patch = i < undone ? Patch{i / down / across, split.top + i % down * PATCH_M,
                                               i / down % across * PATCH_N, NotFinite}
                                       : split.patches[i - undone];
        if (p.lower.step != 0 && patch.col / (p.n / p.m) - patch.row >= PATCH_M) continue;
        AnyOrders::with_orders(p, [&](auto orders) {
            using Orders = decltype(orders);
            SumMask pending = ~SumMask{0};
            for (bool has_totals = patch.verdict == Blurred || p.k > MOST_TERMS;;
                 has_totals = false) {
                pending = multiply<Orders::A, Orders::B>(p, patch, has_totals, pending);
                if (!has_totals || !any_in_block(pending != 0)) break;
            }
        });
    }
}
