// The last resort of a split product (library/split.cuh): for the patches of C that the tensor
// cores have marked, or for all of it if no parts can hold the data. It multiplies as the rung
// `cp-async` does, but its blocks stay: most often they have nothing to do, and a small grid finds
// that out sooner.
#pragma once

#include "common/hopper.cuh"
#include "common/tile_async.cuh"
#include "common/tile_order.cuh"
#include "common/warp_tile.cuh"
#include "library/split.cuh"
#include "library/totals.cuh"

template <int BM, int BN, int TM, int TN, bool HAS_TOTALS>
struct PlainPath {
    static constexpr int BK = 32;

    using Accumulators = WarpTile<BM, BN, TM, TN>;
    using Shared = PaddedStage<BM, BN, BK>[2];

    // The whole warp calls together, and every warp of the block gets the same answer.
    static DEVICE bool has_marks(const SplitParams& p, Coord corner) {
        constexpr int ACROSS = BN / PATCH_N;
        static_assert(BM / PATCH_M * ACROSS <= WARP_SIZE, "each patch needs a lane");
        const int down = lane_id() / ACROSS * PATCH_M;
        const int row = corner.row + down, col = corner.col + lane_id() % ACROSS * PATCH_N;
        return __ballot_sync(~0u, down < BM && p.output().contains(row, col) && p.mark(row, col)) !=
               0;
    }

    // The rest of C holds its results already. Each four rows of a thread's sums lie in one patch.
    static DEVICE void store_marked(const SplitParams& p, const Accumulators& tile, Coord corner) {
        static_assert(QUAD * Accumulators::LANES_M == PATCH_M && PATCH_N % Accumulators::WN == 0);
#pragma unroll
        for (int i = 0; i < TM; i += QUAD) {
            const int row = corner.row + tile.row + i * Accumulators::LANES_M,
                      col = corner.col + tile.col;
            if (!p.output().contains(row, col) || !p.mark(row, col)) continue;
            float four[QUAD][TN];
#pragma unroll
            for (int j = 0; j < QUAD * TN; ++j)
                four[j / TN][j % TN] = tile.sums[i + j / TN][j % TN];
            p.output().from(row, col).store_floats<PATCH_M, QUAD * Accumulators::LANES_N>(four);
        }
    }

    template <Order A, Order B>
    static DEVICE void multiply(const SplitParams& p) {
        const SplitPath path = p.path();
        if (blockIdx.x == 0 && thread_id() == 0) p.guard->taken = path;
        if (path != Plain && p.guard->patches == 0) return;

        Shared& stages = shared_memory<Shared>();
        const BandOrder<BM, BN> order(p.m, p.n);
        const int steps = ceil_div(p.k, BK);
        for (int tile = blockIdx.x; tile < order.tiles(); tile += gridDim.x) {
            const Coord corner = order.corner(tile);
            if (path != Plain && !has_marks(p, corner)) continue;
            StageCopier<Accumulators::THREADS, BM, BN, BK, A, B> copier(
                p.a.matrix<A>(p.k), p.b.matrix<transpose(B)>(p.k).transposed(), corner,
                thread_id());
            Accumulators acc(thread_id());
            [[maybe_unused]] Totals<float[TM][TN], BK> totals;
            for (int step = -1; step < steps; ++step) {
                cp_async_wait<0>();
                sync_block();
                if (step + 1 < steps) copier.start_next(stages[(step + 1) % 2]);
                cp_async_commit();
                if (step >= 0) acc.multiply(stages[step % 2].a, stages[step % 2].b);
                if constexpr (HAS_TOTALS) totals.after_step(acc.sums);
            }
            acc.finish();
            if constexpr (HAS_TOTALS) totals.finish(acc.sums);
            path == Plain ? acc.store(p.output(), corner) : store_marked(p, acc, corner);
        }
    }
};

// Makes a kernel of a PlainPath, with an entry point for each layout.
#define PLAIN_KERNEL(name, BM, BN, TM, TN, HAS_TOTALS)                           \
    using Kernel = PlainPath<BM, BN, TM, TN, HAS_TOTALS>;                        \
    DECLARE_GEOMETRY(name, BM, BN, Kernel::BK, Kernel::Accumulators::THREADS,    \
                     sizeof(Kernel::Shared), /*blocks_per_sm=*/1)                \
    TEMPLATE_ENTRY(name##_nn, SplitParams, Kernel::multiply, RowMajor, RowMajor) \
    TEMPLATE_ENTRY(name##_nt, SplitParams, Kernel::multiply, RowMajor, ColMajor) \
    TEMPLATE_ENTRY(name##_tn, SplitParams, Kernel::multiply, ColMajor, RowMajor) \
    TEMPLATE_ENTRY(name##_tt, SplitParams, Kernel::multiply, ColMajor, ColMajor)
