// What becomes of a warp's sums of parts: their scales are undone, and they are kept or given up.
#pragma once

#include "library/split.cuh"

// A value for each row and each column of a warp's patch, spread over its lanes.
template <typename T>
class PatchSides {
  public:
    // `array` is one of SplitOperand's. What lies outside C gets `outside`.
    DEVICE void load(T* SplitOperand::* array, T outside, const SplitParams& p, const Piece& work,
                     int warp) {
        const auto entry = [&](const SplitOperand& operand, int index) {
            const int matrix = operand.matrices == 1 ? 0 : work.batch_index;
            const int64_t first = int64_t{matrix} * operand.pitch;
            return index < operand.rows ? (operand.*array)[first + index] : outside;
        };
        row = entry(p.a, work.corner.row + warp * MMA_M + lane_id() % MMA_M);
#pragma unroll
        for (int i = 0; i < PATCH_N / WARP_SIZE; ++i) {
            cols[i] = entry(p.b, work.corner.col + i * WARP_SIZE + lane_id());
        }
    }

    // Of this lane's upper or lower row.
    DEVICE T own_row(int half) const { return of_lane(row, lane_id() / 4 + half * MMA_M / 2); }

    // Of all the columns, for a `join` to which their order does not matter.
    template <typename Join>
    DEVICE T fold_cols(Join join) const {
        T all = cols[0];
#pragma unroll
        for (int i = 1; i < PATCH_N / WARP_SIZE; ++i) all = join(all, cols[i]);
#pragma unroll
        for (int apart = 1; apart < WARP_SIZE; apart *= 2)
            all = join(all, of_lane(all, lane_id() ^ apart));
        return all;
    }

    // Calls visit(j, i, of its row, of its column) for element i of each fragment j of this lane.
    template <typename Visit>
    DEVICE void for_each(Visit visit) const {
        const T upper = own_row(0), lower = own_row(1);
#pragma unroll
        for (int j = 0; j < PATCH_N / MMA_N; ++j) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const int lane = j * MMA_N % WARP_SIZE + lane_id() % 4 * 2 + i;
                const T col = of_lane(cols[j * MMA_N / WARP_SIZE], lane);
                visit(j, i, upper, col), visit(j, i + 2, lower, col);
            }
        }
    }

  private:
    static DEVICE float of_lane(float value, int lane) { return __shfl_sync(~0u, value, lane); }

    static DEVICE Blur of_lane(Blur value, int lane) {
        return {of_lane(value.weight, lane), of_lane(value.largest, lane)};
    }

    T row, cols[PATCH_N / WARP_SIZE];
};

class SplitResults {
  public:
    // The roots are fetched now, so that they are here when the sums are done.
    DEVICE void begin(const SplitParams& p, const Piece& work, int warp) {
        roots.load(&SplitOperand::roots, 1.0f, p, work, warp);
    }

    // Undoes the scales of the sums. Calls store(sums) unless they are then left to the plain path.
    template <typename Store>
    DEVICE void store(Fragment (&sums)[PATCH_N / MMA_N], Verdict verdict, Store store,
                      const SplitParams& p, const Piece& work, int warp) const {
        roots.for_each([&](int j, int i, float of_row, float of_col) {
            // Two scales together may be beyond a float's range, but their roots never are.
            const float both = of_row * of_col;
            sums[j][i] = sums[j][i] * both * both;
        });
        if (keeps(are_finite(sums) ? verdict : NotFinite, p, work, warp)) store(sums);
    }

  private:
    // Whether the results are sound in all the lanes. If not, it lists the patch for the plain
    // path.
    static DEVICE bool keeps(Verdict verdict, const SplitParams& p, const Piece& work, int warp) {
        if (__all_sync(~0u, verdict == Sound)) return true;
        verdict = __any_sync(~0u, verdict == NotFinite) ? NotFinite : Blurred;
        const int row = work.corner.row + warp * MMA_M;
        if (lane_id() == 0 && row < p.a.rows) {
            p.patches[atomic_add(&p.guard->listed, 1)] = {work.batch_index, p.top + row,
                                                          work.corner.col, verdict};
        }
        sync_warp();
        return false;
    }

    PatchSides<float> roots;
};
