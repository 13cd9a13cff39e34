// GEMV where y runs along the lines: each line, times its element of x, is added to y.
//
// A lane keeps the sums of one chunk in registers while its team goes down the tile's lines.

#include "level2/strip.cuh"

namespace {

constexpr int THREADS = 512, BLOCKS = 2;

// The lines that a lane has on their way at once.
constexpr int AT_ONCE = 4;

template <typename T>
DEVICE void gemv_axpy(const Product& p) {
    const Tile tile(p);
    Lane<T, THREADS, 1> lane(p, tile, Team(p.team));
    tile.prefetch<T>(p);
    wait_for_earlier_launches();
    let_next_launch_start();

    const int teams = THREADS / p.team;
    auto* factors = static_cast<SumOf<T>*>(shared_base());
    load_factors<T, THREADS>(p, tile, AT_ONCE * teams, factors);
    sync_block();

    const T* line = tile.line<T>(p, lane.team.index);
#pragma unroll 1
    for (int first = 0; first < tile.lines; first += AT_ONCE * teams) {
        const int index = first + lane.team.index;
        typename decltype(lane)::Share shares[AT_ONCE];
#pragma unroll
        for (int r = 0; r < AT_ONCE; ++r, line += teams * p.ld) {
            shares[r] = lane.load(line, index + r * teams < tile.lines);
        }
        sync_warp();  // Keeps the compiler from waiting for one before it has started the last.
#pragma unroll
        for (int r = 0; r < AT_ONCE; ++r) {
            const SumOf<T> factor = factors[index + r * teams];
#pragma unroll
            for (int i = 0; i < lane.ELEMENTS; ++i) {
                lane.axpys[i] = multiply_add(shares[r][i], factor, lane.axpys[i]);
            }
        }
    }
    lane.put_axpys(p, tile, /*room=*/factors);
}

}  // namespace

DECLARE_GEOMETRY(gemv_axpy, /*tile_m=*/1, /*tile_n=*/sizeof(float4), /*tile_k=*/1, THREADS,
                 sizeof(float[THREADS][Chunk<F16>::SIZE]), BLOCKS, /*cluster=*/1,
                 /*starts_early=*/HOPPER_BUILD)
GEMV_ENTRIES(gemv_axpy)
