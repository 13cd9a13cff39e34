// The product of wide FP16 parts, for data whose rows span too much for those of rung 17. Their lo
// is stored 2^11 larger, so each step scales the small products down before the big one joins them.
// The wait in between, and the multiplications, cost an eighth of the speed.
//
// Even these parts blur a tiny element. That is harmless in a sum whose terms are large enough
// together, and any of its partial sums is a witness to how large they are at least. A result's
// margin is its best witness, less what its tiny factors need. docs/split.md has the argument.

#include "common/hopper.cuh"
#include "library/split_multiply.cuh"

namespace {

constexpr int BM = 128, BN = 128;
constexpr int STAGES = 6;
constexpr int CLUSTER = 2;
constexpr int RUN = 4;

// The witness that a sum needs: its blur is 2^-26 of that.
DEVICE float need(Blur row, Blur col) {
    return 0x1p-10f * (row.weight * col.largest + col.weight * row.largest);
}

struct Multiply : SplitAccumulators<F16, BM, BN, RUN> {
    DEVICE void begin(const Stage* ring, int warp, const Piece& work, const SplitParams& split) {
        has_margins = (split.guard->a.blurred | split.guard->b.blurred) != 0;
        unproven[0] = unproven[1] = 0, enough = 0.0f;
        if (has_margins) set_thresholds(split, work, warp);
        looks = __any_sync(~0u, enough > 0.0f);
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
        if (phase < UNROLL - 1 || !looks) return;
#pragma unroll
        for (int i = 0; i < N * 4; ++i) {
            const int half = i % 4 / 2;
            if (fabsf(total[i / 4][i % 4]) >= enough) unproven[half] &= ~bit(i / 4, i % 4);
        }
        looks = __any_sync(~0u, (unproven[0] | unproven[1]) != 0);
    }

    template <typename Store>
    DEVICE void finish(const Piece& work, int warp, Store store, const SplitParams& split) {
        Verdict verdict = Sound;
        if (has_margins) {
            // The margins take the place of the last step's sums, which are witnesses too.
            PatchSides<Blur> blurs;
            blurs.load(&SplitOperand::blurs, {}, split, work, warp);
            blurs.for_each([&](int j, int i, Blur row, Blur col) {
                const float before = unproven[i / 2] & bit(j, i) ? 0.0f : enough;
                const float now = fmaxf(fabsf(total[j][i] + run[j][i]), fabsf(acc[j][i]));
                acc[j][i] = fmaxf(before, now) - need(row, col);
            });
        }
        // Until now there were no registers for the roots.
        results.begin(split, work, warp);
        if (has_margins) {
            results.unscale(acc);
            if (work.is_cut()) Sums(split.stream_k, work, warp).leave(acc, MARGINS);
            verdict = verdict_on(acc);
        }
        if (!add_up(work, warp, split)) return;
        if (has_margins && work.is_cut()) {
            // The totals wait in the workspace, since adding up takes nearly all the registers.
            const Sums sums(split.stream_k, work, warp);
            sums.leave(total, 0);
            sums.add_up(total, MARGINS, /*planes=*/1);
            verdict = verdict_on(total);
            sums.fetch(total, work.index, 0);
        }
        if (results.keeps(are_finite(total) ? verdict : NotFinite, split, work, warp)) store(total);
    }

  private:
    static constexpr int MARGINS = 2;  // Their plane.

    // Of element i of fragment j, among those of its row.
    static DEVICE uint32_t bit(int j, int i) { return 1u << (2 * j + i % 2); }

    static DEVICE Verdict verdict_on(const Fragment (&margins)[N]) {
        float least = 0.0f;
#pragma unroll
        for (int i = 0; i < N * 4; ++i) least = fminf(least, margins[i / 4][i % 4]);
        return least == 0.0f && are_finite(margins) ? Sound : Blurred;
    }

    DEVICE void set_thresholds(const SplitParams& split, const Piece& work, int warp) {
        PatchSides<Blur> blurs;
        blurs.load(&SplitOperand::blurs, {}, split, work, warp);
        blurs.for_each(
            [&](int, int, Blur row, Blur col) { enough = fmaxf(enough, need(row, col)); });
        unproven[0] = unproven[1] = ~0u;
    }

    Operands parts;
    bool has_margins, looks;
    float enough;          // The most that any of this lane's sums needs.
    uint32_t unproven[2];  // For each of its two rows, the sums that have not had that.
};

using Scheduler = StreamKScheduler<BM, BN, PER_LINE<F16>, CLUSTER>;
using Kernel = WgmmaMainLoop<Scheduler, Multiply, SplitEpilogue<BM, BN>, STAGES>;

DEVICE void sgemm(const TileParams& p, const TensorMaps& maps, const SplitParams& split) {
    Kernel::run(p, maps, split);
}

}  // namespace

DECLARE_TILE_GEOMETRY(split_wide, Kernel, /*box_m=*/0, /*box_n=*/0)
SPLIT_PARTS_ENTRY(split_wide, WideF16)
