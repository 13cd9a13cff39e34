// The epilogue on a warp's row of fragments, while they are in its registers. T is the type of A
// and B, or float if the output is always f32. The whole warp calls together.
#pragma once

#include "library/tile_params.cuh"

// The bias of N fragments. Each lane fetches a share, and shuffles hand it round:
//
//     of columns    lane i has columns i, i + 32, ...
//     of rows       lane i has row i % 16
template <typename T, int N>
class FragmentBias {
  public:
    // Nothing waits for these loads until add(), so a main loop in between hides them.
    DEVICE void fetch(const TileParams& p, Coord place, int layer) {
        *this = {};  // Or else the last tile's would hold their registers throughout.
        if (!p.epilogue.bias.exists()) return;
        p.stores_floats<T>() ? fetch<uint32_t>(p, place, layer) : fetch<uint16_t>(p, place, layer);
    }

    // acc = alpha * acc + bias.
    DEVICE void add(const TileParams& p, float alpha, Fragment (&acc)[N]) const {
        float share[EACH];
#pragma unroll
        for (int i = 0; i < EACH; ++i) share[i] = value(p, i);
        if (__builtin_expect(p.epilogue.bias.across == 0, false)) {
            const float upper = __shfl_sync(~0u, share[0], lane_id() / 4);
            const float lower = __shfl_sync(~0u, share[0], lane_id() / 4 + MMA_M / 2);
#pragma unroll
            for (int i = 0; i < 4 * N; ++i) {
                acc[i / 4][i % 4] = scale_add(alpha, acc[i / 4][i % 4], i % 4 < 2 ? upper : lower);
            }
            return;
        }
#pragma unroll
        for (int i = 0; i < 2 * N; ++i) {
            const int j = i / 2, lane = j * MMA_N % WARP_SIZE + lane_id() % 4 * 2 + i % 2;
            const float term = __shfl_sync(~0u, share[j * MMA_N / WARP_SIZE], lane);
            acc[j][i % 2] = scale_add(alpha, acc[j][i % 2], term);
            acc[j][i % 2 + 2] = scale_add(alpha, acc[j][i % 2 + 2], term);
        }
    }

  private:
    static constexpr int EACH = (N * MMA_N - 1) / WARP_SIZE + 1;

    template <typename Bits>
    DEVICE void fetch(const TileParams& p, Coord place, int layer) {
        const EpilogueInput& bias = p.epilogue.bias;
        // A row below the output takes the last one's. A bias of rows needs only the first loads.
        const int row = place.row + min(lane_id() % MMA_M, p.m - 1 - place.row);
        const int cols = bias.across == 0 ? 1 : p.n - place.col - lane_id();
        const Bits* next = bias.at<Bits>(layer, {row, place.col + lane_id()});
#pragma unroll
        for (int i = 0; i < EACH; ++i, next += WARP_SIZE * bias.across) {
            if (i * WARP_SIZE < cols) bits[i] = *next;
        }
    }

    DEVICE float value(const TileParams& p, int i) const {
        if constexpr (IS_HALF<T>) {
            if (!p.c_is_f32) return to_float(T{uint16_t(bits[i])});
        }
        return __uint_as_float(bits[i]);
    }

    uint32_t bits[EACH] = {};
};

// acc = alpha * acc + beta * C. The loads of a whole row would not fit into the registers, so the
// fragments take turns as in activate(). Only the first turn waits for more than the L2 cache.
template <typename Element, int N>
DEVICE void add_c(const TileParams& p, EpilogueOp<float> op, Fragment (&acc)[N], Coord place,
                  int layer) {
    constexpr int AT_ONCE = N <= 8 ? N : N % 8 == 0 && N < 32 ? 8 : 4;
    static_assert(N % AT_ONCE == 0, "every turn takes as many fragments");
    __builtin_assume(op.reads_c());
    const EpilogueInput& c = p.epilogue.c;
    const Element* first = c.matrices.at<const Element>(layer) + place.row * c.down + place.col;
    const int rows = p.m - place.row, cols = p.n - place.col;
    if constexpr (N > AT_ONCE) {
        constexpr int PER_LINE = 128 / sizeof(Element);
#pragma unroll
        for (int i = 0; i < N * MMA_N; i += 2 * PER_LINE) {
            const int row = lane_id() % MMA_M, col = i + lane_id() / MMA_M * PER_LINE;
            if (row < rows && col < min(cols, N * MMA_N)) prefetch_line(first + row * c.down + col);
        }
    }
#pragma unroll 1
    for (int done = 0; done < N * MMA_N; done += AT_ONCE * MMA_N) {
        const HalfOutput<Element> rest = {op,          const_cast<Element*>(first) + done,
                                          c.down,      rows,
                                          cols - done, /*is_f32=*/!IS_HALF<Element>};
        rest.scale(reinterpret_cast<Fragment(&)[AT_ONCE]>(acc), {0, 0});
        rotate<4 * N, 4 * AT_ONCE>(reinterpret_cast<float*>(acc));
    }
}

// Turns the accumulators that belong at `place` into alpha * acc + bias + beta * C.
template <typename T, int N>
DEVICE void add_terms(const TileParams& p, Fragment (&acc)[N], Coord place, int layer,
                      const FragmentBias<T, N>& bias) {
    const EpilogueParams& epilogue = p.epilogue;
    // A layer's bias alone takes as few jumps as can be.
    EpilogueOp<float> rest = {1.0f, 0.0f};
    if (__builtin_expect(epilogue.has_scalars, false)) {
        rest = epilogue.op<float>();
        if (epilogue.drops_product(rest)) {
#pragma unroll
            for (int i = 0; i < 4 * N; ++i) acc[i / 4][i % 4] = epilogue.no_product(rest);
        }
    }
    if (epilogue.bias.exists()) {
        bias.add(p, rest.alpha, acc);
        rest.alpha = 1.0f;
    }
    if (__builtin_expect(!epilogue.has_scalars, true)) return;
    if (rest.reads_c()) {
        p.stores_floats<T>() ? add_c<float>(p, rest, acc, place, layer)
                             : add_c<T>(p, rest, acc, place, layer);
    } else if (!rest.is_identity()) {
#pragma unroll
        for (int i = 0; i < 4 * N; ++i) acc[i / 4][i % 4] = rest.apply<false>(acc[i / 4][i % 4]);
    }
}

// Turns them into D's values, which are still to be rounded.
template <typename T, int N>
DEVICE void apply_epilogue(const TileParams& p, Fragment (&acc)[N], Coord place, int layer,
                           const FragmentBias<T, N>& bias) {
    // First, so that the usual case takes one jump: each misses the instruction cache.
    if (p.epilogue.is_identity) return;
    add_terms(p, acc, place, layer, bias);
    constexpr int AT_ONCE = N % 4 == 0 && N > 4 ? 16 : 4;
    activate<4 * N, AT_ONCE>(p.epilogue.activation, reinterpret_cast<float*>(acc));
}

// Applies the epilogue, and stores straight from the registers.
template <typename T, int N>
DEVICE void store_fragments(const TileParams& p, Fragment (&acc)[N], Coord place, int layer,
                            const FragmentBias<T, N>& bias) {
    apply_epilogue(p, acc, place, layer, bias);
    p.output<T>(layer).store(acc, place);
}

// The same, for a kernel that has not fetched the bias ahead.
template <typename T, int N>
DEVICE void store_fragments(const TileParams& p, Fragment (&acc)[N], Coord place, int layer) {
    FragmentBias<T, N> bias;
    bias.fetch(p, place, layer);
    store_fragments(p, acc, place, layer, bias);
}
