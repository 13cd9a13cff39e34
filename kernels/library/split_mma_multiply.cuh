// The multiply for precision `split` on every card from the A100 up. A warp loads f32 fragments,
// cuts them into TF32 parts in its registers, and multiplies those with mma.
//
//     step  ------------->  run  ------------->  acc
//     tensor cores,         rounded,             compensated,
//     STEP of k             RUN steps            all of k
#pragma once

#include "library/raised_parts.cuh"

// A block has ROWS x COLS accumulators, and a warp WM x WN.
template <int ROWS, int COLS, int WM, int WN>
struct SplitMmaMultiply : FragmentMultiply {
    using Element = float;
    using Stage = FloatStage<ROWS, COLS>;
    static constexpr int BM = ROWS, BN = COLS, BK = Stage::BK;
    static constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;

    const Coord corner = warp_corner<BN, WM, WN>();

    template <Order A, Order B>
    DEVICE void add_stage(const Stage& stage, int depth, Orders<A, B>) {
#pragma unroll 1
        for (int k = 0; k < min(BK, depth); k += STEP) add_step<A, B>(stage, k);
        if (++stages % (RUN * STEP / BK) != 0) return;
        // Kahan's summation: what a total rounds away stays behind to start the next run. Adding
        // twice keeps each total in its register.
        for_each([](float& total, float& rest) {
            const float taken = (total + rest) - total;
            total += taken, rest -= taken;
        });
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue&, const TensorMap&) {
        for_each([](float& total, float rest) { total += rest; });
        // One copy of the code serves every row of fragments, which take turns in the first place.
#pragma unroll 1
        for (int i = 0; i < DOWN; ++i) {
            const Coord place = {work.corner.row + corner.row + i * MMA_M,
                                 work.corner.col + corner.col};
            lower<BK>(acc[0], p, work, place);
            store_fragments<float>(p, acc[0], place, work.layer);
            rotate<DOWN * ACROSS * 4, ACROSS * 4>(reinterpret_cast<float*>(acc));
        }
    }

  private:
    // An A100's tensor cores cut more off a sum than Hopper's, so a step has half the terms of rung
    // 16's.
    static constexpr int STEP = TF32_MMA_K, RUN = 8;
    static constexpr int DOWN = WM / MMA_M, ACROSS = WN / MMA_N;
    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(WM % 16 == 0 && WN % 16 == 0, "a load takes 16 rows of a warp's tile");

    Fragment acc[DOWN][ACROSS] = {}, run[DOWN][ACROSS] = {};
    unsigned stages = 0;

    template <typename Visit>
    DEVICE void for_each(Visit visit) {
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS * 4; ++i) {
            visit(acc[i / 4 / ACROSS][i / 4 % ACROSS][i % 4],
                  run[i / 4 / ACROSS][i / 4 % ACROSS][i % 4]);
        }
    }

    template <Order A, Order B>
    DEVICE void add_step(const Stage& stage, int k) {
        float x[4];
        RaisedParts<2> b[ACROSS];
#pragma unroll
        for (int j = 0; j < ACROSS; j += 2) {
            load_floats<B>(x, stage.b, corner.col + j * MMA_N, k, lane_id());
#pragma unroll
            for (int e = 0; e < 4; ++e) b[j + e % 2].cut(e / 2, x[e]);
        }
#pragma unroll
        for (int i = 0; i < DOWN; ++i) {
            RaisedParts<4> a;
            load_floats<A>(x, stage.a, corner.row + i * MMA_M, k, lane_id());
#pragma unroll
            for (int e = 0; e < 4; ++e) a.cut(e, x[e]);
            // The small products go first, while the sum and what is cut from it are small too.
            Fragment step[ACROSS] = {};
#pragma unroll
            for (int at = 0; at < 3 * ACROSS; ++at) {
                const int product = at / ACROSS, j = at % ACROSS;
                mma_tf32(step[j], product == 1 ? a.lo : a.hi, product == 0 ? b[j].lo : b[j].hi);
            }
#pragma unroll
            for (int j = 0; j < ACROSS * 4; ++j) run[i][j / 4][j % 4] += step[j / 4][j % 4];
        }
    }
};
