// The multiply of wide FP16 parts, for data whose rows span too much for those of rung 17. Their lo
// is stored 2^11 larger, so each step scales the small products down before the big one joins them.
// The wait in between, and the multiplications, cost an eighth of the speed.
//
// Even these parts blur a tiny element. That is harmless in a sum whose terms are large enough
// together, and any of its partial sums is a witness to how large they are at least. A result's
// margin is its best witness, less what its tiny factors need. docs/split.md has the argument.
#pragma once

#include "library/split_multiply.cuh"

struct WideMultiply : SplitAccumulators<F16, /*BM=*/128, PATCH_N, /*RUN=*/4> {
    DEVICE void begin(const Stage* ring, int warp, const Piece& work, const SplitParams& split) {
        unproven[0] = unproven[1] = 0, enough = NO_MARGINS;
        if ((split.guard->a.blurred | split.guard->b.blurred) != 0)
            set_thresholds(split, work, warp);
        start(ring, warp);
    }

    DEVICE void issue(const Stage& stage, int /*warp*/, bool /*is_first*/, AlongK) {
        parts = parts_of(stage);
        wgmma_fence();
        multiply(parts.a.hi, parts.b.lo, /*accumulate=*/false);
        multiply(parts.a.lo, parts.b.hi);
        wgmma_commit();
    }

    // The other warpgroup's small products fill the gap.
    DEVICE void during_step(int phase) {
        SplitAccumulators::during_step(phase);
        wgmma_wait<0>(acc);
#pragma unroll
        for (int i = 0; i < N * 4; ++i) acc[i / 4][i % 4] *= 1.0f / LO_SCALE<WideF16>;
        wgmma_fence();
        multiply(parts.a.hi, parts.b.hi);
        wgmma_commit();
    }

    // Looks for witnesses until every sum has had one, which most often takes a cycle or two.
    DEVICE void after_step(int phase) {
        SplitAccumulators::after_step(phase);
        if (phase != UNROLL - 1 || __all_sync(~0u, (unproven[0] | unproven[1]) == 0)) return;
#pragma unroll
        for (int i = 0; i < N * 4; ++i) {
            const int half = i % 4 / 2;
            if (fabsf(total[i / 4][i % 4]) >= enough) unproven[half] &= ~bit(i / 4, i % 4);
        }
    }

    template <typename Store>
    DEVICE void finish(const Piece& work, int warp, Store store, const SplitParams& split) {
        const bool has_margins = __any_sync(~0u, enough != NO_MARGINS);
        Verdict verdict = Sound;
        if (work.is_cut()) {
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
            if (has_margins) find_witnesses(), verdict = judge(split, work, warp);
        }
        // Until now there were no registers for the roots.
        results.begin(split, work, warp);
        results.store(total, verdict, store, split, work, warp);
    }

  private:
    static constexpr int WITNESSES = 2;         // Their plane.
    static constexpr float NO_MARGINS = -1.0f;  // For `enough`, if no row has a tiny element.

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
        blurs.for_each(
            [&](int, int, Blur row, Blur col) { enough = fmaxf(enough, need(row, col)); });
        if (enough > 0.0f) unproven[0] = unproven[1] = ~0u;
    }

    Operands parts;
    float enough;          // The most that any of this lane's sums needs.
    uint32_t unproven[2];  // For each of its two rows, the sums that have not had that.
};
