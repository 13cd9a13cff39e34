// GEMV where y runs along the lines: each line, times its element of x, is added to y.
//
// A lane keeps the sums of one chunk in registers while its team goes down the tile's lines.
#pragma once

#include "level2/strip.cuh"

namespace {

// The lines that a lane has on their way at once.
constexpr int AT_ONCE = 4;

template <typename T, int THREADS>
DEVICE void add_lines(const MatVecParams& batch) {
    const MatVecParams p = batch.of_this_block();
    const MatrixTile tile(p, p.block_in_product());
    Lane<T, THREADS, 1> lane(p, tile, Team(p.team));
    tile.prefetch<T>(p);
    pdl_wait();
    pdl_launch_dependents();

    const int teams = THREADS / p.team;
    auto* factors = static_cast<AccumulatorOf<T>*>(shared_base());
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
            const AccumulatorOf<T> factor = factors[index + r * teams];
#pragma unroll
            for (int i = 0; i < lane.ELEMENTS; ++i) {
                lane.axpys[i] = multiply_add(shares[r][i], factor, lane.axpys[i]);
            }
        }
    }
    lane.put_axpys(p, tile, /*scratch=*/factors);
}

}  // namespace

// Makes a kernel of it, with an entry point for each type.
#define AXPY_KERNEL(name, THREADS, BLOCKS)                                                  \
    template <typename T>                                                                   \
    DEVICE void name(const MatVecParams& p) {                                               \
        add_lines<T, THREADS>(p);                                                           \
    }                                                                                       \
    DECLARE_GEOMETRY(name, /*tile_m=*/1, /*tile_n=*/sizeof(float4), /*tile_k=*/1, THREADS,  \
                     std::max<int>(sizeof(float[THREADS][Chunk<F16>::SIZE]), FACTOR_BYTES), \
                     BLOCKS, /*cluster=*/1, /*uses_pdl=*/HOPPER_BUILD)                      \
    GEMV_ENTRIES(name)
