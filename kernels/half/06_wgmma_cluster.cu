// Rung 6: clusters and multicast.
//
// In rung 5 each block fetches its own tiles from the L2 cache, and the card, which runs at its
// power limit, pays for every byte with clock speed. Here two blocks on neighbouring SMs form a
// cluster and take tiles of C that lie one below the other. They need the same tile of B, so each
// fetches half of it, and TMA delivers that half to both:
//
//                      B: [ rank 0 | rank 1 ]   fetched by
//     A: [ rank 0 ]    C: [     rank 0      ]
//        [ rank 1 ]       [     rank 1      ]
//
// So a stage has two producers, and is free once the consumers of both blocks have released it.
// The producer is in common/cluster_pipeline.cuh, since the ladder for f32 ends on it too.
//
// Watch in Nsight Compute: fewer bytes are read from the L2 cache.

#include "common/cluster_pipeline.cuh"
#include "common/hopper.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = 64;
constexpr int STAGES = 4;
constexpr int CLUSTER = 2, BAND = 8;
static_assert(BK == PANEL, "a step of k must be a panel's 64");

using Pipeline = ClusterPipeline<BM, BN, STAGES, CLUSTER, BAND>;
using Shared = Pipeline::Shared;

template <typename T, Order A, Order B>
DEVICE void hgemm(const HalfParams& p, const TensorMaps& maps) {
    Shared& shared = shared_memory<Shared>();
    Pipeline::run<T, A, B>(shared, p, maps, [&] {
        GroupTile<T, A, B, BM, BN> mine;
        Outbox<T, BN> outbox(shared.boxes[mine.warp], p, maps.c);
        Cursor cursor(shared.ring);
        Pipeline::for_each_tile(p, [&](Coord corner) {
            const Coord place = mine.place(corner);
            for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
                mine.start(cursor.wait_until_full(), /*is_first=*/step == 0);
                wgmma_wait<1>(mine.sums);
                if (step > 0) Pipeline::release(cursor);
                outbox.send_next();
            }
            wgmma_wait<0>(mine.sums);
            Pipeline::release(cursor);
            outbox.take(mine.sums, place);
        });
        outbox.finish();
    });
}

}  // namespace

HGEMM_PERSISTENT_RUNG(wgmma_cluster, BM, BN, BK, Pipeline::THREADS, sizeof(Shared),
                      /*blocks_per_sm=*/1, CLUSTER)
