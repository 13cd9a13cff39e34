// The multiply of wide FP16 parts, for data whose rows span too much for those of rung 17. Their lo
// is stored 2^11 larger, so the small products cannot share a sum with the big ones. Those of a
// whole run are taken first, and scaled down as they join it:
//
//     tensor cores   [ small 0 1 2 3 -> acc ][ big 0 -> run ]   [ big 1 ]   [ big 2 ]   [ big 3 ]
//     the warp       [ run -> total         ]       run += acc / 2^11   run += acc ...
//
// That takes no more additions than rung 17 does.
//
// Even these parts blur a tiny element. That is harmless in a sum whose terms are large enough
// together, and any of its partial sums is a witness to how large they are at least. A result's
// margin is its best witness, less what its tiny factors need. docs/split.md has the argument.
#pragma once

#include "library/split_multiply.cuh"

struct WideMultiply : SplitAccumulators<F16, /*BM=*/128, PATCH_N, /*RUN=*/4> {
    static constexpr int RUN = UNROLL / 2, LOOK_AHEAD = RUN - 1;

    // One warpgroup's small products fill the gaps between the other's big ones. With no turns the
    // two may fall into step, and with one in each step they wait too often.
    static constexpr int LEAD = 0, STEPS_PER_TURN = 2;

    DEVICE void begin(const Stage* ring, int warp, const Piece& work, const SplitParams& split) {
        unproven[0] = unproven[1] = 0, enough = NO_MARGINS;
        if ((split.guard->a.blurred | split.guard->b.blurred) != 0)
            set_thresholds(split, work, warp);
        start(ring, warp);
    }

    template <typename Next>
    DEVICE void issue(const Stage& stage, int phase, Next next) {
        const auto [a, b] = parts_of(stage);
        if (phase == UNROLL) {
            issue_small({a, b}, /*accumulate=*/false);
            wgmma_wait<0>(acc);
#pragma unroll
            for (int i = 0; i < N * 4; ++i) acc[i / 4][i % 4] *= LOWER;
        } else if (starts_run(phase)) {
            issue_small({a, b}, /*accumulate=*/false);
#pragma unroll
            for (int i = 0; i < LOOK_AHEAD; ++i, next.advance())
                issue_small(parts_of(next.wait_until_full()), /*accumulate=*/true);
            add_compensated(total, run, /*is_backwards=*/phase > 0);
        }
        wgmma_fence();
        multiply(starts_run(phase) ? run : acc, a.hi, b.hi,
                 /*accumulate=*/phase == UNROLL || starts_run(phase));
        wgmma_commit();
    }

    DEVICE void during_step(int phase) {
        if (starts_run(phase)) wgmma_wait<0>(run);
    }

    // Looks for witnesses until every sum has had one, which most often takes a cycle or two.
    DEVICE void after_step(int phase) {
#pragma unroll
        for (int i = 0; i < N * 4; ++i) {
            float& sum = run[i / 4][i % 4];
            sum = fmaf(acc[i / 4][i % 4], starts_run(phase) ? LOWER : 1.0f, sum);
        }
        if (phase != UNROLL - 1 || are_all_proven()) return;
#pragma unroll
        for (int i = 0; i < N * 4; ++i) {
            const int half = i % 4 / 2;
            if (fabsf(total[i / 4][i % 4]) >= enough) unproven[half] &= ~bit(i / 4, i % 4);
        }
    }

    template <typename Store>
    DEVICE void finish(const Piece& work, int warp, Store store, const SplitParams& split) {
        Verdict verdict = Sound;
        if (work.is_cut()) {
            // The vote tells the compiler that the lanes stay together.
            const bool has_margins = __any_sync(~0u, enough != NO_MARGINS);
            const Sums sums(split.stream_k, work, warp);
            leave(sums);
            if (has_margins) end_all_runs(), find_witnesses(), sums.leave(acc, WITNESSES);
            if (!sums.is_last_to_arrive()) return;
            // The pieces have no term in common, so their witnesses add up.
            if (has_margins) {
                sums.add_up(acc, WITNESSES, /*planes=*/1);
                verdict = judge(split, work, warp);
            }
            gather(sums);
        } else {
            end_all_runs();
            if (!are_all_proven()) find_witnesses(), verdict = judge(split, work, warp);
        }
        // Until now there were no registers for the roots.
        results.begin(split, work, warp);
        results.store(total, verdict, store, split, work, warp);
    }

  private:
    static constexpr int WITNESSES = 2;         // Their plane.
    static constexpr float NO_MARGINS = -1.0f;  // For `enough`, if no row has a tiny element.

    static constexpr float LOWER = 1.0f / LO_SCALE<WideF16>;

    // The steps that make no whole cycle go one by one, and scale their small products in place.
    static DEVICE bool starts_run(int phase) { return phase != UNROLL && phase % RUN == 0; }

    DEVICE void issue_small(Operands parts, bool accumulate) {
        wgmma_fence();
        multiply(parts.a.hi, parts.b.lo, accumulate);
        multiply(parts.a.lo, parts.b.hi);
        wgmma_commit();
    }

    DEVICE bool are_all_proven() const { return __all_sync(~0u, (unproven[0] | unproven[1]) == 0); }

    // The witness that a sum needs: its blur is 2^-26 of that.
    static DEVICE float need(Blur row, Blur col) {
        return 0x1p-10f * (row.weight * col.largest + col.weight * row.largest);
    }

    // Of element i of fragment j, among those of its row.
    static DEVICE uint32_t bit(int j, int i) { return 1u << (2 * j + i % 2); }

    // They take the place of the last step's sums, which are witnesses too.
    DEVICE void find_witnesses() {
#pragma unroll
        for (int i = 0; i < N * 4; ++i) {
            const int j = i / 4, e = i % 4;
            const float before = unproven[e / 2] & bit(j, e) ? 0.0f : enough;
            acc[j][e] = fmaxf(before, fmaxf(fabsf(total[j][e]), fabsf(acc[j][e])));
        }
    }

    DEVICE Verdict judge(const SplitParams& split, const Piece& work, int warp) const {
        PatchSides<Blur> blurs;
        blurs.load(&SplitOperand::blurs, {}, split, work, warp);
        float least = 0.0f;
        blurs.for_each([&](int j, int i, Blur row, Blur col) {
            least = fminf(least, acc[j][i] - need(row, col));
        });
        return least == 0.0f ? Sound : Blurred;
    }

    DEVICE void set_thresholds(const SplitParams& split, const Piece& work, int warp) {
        PatchSides<Blur> blurs;
        blurs.load(&SplitOperand::blurs, {}, split, work, warp);
        const Blur col = blurs.fold_cols([](Blur x, Blur y) {
            return Blur{fmaxf(x.weight, y.weight), fmaxf(x.largest, y.largest)};
        });
        enough = fmaxf(need(blurs.own_row(0), col), need(blurs.own_row(1), col));
        if (enough > 0.0f) unproven[0] = unproven[1] = ~0u;
    }

    float enough;          // For any of this lane's sums.
    uint32_t unproven[2];  // For each of its two rows, the sums that have not had that.
};
