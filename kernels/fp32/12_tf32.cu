// Rung 12: tensor cores, at a price.
//
// Rung 11 is as fast as fused multiply-adds get. The tensor cores are six times faster, but of each
// f32 they take only the first 11 of its 24 bits, which is the format TF32. Here the top rung of
// the half ladder multiplies those: the same bytes go through the same pipeline, and hold half as
// much of k. The result has three good digits where rung 11 has six.
//
// TMA rounds each element on its way, since the tensor cores would only cut it off. They take TF32
// along k alone, so the host first packs an operand that lies across (shapes/pack.cu).
//
// Watch in Nsight Compute: HGMMA replaces FFMA.

#include "common/cluster_pipeline.cuh"
#include "common/hopper.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = PER_LINE<TF32>;
constexpr int STAGES = 4;
constexpr int CLUSTER = 2, BAND = 8;

using Pipeline = ClusterPipeline<BM, BN, STAGES, CLUSTER, BAND>;
using Shared = Pipeline::Shared;

DEVICE void sgemm(const HalfParams& p, const TensorMaps& maps) {
    Shared& shared = shared_memory<Shared>();
    Pipeline::run<TF32, RowMajor, ColMajor>(shared, p, maps, [&] {
        GroupTile<TF32, RowMajor, ColMajor, BM, BN> mine;
        Outbox<float, BN> outbox(shared.boxes[mine.warp], p, maps.c);
        Cursor cursor(shared.ring);
        Pipeline::for_each_tile(p, [&](Coord corner) {
            for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
                mine.start(cursor.wait_until_full(), /*is_first=*/step == 0);
                wgmma_wait<1>(mine.sums);
                if (step > 0) Pipeline::release(cursor);
            }
            wgmma_wait<0>(mine.sums);
            Pipeline::release(cursor);
            outbox.take(mine.sums, mine.place(corner));
        });
        outbox.finish();
    });
}

}  // namespace

SGEMM_TF32_RUNG(tf32, BM, BN, BK, Pipeline::THREADS, sizeof(Shared), /*blocks_per_sm=*/1, CLUSTER)
