// Rung 9: producer and consumers.
//
// Rung 8 lets the tensor cores run dry at every step, while the block meets at a barrier and one of
// its threads orders the next tiles. Here a producer does the ordering, and the consumers wait for
// nobody but it. Each starts a step's wgmmas before it waits for those of the step before, so the
// tensor cores always have work queued, and it hands a stage back one step late.
//
// Watch in Nsight Compute: the tensor cores are busier.

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/pipeline.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 128, BN = 256, BK = 64;
constexpr int STAGES = 4;
constexpr int PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232;
constexpr int CONSUMERS = BM / WGMMA_M * WARPGROUP_SIZE, THREADS = CONSUMERS + WARPGROUP_SIZE;
static_assert(registers_suffice(THREADS, CONSUMERS, PRODUCER_REGISTERS, CONSUMER_REGISTERS),
              "the consumers claim more registers than the block has");
static_assert(STAGES >= 2, "a consumer holds two stages at once");

using Stage = SwizzledStage<BM, BN, BK>;
using Shared = Ring<Stage, STAGES>;

__device__ __forceinline__ Coord tile_corner(const HalfParams& p) {
    return BandOrder<BM, BN>(p.m, p.n).corner(blockIdx.x);
}

template <Order A, Order B>
__device__ __forceinline__ void produce(Shared& ring, const HalfParams& p, const TensorMaps& maps) {
    const Coord corner = tile_corner(p);
    Cursor cursor(ring);
    for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
        Stage& stage = cursor.wait_until_empty();
        barrier_arrive_expecting(cursor.full(), sizeof(stage));
        load_tile<A>(stage.a, maps.a, corner.row, step * BK, cursor.full());
        load_tile<transpose(B)>(stage.b, maps.b, corner.col, step * BK, cursor.full());
    }
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void consume(Shared& ring, const HalfParams& p) {
    GroupTile<T, A, B, BM, BN> group;
    Cursor cursor(ring);
    for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
        group.start(cursor.wait_until_full(), /*is_first=*/step == 0);
        wgmma_wait<1>(group.sums);
        if (step > 0 && lane_id() == 0) barrier_arrive(cursor.last_empty());
    }
    wgmma_wait<0>(group.sums);
    p.output<T>().store(group.sums, group.place(tile_corner(p)));
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void hgemm(const HalfParams& p, const TensorMaps& maps) {
    extern __shared__ Shared dynamic_shared[];
    Shared& ring = dynamic_shared[0];
    if (threadIdx.x == 0) {
        ring.init(/*producers=*/1, /*consumers=*/CONSUMERS / WARP_SIZE);
        fence_barrier_init();
    }
    __syncthreads();

    if (warp_id() >= CONSUMERS / WARP_SIZE) {
        give_up_registers<PRODUCER_REGISTERS>();
        if (threadIdx.x == CONSUMERS) produce<A, B>(ring, p, maps);
    } else {
        claim_registers<CONSUMER_REGISTERS>();
        consume<T, A, B>(ring, p);
    }
}

}  // namespace

HGEMM_TMA_RUNG(wgmma_specialized, BM, BN, BK, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)
