// A warpgroup's sums in a split product. With a = hi + lo and b likewise, a term is
//
//     hi * hi   +   hi * lo + lo * hi   +   lo * lo
//       big               small             too small to matter
//
// Each product of two parts is exact, but the tensor cores cut every sum towards zero, and over all
// of k those cuts would add up to more than the parts have won. So a product passes through three
// sums, none of which loses much:
//
//     step  ------------->  run  ------------->  total
//     tensor cores,         rounded,             compensated,
//     one stage             RUN steps            all of k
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

template <typename Part, int BM, int BN, int RUN>
struct SplitTile {
    using Stage = SwizzledStage<BM, BN, PANEL>;

    static constexpr int N = BN / MMA_N;
    static constexpr int SHARE = N * 4 / RUN;  // The runs that end in each step.
    static_assert(BN == PATCH_N, "a warp's sums must be one patch");
    static_assert(SHARE * RUN == N * 4, "the steps of a run must share the sums evenly");

    // A new total cannot take the register of the old one, which is still needed. Going through the
    // sums forwards and then backwards brings each back to its own after this many steps.
    static constexpr int CYCLE = 2 * RUN;

    Fragment step[N], run[N] = {}, total[N] = {};
    const Coord place;  // Of this warp's sums in C.

    // The roots are fetched now, so that they are here when the sums are done.
    DEVICE SplitTile(const SplitParams& split, const Stage* stages, Coord corner, int warp)
        : place{corner.row + warp * MMA_M, corner.col},
          stages(stages),
          first_a(describe<RowMajor>(stages->a.panel(warp * MMA_M / PANEL), 0)),
          first_b(describe<RowMajor>(stages->b.panel(0), 0)) {
        row_root = root(split.a, place.row + lane_id() % MMA_M);
#pragma unroll
        for (int i = 0; i < BN / WARP_SIZE; ++i) {
            col_roots[i] = root(split.b, place.col + i * WARP_SIZE + lane_id());
        }
    }

    // Starts a stage's products. The small ones go first, while the sum and its cuts are small too.
    DEVICE void start(const Stage& stage) {
        const uint32_t apart = (&stage - stages) * (sizeof(Stage) / CHUNK_BYTES);
        const uint64_t a = moved(first_a, apart), b = moved(first_b, apart);
        wgmma_fence();
        multiply(a, HI, b, LO, /*is_first=*/true);
        multiply(a, LO, b, HI);
        multiply(a, HI, b, HI);
        wgmma_commit();
    }

    DEVICE void add_step() {
#pragma unroll
        for (int j = 0; j < N; ++j) {
#pragma unroll
            for (int i = 0; i < 4; ++i) run[j][i] += step[j][i];
        }
    }

    // Each step of a cycle ends a share of the runs: few enough to hide behind its wgmmas.
    DEVICE void end_some_runs(int in_cycle) {
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            end_run(in_cycle % RUN * SHARE + (in_cycle < RUN ? i : SHARE - 1 - i));
        }
    }

    DEVICE void end_all_runs() {
#pragma unroll
        for (int i = 0; i < N * 4; ++i) end_run(i);
    }

    // Turns `total` into A * B, and returns whether that is to be stored. It is not if an infinity,
    // a NaN or an overflow has come into any of the warp's sums: its patch is then marked.
    DEVICE bool finish(const SplitParams& split) {
        const float upper = __shfl_sync(~0u, row_root, lane_id() / 4);
        const float lower = __shfl_sync(~0u, row_root, lane_id() / 4 + MMA_M / 2);
        float zero_if_finite = 0.0f;
#pragma unroll
        for (int j = 0; j < N; ++j) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const int lane = j * MMA_N % WARP_SIZE + lane_id() % 4 * 2 + i % 2;
                const float col_root = __shfl_sync(~0u, col_roots[j * MMA_N / WARP_SIZE], lane);
                // Two scales together may be beyond a float's range, but their roots never are.
                const float both = (i < 2 ? upper : lower) * col_root;
                total[j][i] = (total[j][i] + run[j][i]) * both * both;
                zero_if_finite = fmaf(total[j][i], 0.0f, zero_if_finite);
            }
        }
        const bool is_marked = __ballot_sync(~0u, zero_if_finite != 0.0f) != 0;
        if (lane_id() == 0 && place.row < split.c.rows) {
            split.mark(place.row, place.col) = is_marked;
            if (is_marked) atomic_add(&split.guard->patches, 1);
        }
        sync_warp();
        return !is_marked;
    }

  private:
    // Where each part starts in a line, counted as `describe` does: in 16-bit elements.
    static constexpr int HI = 0, LO = PANEL / 2;

    // Moves a run into its total. What that rounds away stays behind to start the next run (Kahan's
    // summation), so the error does not grow with k.
    DEVICE void end_run(int index) {
        float &rest = run[index / 4][index % 4], &old = total[index / 4][index % 4];
        const float sum = old + rest;
        rest -= sum - old;
        old = sum;
    }

    static DEVICE float root(const SplitOperand& operand, int row) {
        return row < operand.rows ? operand.roots[row] : 0.0f;
    }

    DEVICE void multiply(uint64_t a, int a_part, uint64_t b, int b_part, bool is_first = false) {
#pragma unroll
        for (int k = 0; k < PANEL / 2; k += MMA_K) {
            wgmma<Part, false, false>(step, moved(a, (a_part + k) / CHUNK),
                                      moved(b, (b_part + k) / CHUNK), k > 0 || !is_first);
        }
    }

    // A descriptor's address is in its lower word. To move it is quicker than to describe anew.
    static DEVICE uint64_t moved(uint64_t descriptor, uint32_t chunks) {
        return descriptor >> 32 << 32 | uint32_t(uint32_t(descriptor) + chunks);
    }

    const Stage* const stages;
    const uint64_t first_a, first_b;  // Describe the first stage.
    float row_root, col_roots[BN / WARP_SIZE];
};
