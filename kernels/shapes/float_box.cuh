// A warp's finished sums in shared memory, on their way to an f32 C. Stores straight from the
// registers would be scattered if C is not aligned. They also back up, when every SM ends a tile at
// once, and then hold up the shared loads behind them. TMA instead takes the box during the next
// tile.
#pragma once

#include "common/tile.cuh"
#include "shapes/pieces.cuh"

template <int ROWS, int COLS>
struct FloatBox {
    static constexpr int HEIGHT = ROWS, LENGTH = COLS;

    alignas(128) float at[ROWS][COLS];

    // Until what it held before has left. The whole warp calls together, as it does send().
    static DEVICE void wait_until_vacant(const PieceParams& p, unsigned lane) {
        if constexpr (HOPPER_BUILD) {
            if (p.c_has_map && lane == 0) tma_store_wait<0>();
        }
        sync_warp();
    }

    // The host gives C a map only if beta is 0, and then the sums must have been scaled by alpha.
    DEVICE void send(const PieceParams& p, const TensorMap& map, int layer, Coord corner,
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
        const Output all = {p.layer<float>(layer), p.ldc, p.m, p.n, float(p.alpha), float(p.beta)};
        const Output c = all.from(corner.row, corner.col);
        if (c.beta != 0.0f) return carry<1, true>(c, lane);
        quads_aligned(c.data, c.ld) && c.cols % QUAD == 0 ? carry<QUAD, false>(c, lane)
                                                          : carry<1, false>(c, lane);
    }

  private:
    // Neighbouring lanes store WIDTH floats side by side, and load a few rows ahead of that.
    template <int WIDTH, bool READ>
    DEVICE void carry(const Output& c, unsigned lane) const {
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
            float held[AT_ONCE][RUNS][WIDTH];
#pragma unroll
            for (int i = 0; i < AT_ONCE * RUNS; ++i) {
                const float* from = &at[top + i / RUNS * DOWN]
                                       [min(left + i % RUNS * WARP_SIZE * WIDTH, COLS - WIDTH)];
                if constexpr (WIDTH == QUAD) load_quad(held[i / RUNS][i % RUNS], from);
                if constexpr (WIDTH == 1) held[i / RUNS][i % RUNS][0] = *from;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i, line += DOWN * c.ld) {
#pragma unroll
                for (int j = 0; j < RUNS; ++j) {
                    const int col = j * WARP_SIZE * WIDTH;
                    if (top + i * DOWN < rows && left + col < cols)
                        put<READ>(line + col, held[i][j], c);
                }
            }
        }
    }

    template <bool READ>
    static DEVICE void put(float* to, const float (&sums)[1], const Output& c) {
        *to = READ ? fmaf(c.alpha, sums[0], c.beta * *to) : c.alpha * sums[0];
    }

    template <bool READ>
    static DEVICE void put(float* to, const float (&sums)[QUAD], const Output& c) {
        static_assert(!READ, "a C that is read goes float by float");
        *reinterpret_cast<float4*>(to) = {c.alpha * sums[0], c.alpha * sums[1], c.alpha * sums[2],
                                          c.alpha * sums[3]};
    }
};
