// Rung 13: two parts, three products.
//
// Rung 12 throws away 13 bits of every element. Here a pass before the product keeps them, as a
// second TF32 number: x = hi + lo. Three tensor-core products then do the work of one in f32
// (Ootomo and Yokota, 2022), in half the time that rung 11 takes and with a smaller error.
//
//     a line of a stage:  [ 16 of hi | the same 16 of lo ]
//
// common/split_tile.cuh has the three products and their sums, and common/split.cuh the kernels
// that run before and after this one.
//
// Watch in Nsight Compute: three times the products, and FADD beside them.

#include "common/cluster_pipeline.cuh"
#include "common/hopper.cuh"
#include "common/split_tile.cuh"

namespace {

constexpr int BM = 128, BN = 128;  // Three sets of sums leave room for half of rung 12's tile.
constexpr int STAGES = 4;
constexpr int CLUSTER = 2, BAND = 8;

using Sums = SplitTile<TF32, BM, BN>;

constexpr int RUN = RUN_K / Sums::STEP_K;  // Steps.
constexpr int SHORT_RUN = SHORT_RUN_K / Sums::STEP_K;
static_assert(2 * Sums::STEP_K == SPLIT_K && RUN > 0 && SHORT_RUN > 0 && (RUN | SHORT_RUN) % 2 == 0,
              "the steps must come in pairs");

// A sum must meet its terms in the order that rung 11 does, or it could round where that does not.
using Pipeline = ClusterPipeline<BM, BN, STAGES, CLUSTER, BAND, Forwards>;

struct Shared : Pipeline::Shared {
    Totals<BN> totals[BM / MMA_M];
};

DEVICE void sgemm(const HalfParams& p, const TensorMaps& maps, const SplitParams& split) {
    Shared& shared = shared_memory<Shared>();
    Pipeline::run<TF32, RowMajor, ColMajor>(shared, p, maps, [&] {
        const int warp = warp_id(), steps = p.k / PER_LINE<TF32>;
        const int run = split.is_peaked(Tf32Parts) ? SHORT_RUN : RUN;
        Outbox<float, BN> outbox(shared.boxes[warp], p, maps.c);
        Cursor cursor(shared.ring);
        Pipeline::for_each_tile(p, [&](Coord corner) {
            Sums mine(split, corner, warp);
            for (int left = steps; left > 0; left -= run) {
#pragma unroll 1
                for (int step = 0; step < min(run, left); step += 2) {
                    mine.start(cursor.wait_until_full(), /*big_is_new=*/true,
                               /*small_is_new=*/step == 0);
                    wgmma_wait<1>(mine.big);
                    if (step > 0) Pipeline::release(cursor);
                    cursor.advance();

                    mine.start(cursor.wait_until_full(), /*big_is_new=*/false,
                               /*small_is_new=*/false);
                    wgmma_wait<1>(mine.big);
                    Pipeline::release(cursor);
                    cursor.advance();
                    mine.add_big();
                }
                wgmma_wait<0>(mine.small);
                Pipeline::release(cursor);
                mine.end_run(shared.totals[warp], /*is_first=*/left == steps,
                             /*is_last=*/left <= run);
            }
            mine.unscale();
            outbox.take(mine.run, mine.place);
        });
        outbox.finish();
    });
}

}  // namespace

SGEMM_SPLIT_RUNG(split_tf32, TF32, BM, BN, SPLIT_K, Pipeline::THREADS, sizeof(Shared),
                 /*blocks_per_sm=*/1, CLUSTER)
