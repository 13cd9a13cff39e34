// The epilogue that stages a warp's accumulators in shared memory, on their way to an f32 C. Stores
// straight from the registers would be scattered if C is not aligned. They also back up, when every
// SM ends a tile at once, and then hold up the shared loads behind them. TMA instead takes the box
// during the next tile.
#pragma once

#include "common/tile.cuh"
#include "library/tile_params.cuh"

template <int ROWS, int COLS>
struct SmemEpilogue {
    static constexpr int HEIGHT = ROWS, LENGTH = COLS;

    alignas(128) float at[ROWS][COLS];

    // Until what it held before has left. The whole warp calls together, as it does store().
    static DEVICE void wait_until_free(const TileParams& p, unsigned lane) {
        if constexpr (HOPPER_BUILD) {
            if (p.c_has_map && lane == 0) tma_store_wait<0>();
        }
        sync_warp();
    }

    // What to apply before staging. TMA stores what it finds, and the host gives C a map only if it
    // is not read. Without one, store() applies the epilogue.
    static DEVICE EpilogueOp<float> op_before_staging(const TileParams& p) {
        return p.c_has_map ? p.epilogue.op<float>() : EpilogueOp<float>{1.0f, 0.0f};
    }

    DEVICE void store(const TileParams& p, const TensorMap& map, int layer, Coord corner,
                      unsigned lane) const {
        if constexpr (HOPPER_BUILD) {
            if (p.c_has_map) {
                fence_shared_writes();
                sync_warp();
                if (lane == 0) {
                    tma_store(map, layer, corner.row, corner.col, shared_address(at));
                    tma_store_commit();
                }
                return sync_warp();
            }
        }
        sync_warp();
        const Output all = {p.epilogue.op<float>(), p.layer<float>(layer), p.ldc, p.m, p.n};
        const Output c = all.from(corner.row, corner.col);
        if (c.reads_c()) return copy_out<1, true>(c, lane);
        quads_aligned(c.data, c.ld) && c.cols % QUAD == 0 ? copy_out<QUAD, false>(c, lane)
                                                          : copy_out<1, false>(c, lane);
    }

  private:
    // Neighbouring lanes store WIDTH floats side by side, and load a few rows ahead of that.
    template <int WIDTH, bool READ>
    DEVICE void copy_out(const Output& c, unsigned lane) const {
        constexpr int ACROSS = WARP_SIZE % (COLS / WIDTH) == 0 ? COLS / WIDTH : WARP_SIZE;
        constexpr int DOWN = WARP_SIZE / ACROSS, RUNS = (COLS / WIDTH - 1) / ACROSS + 1;
        constexpr int AT_ONCE = ROWS / DOWN < 4 ? ROWS / DOWN : 4;
        static_assert(WARP_SIZE % ACROSS == 0 && ROWS % (AT_ONCE * DOWN) == 0,
                      "the lanes must share a box evenly");
        const int first = lane / ACROSS, left = lane % ACROSS * WIDTH;
        const int rows = min(ROWS, c.rows), cols = min(COLS, c.cols);
        float* line = c.data + first * c.ld + left;
#pragma unroll 1
        for (int top = first; top < rows; top += AT_ONCE * DOWN) {
            float values[AT_ONCE][RUNS][WIDTH];
#pragma unroll
            for (int i = 0; i < AT_ONCE * RUNS; ++i) {
                const float* from = &at[top + i / RUNS * DOWN]
                                       [min(left + i % RUNS * WARP_SIZE * WIDTH, COLS - WIDTH)];
                if constexpr (WIDTH == QUAD) load_quad(values[i / RUNS][i % RUNS], from);
                if constexpr (WIDTH == 1) values[i / RUNS][i % RUNS][0] = *from;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i, line += DOWN * c.ld) {
#pragma unroll
                for (int j = 0; j < RUNS; ++j) {
                    const int col = j * WARP_SIZE * WIDTH;
                    if (top + i * DOWN < rows && left + col < cols)
                        put<READ>(line + col, values[i][j], c);
                }
            }
        }
    }

    template <bool READ>
    static DEVICE void put(float* to, const float (&acc)[1], const Output& c) {
        *to = c.apply<READ>(acc[0], *to);
    }

    template <bool READ>
    static DEVICE void put(float* to, const float (&acc)[QUAD], const Output& c) {
        static_assert(!READ, "a C that is read goes float by float");
        *reinterpret_cast<float4*>(to) = {c.apply<false>(acc[0]), c.apply<false>(acc[1]),
                                          c.apply<false>(acc[2]), c.apply<false>(acc[3])};
    }
};
