// Rung 14: FP16 parts, behind a guard.
//
// FP16 has the same 11 bits as TF32 in half the bytes, and the tensor cores multiply it twice as
// fast. What it lacks is range: scaled as well as can be, the parts of a row hold only what lies
// within about 2^28 of its largest element. The splitting lists the others. If they are few, their
// terms are patched in afterwards. If not, this kernel returns at once and rung 13's, which the
// host has launched behind it, does the work (common/split.cuh).
//
//     a line of a stage:  [ 32 of hi | the same 32 of lo ]
//
// Watch in Nsight Compute: half the products, half the bytes, and launches that do nothing.

#include "common/cluster_pipeline.cuh"
#include "common/hopper.cuh"
#include "common/split_tile.cuh"

namespace {

constexpr int BM = 128, BN = 128;
constexpr int STAGES = 4;
constexpr int CLUSTER = 2, BAND = 8;

using Sums = SplitTile<F16, BM, BN>;

constexpr int RUN = RUN_K / Sums::STEP_K;  // Steps.
constexpr int SHORT_RUN = SHORT_RUN_K / Sums::STEP_K;
static_assert(RUN > 0 && RUN % 2 == 0 && SHORT_RUN > 0, "a long run must be whole pairs of steps");

using Pipeline = ClusterPipeline<BM, BN, STAGES, CLUSTER, BAND, Forwards>;

struct Shared : Pipeline::Shared {
    Totals<BN> totals[BM / MMA_M];
};

DEVICE void sgemm(const HalfParams& p, const TensorMaps& maps, const SplitParams& split) {
    Shared& shared = shared_memory<Shared>();
    Pipeline::run<F16, RowMajor, ColMajor>(shared, p, maps, [&] {
        const int warp = warp_id(), steps = p.k / PER_LINE<F16>;
        const bool is_peaked = split.is_peaked(Fp16Parts);
        const int run = is_peaked ? SHORT_RUN : RUN;
        // Steps go in pairs as in rung 13, unless their cuts could come near the worst.
        const int second = is_peaked ? 0 : 1;
        Outbox<float, BN> outbox(shared.boxes[warp], p, maps.c);
        Cursor cursor(shared.ring);
        Pipeline::for_each_tile(p, [&](Coord corner) {
            Sums mine(split, corner, warp);
            for (int left = steps; left > 0; left -= run) {
#pragma unroll 1
                for (int step = 0; step < min(run, left); ++step, cursor.advance()) {
                    mine.start(cursor.wait_until_full(), /*big_is_new=*/(step & second) == 0,
                               /*small_is_new=*/step == 0);
                    wgmma_wait<1>(mine.big);
                    if (step > 0) Pipeline::release(cursor);
                    if ((step & second) == second || step + 1 == left) mine.add_big();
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

SGEMM_SPLIT_RUNG(split_fp16, F16, BM, BN, SPLIT_K, Pipeline::THREADS, sizeof(Shared),
                 /*blocks_per_sm=*/1, CLUSTER)
