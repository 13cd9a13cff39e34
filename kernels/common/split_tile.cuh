// A warpgroup's sums in a split product. With a = hi + lo and b likewise, a term is
//
//     hi * hi   +   hi * lo + lo * hi   +   lo * lo
//       big               small             too small to matter
//
// Each product of two parts is exact, but the tensor cores cut every sum towards zero, and over all
// of k those cuts would add up to more than the parts have won. So a big product passes through
// three sums, none of which grows long:
//
//     big  -------------->  run  ---------------->  total
//     tensor cores,         registers,              shared memory,
//     two steps             1024 of k               compensated
//
// The small products stay on the tensor cores for a whole run: their cuts are as small as they are.
// On peaked data the runs are short, which is slower and rounds less.
#pragma once

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/split.cuh"

// Makes a rung of the file's sgemm(p, maps, split). In `p` and `maps`, A and B are the parts.
#define SGEMM_SPLIT_RUNG(name, Part, ...)                                 \
    DECLARE_GEOMETRY(sgemm_##name, __VA_ARGS__)                           \
    MARK_AS(split_##Part, name)                                           \
    ENTRY_POINT sgemm_##name(const __grid_constant__ HalfParams p,        \
                             const __grid_constant__ TensorMaps maps,     \
                             const __grid_constant__ SplitParams split) { \
        if (split.path() == PATH_OF<Part>) sgemm(p, maps, split);         \
    }

constexpr int RUN_K = 1024, SHORT_RUN_K = 256;

// A warp's totals, where each lane has its own.
template <int BN>
using Totals = float4[BN / MMA_N][WARP_SIZE];

template <typename Part, int BM, int BN>
struct SplitTile {
    static constexpr int N = BN / MMA_N;
    static constexpr int STEP_K = LINE_BYTES / sizeof(Part) / 2;

    Fragment big[N], small[N], run[N] = {};
    const Coord place;  // Of this warp's sums in C.

    // The roots are fetched now, so that they are here when the sums are done.
    DEVICE SplitTile(const SplitParams& split, Coord corner, int warp)
        : place{corner.row + warp * MMA_M, corner.col}, panel(warp * MMA_M / PANEL) {
        row_root = split.a.roots[place.row + lane_id() % MMA_M];
#pragma unroll
        for (int i = 0; i < BN / WARP_SIZE; ++i) {
            col_roots[i] = split.b.roots[place.col + i * WARP_SIZE + lane_id()];
        }
    }

    // Starts a stage's products as two groups, so that `big` can be moved on while the tensor cores
    // are still at `small`. Each of the two is replaced if it is new, and else added to.
    DEVICE void start(const SwizzledStage<BM, BN, PANEL>& stage, bool big_is_new,
                      bool small_is_new) {
        const uint32_t a = stage.a.panel(panel), b = stage.b.panel(0);
        wgmma_fence();
        multiply(big, a, HI, b, HI, big_is_new);
        wgmma_commit();
        multiply(small, a, HI, b, LO, small_is_new);
        multiply(small, a, LO, b, HI, /*is_new=*/false);
        wgmma_commit();
    }

    DEVICE void add_big() {
#pragma unroll
        for (int j = 0; j < N; ++j) {
#pragma unroll
            for (int i = 0; i < 4; ++i) run[j][i] += big[j][i];
        }
    }

    // Moves the run into the totals. What that rounds away stays behind to start the next run
    // (Kahan's summation), so the error does not grow with k. After the last, `run` is the whole
    // sum.
    DEVICE void end_run(Totals<BN>& totals, bool is_first, bool is_last) {
#pragma unroll
        for (int j = 0; j < N; ++j) {
            const float4 old = is_first ? float4{} : totals[j][lane_id()];
            float total[] = {old.x, old.y, old.z, old.w};
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const float own = fmaf(small[j][i], 1 / LO_SCALE, run[j][i]), sum = total[i] + own;
                run[j][i] = is_last ? sum : own - (sum - total[i]);
                total[i] = sum;
            }
            if (!is_last) totals[j][lane_id()] = {total[0], total[1], total[2], total[3]};
        }
    }

    // Undoes the scales of the rows and the columns. Two of those together may be beyond a float's
    // range, but their roots never are.
    DEVICE void unscale() {
        const float upper = __shfl_sync(~0u, row_root, lane_id() / 4);
        const float lower = __shfl_sync(~0u, row_root, lane_id() / 4 + MMA_M / 2);
#pragma unroll
        for (int j = 0; j < N; ++j) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const int lane = j * MMA_N % WARP_SIZE + lane_id() % 4 * 2 + i;
                const float col_root = __shfl_sync(~0u, col_roots[j * MMA_N / WARP_SIZE], lane);
                run[j][i] = run[j][i] * (upper * col_root) * (upper * col_root);
                run[j][i + 2] = run[j][i + 2] * (lower * col_root) * (lower * col_root);
            }
        }
    }

  private:
    // Where each part starts in a line, counted as `describe` does: in 16-bit elements.
    static constexpr int HI = 0, LO = PANEL / 2;

    static DEVICE void multiply(Fragment (&sums)[N], uint32_t a, int a_part, uint32_t b, int b_part,
                                bool is_new) {
#pragma unroll
        for (int k = 0; k < PANEL / 2; k += MMA_K) {
            wgmma<Part, false, false>(sums, describe<RowMajor>(a, a_part + k),
                                      describe<RowMajor>(b, b_part + k), k > 0 || !is_new);
        }
    }

    const int panel;
    float row_root, col_roots[BN / WARP_SIZE];
};
