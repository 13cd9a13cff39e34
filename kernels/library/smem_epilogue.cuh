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

    // What to apply before staging: the whole epilogue if it only scales. Otherwise store() does.
    static DEVICE EpilogueOp<float> op_before_staging(const TileParams& p) {
        return {p.epilogue.only_scales ? float(p.epilogue.alpha[0]) : 1.0f, 0.0f};
    }

    DEVICE void store(const TileParams& p, const TensorMap& map, int layer, Coord corner,
                      unsigned lane) {
        if (!p.epilogue.only_scales) apply_epilogue(p, layer, corner, lane);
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
        const Output all = {{1.0f, 0.0f}, p.layer<float>(layer), p.ldc, p.m, p.n};
        const Output c = all.from(corner.row, corner.col);
        quads_aligned(c.data, c.ld) && c.cols % QUAD == 0 ? copy_out<QUAD>(c, lane)
                                                          : copy_out<1>(c, lane);
    }

  private:
    // In place. Neighbouring lanes take neighbouring columns, and go down them a few rows at a
    // time.
    DEVICE void apply_epilogue(const TileParams& p, int layer, Coord corner, unsigned lane) {
        constexpr int AT_ONCE = 8;
        static_assert(ROWS % AT_ONCE == 0, "a box must be whole runs of rows");
        const int rows = min(ROWS, p.m - corner.row), cols = min(COLS, p.n - corner.col);
        sync_warp();
#pragma unroll 1
        for (int col = lane; col < cols; col += WARP_SIZE) {
#pragma unroll 1
            for (int top = 0; top < rows; top += AT_ONCE) {
                float values[AT_ONCE];
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i) values[i] = at[top + i][col];
                p.epilogue.apply<float>(values, rows - top, layer,
                                        {corner.row + top, corner.col + col}, /*apart=*/{1, 0});
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i) at[top + i][col] = values[i];
            }
        }
    }

    // Neighbouring lanes store WIDTH floats side by side, and load a few rows ahead of that.
    template <int WIDTH>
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
                    if (top + i * DOWN < rows && left + col < cols) put(line + col, values[i][j]);
                }
            }
        }
    }

    static DEVICE void put(float* to, const float (&value)[1]) { *to = value[0]; }

    static DEVICE void put(float* to, const float (&values)[QUAD]) {
        *reinterpret_cast<float4*>(to) = {values[0], values[1], values[2], values[3]};
    }
};
