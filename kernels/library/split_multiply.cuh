// A warpgroup's accumulators in a split product. With a = hi + lo and b likewise, a term is
//
//     hi * hi   +   hi * lo + lo * hi   +   lo * lo
//       big               small             too small to matter
//
// Each product of two parts is exact, but the tensor cores cut every sum towards zero, and over all
// of k those cuts would add up to more than the parts have won. So a product passes through three
// accumulators, none of which loses much:
//
//     acc   ------------->  run  ------------->  total
//     tensor cores,         rounded,             compensated,
//     one stage             RUN steps            all of k
#pragma once

#include "library/split.cuh"
#include "library/wgmma_main_loop.cuh"

// Makes a rung of the file's sgemm(p, maps, split). In `p` and `maps`, A and B are the parts.
#define SGEMM_SPLIT_RUNG(name, Part, ...)                                 \
    DECLARE_GEOMETRY(sgemm_##name, __VA_ARGS__)                           \
    MARK_AS(split_##Part, name)                                           \
    ENTRY_POINT sgemm_##name(const __grid_constant__ TileParams p,        \
                             const __grid_constant__ TensorMaps maps,     \
                             const __grid_constant__ SplitParams split) { \
        pdl_wait();                                                       \
        if (split.path() == PATH_OF<Part>) sgemm(p, maps, split);         \
    }

// All of a multiply but issue(). wgmma_main_loop.cuh says when each member is called.
template <typename Part, int BM, int BN, int RUN>
struct SplitAccumulators : Orders<RowMajor, RowMajor> {
    using AlongK = Orders<RowMajor, RowMajor>;
    using Stage = SwizzledStage<BM, BN, PANEL>;

    static constexpr int N = BN / MMA_N;
    static constexpr int SHARE = N * 4 / RUN;  // The runs that end in each step.
    static_assert(BN == PATCH_N, "a warp's accumulators must be one patch");
    static_assert(SHARE * RUN == N * 4, "the steps of a run must share the accumulators evenly");

    static constexpr int IN_FLIGHT = 0;

    // A new total cannot take the register of the old one, which is still needed. Going through the
    // totals forwards and then backwards brings each back to its register after this many steps.
    static constexpr int UNROLL = 2 * RUN;

    Fragment acc[N], run[N], total[N];

    // The descriptors of an operand's two parts.
    struct Descriptors {
        uint64_t hi, lo;
    };

    struct Operands {
        Descriptors a, b;
    };

    // The roots are fetched now, so that they are here when the totals are done.
    DEVICE void begin(const Stage* ring, int warp, Coord corner, const SplitParams& params) {
        stages = ring, place = corner, split = &params;
        first_a = describe<RowMajor>(stages->a.panel(warp * MMA_M / PANEL), 0);
        first_b = describe<RowMajor>(stages->b.panel(0), 0);
        row_root = root(split->a, place.row + lane_id() % MMA_M);
#pragma unroll
        for (int i = 0; i < BN / WARP_SIZE; ++i) {
            col_roots[i] = root(split->b, place.col + i * WARP_SIZE + lane_id());
        }
#pragma unroll
        for (int i = 0; i < N * 4; ++i) run[i / 4][i % 4] = total[i / 4][i % 4] = 0.0f;
    }

    DEVICE Operands parts_of(const Stage& stage) const {
        constexpr int TO_LO = CHUNKS_PER_LINE / 2;
        const uint32_t apart = (&stage - stages) * (sizeof(Stage) / CHUNK_BYTES);
        const uint64_t a = moved(first_a, apart), b = moved(first_b, apart);
        return {{a, moved(a, TO_LO)}, {b, moved(b, TO_LO)}};
    }

    // Starts the product of two parts, which are half a line each.
    DEVICE void multiply(uint64_t a, uint64_t b, bool accumulate = true) {
#pragma unroll
        for (int k = 0; k < PANEL / 2; k += MMA_K) {
            wgmma<Part, false, false>(acc, moved(a, k / CHUNK), moved(b, k / CHUNK),
                                      k > 0 || accumulate);
        }
    }

    // Each step of a cycle ends a share of the runs: few enough to hide behind its wgmmas.
    DEVICE void during_step(int phase) {
        if (phase == UNROLL) return;
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            end_run(phase % RUN * SHARE + (phase < RUN ? i : SHARE - 1 - i));
        }
    }

    // A step outside the cycles is a run by itself.
    DEVICE void after_step(int phase) {
#pragma unroll
        for (int i = 0; i < N * 4; ++i) run[i / 4][i % 4] += acc[i / 4][i % 4];
        if (phase < UNROLL) return;
#pragma unroll
        for (int i = 0; i < N * 4; ++i) end_run(i);
    }

    // Turns `total` into A * B, and stores it. If an infinity, a NaN or an overflow has come into
    // any of the warp's totals, its patch is marked instead.
    template <typename Store>
    DEVICE void finish(Store store) {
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
        if (lane_id() == 0 && place.row < split->m) {
            split->mark(place.row, place.col) = is_marked;
            if (is_marked) atomic_add(&split->guard->patches, 1);
        }
        sync_warp();
        if (!is_marked) store(total);
    }

  private:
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

    // A descriptor's address is in its lower word. To move it is quicker than to describe anew.
    static DEVICE uint64_t moved(uint64_t descriptor, uint32_t chunks) {
        return descriptor >> 32 << 32 | uint32_t(uint32_t(descriptor) + chunks);
    }

    const SplitParams* split;
    const Stage* stages;
    Coord place;                // Of this warp's accumulators in C.
    uint64_t first_a, first_b;  // Describe the first stage.
    float row_root, col_roots[BN / WARP_SIZE];
};
