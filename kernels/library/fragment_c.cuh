// The part of C that a warp's row of fragments adds, where beta is not 0.
#pragma once

#include "library/tile_params.cuh"

// The loads for all N fragments would not fit into the registers, so those take turns as in
// activate(). The whole warp calls together.
template <typename Element, int N>
class FragmentC {
  public:
    DEVICE FragmentC(const TileParams& p, Coord place, int layer)
        : first(p.epilogue.c.matrices.at<const Element>(layer) + place.row * p.epilogue.c.down +
                place.col),
          ld(p.epilogue.c.down),
          rows(p.m - place.row),
          cols(p.n - place.col) {}

    // Into the L2 cache, so that no turn waits for the memory.
    DEVICE void prefetch() const {
        constexpr int PER_LINE = 128 / sizeof(Element);
        const unsigned lane = opaque(lane_id());
#pragma unroll
        for (int i = 0; i < WIDTH; i += 2 * PER_LINE) {
            const int row = lane % MMA_M, col = i + lane / MMA_M * PER_LINE;
            if (row < rows && col < min(cols, WIDTH)) prefetch_line(first + row * ld + col);
        }
    }

    // acc = alpha * acc + beta * C.
    DEVICE void add_to(Fragment (&acc)[N], EpilogueOp<float> op) const {
        __builtin_assume(op.reads_c());
        if constexpr (N > ONE_TURN) {
            prefetch();
            const bool aligned = reinterpret_cast<uintptr_t>(first) % sizeof(Two) == 0;
            if (aligned && ld % 2 == 0 && cols % 2 == 0) return add_pairs(acc, op);
        }
        constexpr int AT_ONCE = N <= ONE_TURN ? N : 4;
        take_turns<AT_ONCE>(acc, [&](Fragment(&front)[AT_ONCE], int done) {
            Element* data = const_cast<Element*>(first) + done;
            HalfOutput<Element>{op, data, ld, rows, cols - done, !IS_HALF<Element>}.scale(front,
                                                                                          {0, 0});
        });
    }

  private:
    static constexpr int WIDTH = N * MMA_N, ONE_TURN = 8;

    using Two = std::conditional_t<IS_HALF<Element>, Pair, float2>;

    static DEVICE float2 widened(Two two) {
        if constexpr (IS_HALF<Element>) {
            return {to_float(Element{uint16_t(two)}), to_float(Element{uint16_t(two >> 16)})};
        } else {
            return two;
        }
    }

    // Calls add(fragments, the columns before them).
    template <int AT_ONCE, typename Add>
    static DEVICE void take_turns(Fragment (&acc)[N], Add add) {
        static_assert(N % AT_ONCE == 0, "every turn takes as many fragments");
#pragma unroll 1
        for (int done = 0; done < WIDTH; done += AT_ONCE * MMA_N) {
            add(reinterpret_cast<Fragment(&)[AT_ONCE]>(acc), done);
            rotate<4 * N, 4 * AT_ONCE>(reinterpret_cast<float*>(acc));
        }
    }

    // With half as many loads, which the L1 cache takes a row at a time.
    DEVICE void add_pairs(Fragment (&acc)[N], EpilogueOp<float> op) const {
        constexpr int AT_ONCE = IS_HALF<Element> && N % 8 == 0 && N < 32 ? 8 : 4;
        take_turns<AT_ONCE>(acc, [&](Fragment(&front)[AT_ONCE], int done) {
            const int row = lane_id() / 4, col = done + lane_id() % 4 * 2;
            Two old[2 * AT_ONCE] = {};
#pragma unroll
            for (int i = 0; i < 2 * AT_ONCE; ++i) {
                const int down = i % 2 * MMA_M / 2, across = i / 2 * MMA_N;
                const Element* line = first + (row + down) * ld + col;
                if (down < rows - row && across < cols - col)
                    old[i] = *reinterpret_cast<const Two*>(line + across);
            }
#pragma unroll
            for (int i = 0; i < 2 * AT_ONCE; ++i) {
                float* pair = &front[i / 2][i % 2 * 2];
                const float2 two = widened(old[i]);
                pair[0] = op.apply<true>(pair[0], two.x), pair[1] = op.apply<true>(pair[1], two.y);
            }
        });
    }

    const Element* first;
    int64_t ld;
    int rows, cols;
};

// Calls use(c) with the FragmentC of the type that C has, in a product of T.
template <typename T, int N, typename Use>
DEVICE void with_c(const TileParams& p, Coord place, int layer, Use use) {
    p.stores_floats<T>() ? use(FragmentC<float, N>(p, place, layer))
                         : use(FragmentC<T, N>(p, place, layer));
}

// Before a tile's first step. Every SM would else ask the memory for its tile of C at once, with
// the tensor cores waiting. A long k would push that out of the cache again.
template <typename T, int N>
DEVICE void prefetch_c(const TileParams& p, Coord place, int layer) {
    constexpr int LONGEST_K = 2048;
    const EpilogueParams& epilogue = p.epilogue;
    if (__builtin_expect(!epilogue.has_scalars, true)) return;
    if (epilogue.beta[0] == 0 || epilogue.device_beta != nullptr || p.k > LONGEST_K) return;
    with_c<T, N>(p, place, layer, [](auto c) { c.prefetch(); });
}
