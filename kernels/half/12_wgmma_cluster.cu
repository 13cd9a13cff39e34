// Rung 12: clusters and multicast.
//
// In rung 11 each block fetches its own tiles from the L2 cache, and the card, which runs at its
// power limit, pays for every byte with clock speed. Here two blocks on neighbouring SMs form a
// cluster and take tiles of C that lie one below the other. They need the same tile of B, so each
// fetches half of it, and TMA delivers that half to both:
//
//                      B: [ rank 0 | rank 1 ]   fetched by
//     A: [ rank 0 ]    C: [     rank 0      ]
//        [ rank 1 ]       [     rank 1      ]
//
// So a stage has two producers, and is free once the consumers of both blocks have released it.
//
// Watch in Nsight Compute: fewer bytes are read from the L2 cache.

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/pipeline.cuh"
#include "common/tile_order.cuh"
#include "common/tma_store_epilogue.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = 64;
constexpr int STAGES = 4;
constexpr int CLUSTER = 2, BAND = 8;
constexpr int PRODUCER_REGISTERS = 24, CONSUMER_REGISTERS = 240;
constexpr int CONSUMERS = BM / WGMMA_M * WARPGROUP_SIZE, THREADS = CONSUMERS + WARPGROUP_SIZE;
static_assert(registers_suffice(THREADS, CONSUMERS, PRODUCER_REGISTERS, CONSUMER_REGISTERS),
              "the consumers claim more registers than the block has");
static_assert(STAGES >= 2, "a consumer holds two stages at once");
static_assert(CLUSTER >= 1 && BN % (CLUSTER * PANEL) == 0,
              "the blocks must share the panels of B evenly");

using Stage = SwizzledStage<BM, BN, BK>;

struct Shared {
    StoreBoxes boxes[CONSUMERS / WARP_SIZE];
    Ring<Stage, STAGES> ring;
};

// Calls visit(corner) on this block's part of each of its cluster's tiles. Even a part that lies
// below C fetches for the others.
template <typename Visit>
__device__ __forceinline__ void for_each_tile(const HalfParams& p, Visit visit) {
    const SnakeOrder<CLUSTER * BM, BN, BAND> order(p.m, p.n);
    for (int tile = blockIdx.x / CLUSTER; tile < order.tiles(); tile += gridDim.x / CLUSTER) {
        const Coord corner = order.corner(tile);
        visit(Coord{corner.row + cluster_rank() * BM, corner.col});
    }
}

// Starts filling this block's share of the panels, in the tiles of all the blocks.
template <Order ORDER>
__device__ __forceinline__ void multicast_share(SwizzledTile<BN>& tile, const TensorMap& map,
                                                int row, int k, Barrier& full) {
    constexpr int SHARE = BN / PANEL / CLUSTER, EVERY_BLOCK = (1 << CLUSTER) - 1;
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const int panel = cluster_rank() * SHARE + i;
        const Coord box = box_of<ORDER>(row + panel * PANEL, k);
        tma_multicast(tile.panel(panel), map, box.row, box.col, full, EVERY_BLOCK);
    }
}

template <Order A, Order B>
__device__ __forceinline__ void produce(Shared& shared, const HalfParams& p,
                                        const TensorMaps& maps) {
    const int steps = ceil_div(p.k, BK);
    Cursor cursor(shared.ring);
    bool backwards = false;
    for_each_tile(p, [&](Coord corner) {
        for (int step = 0; step < steps; ++step, cursor.advance()) {
            const int k = (backwards ? steps - 1 - step : step) * BK;
            Stage& stage = cursor.wait_until_empty();
            barrier_arrive_expecting(cursor.full(), sizeof(stage));
            load_tile<A>(stage.a, maps.a, corner.row, k, cursor.full());
            multicast_share<transpose(B)>(stage.b, maps.b, corner.col, k, cursor.full());
        }
        backwards = !backwards;
    });
    // This block must stay until the others' consumers have made their last arrival on it.
    for (int s = 0; s < STAGES; ++s, cursor.advance()) cursor.wait_until_empty();
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void consume(Shared& shared, const HalfParams& p,
                                        const TensorMaps& maps) {
    GroupTile<T, A, B, BM, BN> group;
    TmaStoreEpilogue<T, BN> epilogue(shared.boxes[group.warp], p, maps.c);
    Cursor cursor(shared.ring);
    // Hands back the stage before the cursor's. Every producer writes into it, so all are told.
    const auto release = [&] {
        if (lane_id() < CLUSTER) barrier_arrive_at(cursor.last_empty(), /*rank=*/lane_id());
    };
    for_each_tile(p, [&](Coord corner) {
        const Coord place = group.place(corner);
        for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
            group.start(cursor.wait_until_full(), /*is_first=*/step == 0);
            wgmma_wait<1>(group.sums);
            if (step > 0) release();
            epilogue.store_next_box();
        }
        wgmma_wait<0>(group.sums);
        release();
        epilogue.store(group.sums, place);
    });
    epilogue.finish();
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void hgemm(const HalfParams& p, const TensorMaps& maps) {
    extern __shared__ Shared dynamic_shared[];
    Shared& shared = dynamic_shared[0];
    if (threadIdx.x == 0) {
        shared.ring.init(/*producers=*/1, /*consumers=*/CLUSTER * CONSUMERS / WARP_SIZE);
        fence_barrier_init();
    }
    sync_cluster();

    if (warp_id() >= CONSUMERS / WARP_SIZE) {
        give_up_registers<PRODUCER_REGISTERS>();
        if (threadIdx.x == CONSUMERS) produce<A, B>(shared, p, maps);
    } else {
        claim_registers<CONSUMER_REGISTERS>();
        consume<T, A, B>(shared, p, maps);
    }
}

}  // namespace

HGEMM_PERSISTENT_RUNG(wgmma_cluster, BM, BN, BK, THREADS, sizeof(Shared), /*blocks_per_sm=*/1,
                      CLUSTER)
