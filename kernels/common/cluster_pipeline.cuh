// The pipeline of the rung `wgmma-cluster`, which the tensor-core rungs for f32 run too: clusters
// of blocks that stay on their SMs, and in each block a producer that shares its fetches of B.
// What the consumers make of a stage is the rung's own business.
#pragma once

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/outbox.cuh"
#include "common/pipeline.cuh"
#include "common/tile_order.cuh"

// A step is one swizzled line of k, which holds this many of T.
template <typename T>
constexpr int PER_LINE = LINE_BYTES / sizeof(T);

template <int BM, int BN, int STAGES, int CLUSTER, int BAND>
struct ClusterPipeline {
    static constexpr int PRODUCER_REGISTERS = 24, CONSUMER_REGISTERS = 240;
    static constexpr int CONSUMERS = BM / WGMMA_M * WARPGROUP_SIZE;
    static constexpr int THREADS = CONSUMERS + WARPGROUP_SIZE;
    static_assert(registers_suffice(THREADS, CONSUMERS, PRODUCER_REGISTERS, CONSUMER_REGISTERS),
                  "the consumers claim more registers than the block has");
    static_assert(STAGES >= 2, "a consumer holds two stages at once");
    static_assert(CLUSTER >= 1 && BN % (CLUSTER * PANEL) == 0,
                  "the blocks must share the panels of B evenly");

    using Stage = SwizzledStage<BM, BN, PANEL>;

    struct Shared {
        Boxes boxes[CONSUMERS / WARP_SIZE];
        Ring<Stage, STAGES> ring;
    };

    // The whole block calls together, and its consumers go on to consume().
    template <typename T, Order A, Order B, typename Consume>
    static DEVICE void run(Shared& shared, const HalfParams& p, const TensorMaps& maps,
                           Consume consume) {
        if (thread_id() == 0) {
            shared.ring.init(/*producers=*/1, /*consumers=*/CLUSTER * CONSUMERS / WARP_SIZE);
            fence_barrier_init();
        }
        sync_cluster();

        if (warp_id() >= CONSUMERS / WARP_SIZE) {
            give_up_registers<PRODUCER_REGISTERS>();
            if (thread_id() == CONSUMERS) produce<T, A, B>(shared, p, maps);
        } else {
            claim_registers<CONSUMER_REGISTERS>();
            consume();
        }
    }

    // Calls visit(corner) on this block's part of each of its cluster's tiles. Even a part that
    // lies below C fetches for the others.
    template <typename Visit>
    static DEVICE void for_each_tile(const HalfParams& p, Visit visit) {
        const SnakeOrder<CLUSTER * BM, BN, BAND> order(p.m, p.n);
        for (int tile = blockIdx.x / CLUSTER; tile < order.tiles(); tile += gridDim.x / CLUSTER) {
            const Coord corner = order.corner(tile);
            visit(Coord{corner.row + cluster_rank() * BM, corner.col});
        }
    }

    // Hands back the stage before the cursor's. Every producer writes into it, so all are told.
    static DEVICE void release(const Cursor<Stage, STAGES>& cursor) {
        if (lane_id() < CLUSTER) barrier_arrive_at(cursor.last_empty(), /*rank=*/lane_id());
    }

  private:
    // Starts filling this block's share of the panels, in the tiles of all the blocks.
    template <Order ORDER>
    static DEVICE void load_share(SwizzledTile<BN>& tile, const TensorMap& map, int row, int k,
                                  Barrier& full) {
        constexpr int SHARE = BN / PANEL / CLUSTER, EVERY_BLOCK = (1 << CLUSTER) - 1;
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            const int panel = cluster_rank() * SHARE + i;
            const Coord box = box_of<ORDER>(row + panel * PANEL, k);
            tma_multicast(tile.panel(panel), map, box.row, box.col, full, EVERY_BLOCK);
        }
    }

    template <typename T, Order A, Order B>
    static DEVICE void produce(Shared& shared, const HalfParams& p, const TensorMaps& maps) {
        const int steps = ceil_div(p.k, PER_LINE<T>);
        Cursor cursor(shared.ring);
        // In every other wave k goes backwards, and so starts on what is still in the L2 cache.
        bool backwards = false;
        for_each_tile(p, [&](Coord corner) {
            for (int step = 0; step < steps; ++step, cursor.advance()) {
                const int k = (backwards ? steps - 1 - step : step) * PER_LINE<T>;
                Stage& stage = cursor.wait_until_empty();
                barrier_arrive_expecting(cursor.full(), sizeof(stage));
                load_tile<A>(stage.a, maps.a, corner.row, k, cursor.full());
                load_share<transpose(B)>(stage.b, maps.b, corner.col, k, cursor.full());
            }
            backwards = !backwards;
        });
        // This block must stay until the others' consumers have made their last arrival on it.
        for (int s = 0; s < STAGES; ++s, cursor.advance()) cursor.wait_until_empty();
    }
};
