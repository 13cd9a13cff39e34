// TF32 parts that a kernel cuts for itself, with no pass before it, no guard and no workspace.
// docs/split.md gives the argument behind the numbers.
#pragma once

#include "library/cp_async_main_loop.cuh"
#include "library/fragment_epilogue.cuh"
#include "library/part_sums.cuh"
#include "library/tf32_fragments.cuh"

// Both operands are multiplied by this. It brings the least subnormal float into TF32's normal
// range, so nothing underflows. An overflow leaves a sum that is not finite, which is easy to find.
constexpr float RAISE = 0x1p24f;

// Hopper has an instruction for it, by which a tie goes to the even one.
DEVICE float round_to_tf32(float x) {
    if constexpr (HOPPER_BUILD) return convert_to_tf32(x);
    return nearest_tf32(x);
}

template <int COUNT>
struct RaisedParts {
    alignas(COUNT * sizeof(float)) float hi[COUNT], lo[COUNT];

    // The tensor cores cut lo down to 11 bits themselves.
    DEVICE void cut(int i, float x) {
        const float raised = __fmul_rn(x, RAISE);
        hi[i] = round_to_tf32(raised), lo[i] = raised - hi[i];
    }
};

// A fragment is 8 rows by 4 of k, which with this padding span the banks once in either order.
template <int BM, int BN, bool PADS_B_ACROSS = true>
struct FloatStage {
    static constexpr int BK = 32, PAD = 4, PAD_ACROSS = 8;

    NativeLayoutTile<float, BM, BK, PAD, PAD_ACROSS> a;
    NativeLayoutTile<float, BN, BK, PAD, PADS_B_ACROSS ? PAD_ACROSS : 0> b;
};

// 16 rows by 8 of k, in the order of a fragment of A. To ldmatrix an f32 is a pair.
template <Order ORDER, typename Tile>
DEVICE void load_floats(float (&x)[4], const Tile& tile, int row, int k, unsigned lane) {
    if constexpr (ORDER == RowMajor) {
        Pair words[4];
        const float& first = tile.template element<ORDER>(row + lane % 16, k + lane / 16 * 4);
        ldmatrix<false>(words, shared_address(&first));
#pragma unroll
        for (int i = 0; i < 4; ++i) x[i] = __uint_as_float(words[i]);
    } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            x[i] =
                tile.template element<ORDER>(row + lane / 4 + i % 2 * 8, k + lane % 4 + i / 2 * 4);
        }
    }
}

constexpr int REDONE_FRAGMENTS = 4;

// Unless they are finite, a warp computes these sums again in f64, where nothing overflows,
// straight from global memory. `k` is where they start, and `length` how many terms they have.
DEVICE void redo_unless_finite(Fragment (&acc)[REDONE_FRAGMENTS], const TileParams& p,
                               int batch_index, Coord place, int k, int length) {
    constexpr int COUNT = REDONE_FRAGMENTS * 4;
    // What follows from the lane is worked out here, and holds no registers during the main loop.
    const unsigned lane = opaque(lane_id());
    const auto row_of = [&](int i) { return place.row + int(lane / 4) + i / 2 % 2 * (MMA_M / 2); };
    const auto col_of = [&](int i) {
        return place.col + int(lane % 4 * 2) + i / 4 * MMA_N + i % 2;
    };
    // What lies outside C may come from anything that shared memory held.
    bool is_finite = true;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        is_finite &= row_of(i) >= p.m || col_of(i) >= p.n || fabsf(acc[i / 4][i % 4]) < INFINITY;
    }
    if (__all_sync(~0u, is_finite)) return;

    const float *a = p.a.matrix<float>(batch_index), *b = p.b.matrix<float>(batch_index);
    const auto at = [](const float* data, const TileInput& input, int row, int k) {
        const bool is_along_k = input.order == RowMajor;
        return data[row * (is_along_k ? input.ld : 1) + k * (is_along_k ? 1 : input.ld)];
    };
    double sums[COUNT] = {};
#pragma unroll 2
    for (const int end = k + length; k < end; ++k) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            sums[i] = fma(double{at(a, p.a, min(row_of(i), p.m - 1), k)},
                          double{at(b, p.b, min(col_of(i), p.n - 1), k)}, sums[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) acc[i / 4][i % 4] = float(sums[i]);
}

// Turns a warp's sums of raised parts into its rows of A * B, which belong at `place`.
template <int BK, int N>
DEVICE void lower(Fragment (&sums)[N], const TileParams& p, const WorkTile& work, Coord place) {
#pragma unroll
    for (int i = 0; i < N * 4; ++i) sums[i / 4][i % 4] *= 1.0f / (RAISE * RAISE);
    if (__all_sync(~0u, are_finite(sums))) return;
    const int k = work.begin * BK, length = min(int64_t{work.steps} * BK, int64_t{p.k} - k);
    // One copy of the code serves all the fragments, which take turns in the first places.
#pragma unroll 1
    for (int j = 0; j < N; j += REDONE_FRAGMENTS) {
        redo_unless_finite(reinterpret_cast<Fragment(&)[REDONE_FRAGMENTS]>(sums), p,
                           work.batch_index, {place.row, place.col + j * MMA_N}, k, length);
        rotate<N * 4, REDONE_FRAGMENTS * 4>(reinterpret_cast<float*>(sums));
    }
}
