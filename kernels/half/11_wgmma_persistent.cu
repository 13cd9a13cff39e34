// Rung 11: blocks that stay.
//
// Between two blocks of rung 10 an SM's tensor cores stand still: one stores its tile, and the next
// starts with an empty ring. Here one block stays on each SM and takes tile after tile, in an order
// that has each wave start on what the last one left in the L2 cache. The ring fills for the next
// tile during the last steps of this one, and the results leave during the first steps of the next.
//
// Rung 10's boxes are now TmaStoreEpilogue (common/tma_store_epilogue.cuh).
//
// Watch in Nsight Compute: the grid is one wave, and the tensor cores hardly rest.

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/pipeline.cuh"
#include "common/tile_order.cuh"
#include "common/tma_store_epilogue.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = 64;
constexpr int STAGES = 4;
constexpr int BAND = 16;
constexpr int PRODUCER_REGISTERS = 24, CONSUMER_REGISTERS = 240;
constexpr int CONSUMERS = BM / WGMMA_M * WARPGROUP_SIZE, THREADS = CONSUMERS + WARPGROUP_SIZE;
static_assert(registers_suffice(THREADS, CONSUMERS, PRODUCER_REGISTERS, CONSUMER_REGISTERS),
              "the consumers claim more registers than the block has");
static_assert(STAGES >= 2, "a consumer holds two stages at once");

using Stage = SwizzledStage<BM, BN, BK>;
using TileOrder = SnakeOrder<BM, BN, BAND>;

struct Shared {
    StoreBoxes boxes[CONSUMERS / WARP_SIZE];
    Ring<Stage, STAGES> ring;
};

template <Order A, Order B>
__device__ __forceinline__ void produce(Shared& shared, const HalfParams& p,
                                        const TensorMaps& maps) {
    const TileOrder order(p.m, p.n);
    const int steps = ceil_div(p.k, BK);
    Cursor cursor(shared.ring);
    bool backwards = false;
    for (int tile = blockIdx.x; tile < order.tiles(); tile += gridDim.x) {
        const Coord corner = order.corner(tile);
        for (int step = 0; step < steps; ++step, cursor.advance()) {
            const int k = (backwards ? steps - 1 - step : step) * BK;
            Stage& stage = cursor.wait_until_empty();
            barrier_arrive_expecting(cursor.full(), sizeof(stage));
            load_tile<A>(stage.a, maps.a, corner.row, k, cursor.full());
            load_tile<transpose(B)>(stage.b, maps.b, corner.col, k, cursor.full());
        }
        backwards = !backwards;  // The end of k that this wave read last is still in the cache.
    }
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void consume(Shared& shared, const HalfParams& p,
                                        const TensorMaps& maps) {
    const TileOrder order(p.m, p.n);
    GroupTile<T, A, B, BM, BN> group;
    TmaStoreEpilogue<T, BN> epilogue(shared.boxes[group.warp], p, maps.c);
    Cursor cursor(shared.ring);
    const auto release = [&] {
        if (lane_id() == 0) barrier_arrive(cursor.last_empty());
    };
    for (int tile = blockIdx.x; tile < order.tiles(); tile += gridDim.x) {
        const Coord place = group.place(order.corner(tile));
        for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
            group.start(cursor.wait_until_full(), /*is_first=*/step == 0);
            wgmma_wait<1>(group.sums);
            if (step > 0) release();
            epilogue.store_next_box();
        }
        wgmma_wait<0>(group.sums);
        release();
        epilogue.store(group.sums, place);
    }
    epilogue.finish();
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void hgemm(const HalfParams& p, const TensorMaps& maps) {
    extern __shared__ Shared dynamic_shared[];
    Shared& shared = dynamic_shared[0];
    if (threadIdx.x == 0) {
        shared.ring.init(/*producers=*/1, /*consumers=*/CONSUMERS / WARP_SIZE);
        fence_barrier_init();
    }
    __syncthreads();

    if (warp_id() >= CONSUMERS / WARP_SIZE) {
        give_up_registers<PRODUCER_REGISTERS>();
        if (threadIdx.x == CONSUMERS) produce<A, B>(shared, p, maps);
    } else {
        claim_registers<CONSUMER_REGISTERS>();
        consume<T, A, B>(shared, p, maps);
    }
}

}  // namespace

HGEMM_PERSISTENT_RUNG(wgmma_persistent, BM, BN, BK, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)
