// Rung 10: results leave through TMA.
//
// In rung 9 a lane stores its sums four bytes at a time, so a warp's store fills half a sector in
// each of eight rows, and the tensor cores wait for all of those. Here a warp lays its results out
// in shared memory, a box of 16x64 at a time, and one lane has TMA write the box in whole lines.
//
//     sums  --round, stmatrix-->  a box of 16 swizzled lines  --TMA-->  C
//
// Watch in Nsight Compute: STSM and UTMASTG replace STG, and the tensor cores are busier.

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

// A warp's 16 rows of C, by 64 columns.
struct Box {
    alignas(PATTERN_BYTES) uint8_t bytes[MMA_M * LINE_BYTES];
};

struct Shared {
    Box boxes[CONSUMERS / WARP_SIZE][2];  // TMA reads one while the warp fills the other.
    Ring<Stage, STAGES> ring;
};

__device__ __forceinline__ Coord tile_corner(const HalfParams& p) {
    return BandOrder<BM, BN>(p.m, p.n).corner(blockIdx.x);
}

template <Order A, Order B>
__device__ __forceinline__ void produce(Shared& shared, const HalfParams& p,
                                        const TensorMaps& maps) {
    const Coord corner = tile_corner(p);
    Cursor cursor(shared.ring);
    for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
        Stage& stage = cursor.wait_until_empty();
        barrier_arrive_expecting(cursor.full(), sizeof(stage));
        load_tile<A>(stage.a, maps.a, corner.row, step * BK, cursor.full());
        load_tile<transpose(B)>(stage.b, maps.b, corner.col, step * BK, cursor.full());
    }
}

// Rounds a warp's sums to T, and sends them to `place` in C. TMA drops what lies past an edge.
template <typename T>
__device__ __forceinline__ void store_by_tma(const Fragment (&sums)[BN / MMA_N], Box (&boxes)[2],
                                             const TensorMap& map, Coord place) {
    const int lane = lane_id();
#pragma unroll
    for (int col = 0; col < BN; col += PANEL) {
        const uint32_t box = shared_address(&boxes[col / PANEL % 2]);
        if (lane == 0) tma_store_wait<1>();  // TMA has read what this box held before.
        __syncwarp();

        // An stmatrix stores two fragments, 16x16 results. Each lane names one chunk's place.
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS_PER_LINE; chunk += 2) {
            const Fragment &x = sums[col / MMA_N + chunk], &y = sums[col / MMA_N + chunk + 1];
            stmatrix(box + swizzle(lane % MMA_M, chunk + lane / MMA_M),
                     {to_pair<T>(x[0], x[1]), to_pair<T>(x[2], x[3]), to_pair<T>(y[0], y[1]),
                      to_pair<T>(y[2], y[3])});
        }
        fence_shared_writes();
        __syncwarp();  // Every lane's part is in the box, where TMA can see it.
        if (lane == 0) {
            tma_store(map, place.row, place.col + col, box);
            tma_store_commit();
        }
    }
    if (lane == 0) tma_store_wait<0>();  // The next block gets this shared memory.
}

template <typename T, Order A, Order B>
__device__ __forceinline__ void consume(Shared& shared, const HalfParams& p,
                                        const TensorMaps& maps) {
    GroupTile<T, A, B, BM, BN> group;
    Cursor cursor(shared.ring);
    for (int step = 0; step < ceil_div(p.k, BK); ++step, cursor.advance()) {
        group.start(cursor.wait_until_full(), /*is_first=*/step == 0);
        wgmma_wait<1>(group.sums);
        if (step > 0 && lane_id() == 0) barrier_arrive(cursor.last_empty());
    }
    wgmma_wait<0>(group.sums);

    // A C of floats, or one whose rows do not start and end on 16 bytes, is stored as in rung 9.
    const Coord place = group.place(tile_corner(p));
    if (p.c_is_f32 || !p.c_has_map) return p.output<T>().store(group.sums, place);
    p.output<T>().scale(group.sums, place);
    store_by_tma<T>(group.sums, shared.boxes[group.warp], maps.c, place);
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

HGEMM_TMA_RUNG(wgmma_tma_store, BM, BN, BK, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)
