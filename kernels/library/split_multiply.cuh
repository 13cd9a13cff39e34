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

#include "library/part_sums.cuh"
#include "library/register_epilogue.cuh"
#include "library/split_results.cuh"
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

    static constexpr int IN_FLIGHT = 0, LOOK_AHEAD = 0;

    // With nothing in flight, only another warpgroup can keep the tensor cores busy. An epilogue
    // lasts about as long as this many steps of a warpgroup on its own.
    static constexpr int LEAD = 3, STEPS_PER_TURN = 1;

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

    DEVICE void begin(const Stage* ring, int warp, const Piece& work, const SplitParams& split) {
        results.begin(split, work, warp);
        start(ring, warp);
    }

    DEVICE Operands parts_of(const Stage& stage) const {
        constexpr int TO_LO = CHUNKS_PER_LINE / 2;
        // In 64 bits it would take more instructions, each of which delays the step.
        const uint32_t apart = uint32_t(&stage - stages) * uint32_t(sizeof(Stage) / CHUNK_BYTES);
        const uint64_t a = moved(first_a, apart), b = moved(first_b, apart);
        return {{a, moved(a, TO_LO)}, {b, moved(b, TO_LO)}};
    }

    // Starts the product of two parts, which are half a line each.
    DEVICE void multiply(uint64_t a, uint64_t b, bool accumulate = true) {
        multiply(acc, a, b, accumulate);
    }

    static DEVICE void multiply(Fragment (&sums)[N], uint64_t a, uint64_t b, bool accumulate) {
#pragma unroll
        for (int k = 0; k < PANEL / 2; k += MMA_K) {
            wgmma<Part, false, false>(sums, moved(a, k / CHUNK), moved(b, k / CHUNK),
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

    DEVICE void after_step(int /*phase*/) {
#pragma unroll
        for (int i = 0; i < N * 4; ++i) run[i / 4][i % 4] += acc[i / 4][i % 4];
    }

    // Before the cycles all the runs end together, the last ones just before the first.
    DEVICE void before_cycles(unsigned steps_left) {
        if (steps_left % RUN != 0) return;
#pragma unroll
        for (int i = 0; i < N * 4; ++i) end_run(i);
    }

    template <typename Store>
    DEVICE void finish(const Piece& work, int warp, Store store, const SplitParams& split) {
        if (work.is_cut()) {
            const Sums sums(split.stream_k, work, warp);
            leave(sums);
            if (!sums.is_last_to_arrive()) return;
            gather(sums);
        } else {
            end_all_runs();
        }
        results.store(total, Sound, store, split, work, warp);
    }

  protected:
    using Sums = PieceSums<N, BM / MMA_M>;

    DEVICE void start(const Stage* ring, int warp) {
        stages = ring;
        first_a = describe<RowMajor>(stages->a.panel(warp * MMA_M / PANEL), 0);
        first_b = describe<RowMajor>(stages->b.panel(0), 0);
        // Zeros in `acc` tell the compiler that its registers were free until now.
#pragma unroll
        for (int i = 0; i < N * 4; ++i) {
            acc[i / 4][i % 4] = run[i / 4][i % 4] = total[i / 4][i % 4] = 0.0f;
        }
    }

    // Of a whole tile.
    DEVICE void end_all_runs() {
#pragma unroll
        for (int i = 0; i < N * 4; ++i) total[i / 4][i % 4] += run[i / 4][i % 4];
    }

    // A piece hands on its runs too, so that only the sum of all the pieces is rounded.
    DEVICE void leave(const Sums& sums) const { sums.leave(total, 0), sums.leave(run, 1); }
    DEVICE void gather(const Sums& sums) { sums.add_up(total, 0, /*planes=*/2); }

    SplitResults results;

  private:
    // Moves a run into its total. What that rounds away stays behind to start the next run, so the
    // error does not grow with k.
    DEVICE void end_run(int i) { add_compensated(total[i / 4][i % 4], run[i / 4][i % 4]); }

    const Stage* stages;
    uint64_t first_a, first_b;  // Describe the first stage.
};
