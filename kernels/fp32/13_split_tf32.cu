// Rung 13: two parts, three products.
//
// Rung 12 throws away 13 bits of every element. Here a pass before the product keeps them, as a
// second TF32 number: x = hi + lo. Three tensor-core products then do the work of one in f32
// (Ootomo and Yokota, 2022), in half the time that rung 11 takes and with a smaller error.
//
//     a line of a stage:  [ 16 of hi | the same 16 of lo ]
//
// common/split_tile.cuh has the three products and their sums, common/turns.cuh the order of the
// warpgroups, and common/split.cuh the kernels that run before and after this one.
//
// Watch in Nsight Compute: three times the products, and FADD beside them.

#include "common/cluster_pipeline.cuh"
#include "common/hopper.cuh"
#include "common/split_tile.cuh"
#include "common/turns.cuh"

namespace {

constexpr int BM = 128, BN = 128;  // Three sets of sums leave room for half of rung 12's tile.
constexpr int STAGES = 6;
constexpr int CLUSTER = 2, BAND = 8;
constexpr int RUN = 8;  // Steps. Each may lose a rounding, and the promise has room for 12.

using Sums = SplitTile<TF32, BM, BN, RUN>;
using Pipeline = ClusterPipeline<BM, BN, STAGES, CLUSTER, BAND>;
using Shared = Pipeline::Shared;

DEVICE void sgemm(const HalfParams& p, const TensorMaps& maps, const SplitParams& split) {
    Shared& shared = shared_memory<Shared>();
    Pipeline::run<TF32, RowMajor, ColMajor>(shared, p, maps, [&] {
        const int warp = warp_id(), steps = p.k / PER_LINE<TF32>;
        Outbox<float, BN> outbox(shared.boxes[warp], p, maps.c);
        Cursor cursor(shared.ring);
        const Turns<BM / WGMMA_M> turns(warp);
        Pipeline::for_each_tile(p, [&](Coord corner) {
            Sums mine(split, shared.ring.stages, corner, warp);
            const auto take_step = [&](auto meanwhile) {
                const auto& stage = cursor.wait_until_full();
                cursor.advance();
                turns.wait();
                mine.start(stage);
                turns.pass();
                meanwhile();
                wgmma_wait<0>(mine.step);
                Pipeline::release(cursor);
                mine.add_step();
            };
            // First the steps that make no whole cycle, each as a run of its own.
#pragma unroll 1
            for (int i = 0; i < steps % Sums::CYCLE; ++i) {
                take_step([] {});
                mine.end_all_runs();
            }
#pragma unroll 1
            for (int cycle = 0; cycle < steps / Sums::CYCLE; ++cycle) {
#pragma unroll
                for (int i = 0; i < Sums::CYCLE; ++i) take_step([&] { mine.end_some_runs(i); });
            }
            if (mine.finish(split)) outbox.take(mine.total, mine.place);
        });
        turns.finish();
        outbox.finish();
    });
}

}  // namespace

SGEMM_SPLIT_RUNG(split_tf32, TF32, BM, BN, SPLIT_K, Pipeline::THREADS, sizeof(Shared),
                 /*blocks_per_sm=*/1, CLUSTER)
