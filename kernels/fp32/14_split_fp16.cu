// Rung 14: FP16 parts, behind a guard.
//
// FP16 has the same 11 bits as TF32 in half the bytes, and the tensor cores multiply it twice as
// fast. What it lacks is range: scaled as well as can be, the parts of a row blur what lies under
// about 2^-17 of its largest element. That is harmless if large elements meet in every sum, which
// the guard proves by counting them. If it cannot, this kernel returns at once and rung 13's, which
// the host has launched behind it, does the work (common/split.cuh).
//
//     a line of a stage:  [ 32 of hi | the same 32 of lo ]
//
// Watch in Nsight Compute: half the products, half the bytes, and launches that do nothing.

#include "common/cluster_pipeline.cuh"
#include "common/hopper.cuh"
#include "common/split_tile.cuh"
#include "common/turns.cuh"

namespace {

constexpr int BM = 128, BN = 128;
constexpr int STAGES = 6;
constexpr int CLUSTER = 2, BAND = 8;
constexpr int RUN = 4;  // A step has twice the terms to cut, which leaves room for no more.

using Sums = SplitTile<F16, BM, BN, RUN>;
using Pipeline = ClusterPipeline<BM, BN, STAGES, CLUSTER, BAND>;
using Shared = Pipeline::Shared;

DEVICE void sgemm(const HalfParams& p, const TensorMaps& maps, const SplitParams& split) {
    Shared& shared = shared_memory<Shared>();
    Pipeline::run<F16, RowMajor, ColMajor>(shared, p, maps, [&] {
        const int warp = warp_id(), steps = p.k / PER_LINE<F16>;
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

SGEMM_SPLIT_RUNG(split_fp16, F16, BM, BN, SPLIT_K, Pipeline::THREADS, sizeof(Shared),
                 /*blocks_per_sm=*/1, CLUSTER)
