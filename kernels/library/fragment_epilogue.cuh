// The epilogue on a warp's row of fragments, while they are in its registers. T is the type of A
// and B, or float if the output is always f32. The whole warp calls together.
#pragma once

#include "library/fragment_c.cuh"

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
        if (p.epilogue.is_identity || !p.epilogue.bias.exists()) return;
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
            const int j = i / 2;
            const float term = of_column(share[j * MMA_N / WARP_SIZE], i);
            acc[j][i % 2] = scale_add(alpha, acc[j][i % 2], term);
            acc[j][i % 2 + 2] = scale_add(alpha, acc[j][i % 2 + 2], term);
        }
    }

    // Of a bias of columns that has the type T: this lane's two in each fragment, as bits. Two of
    // 16 bits share a word, and so a shuffle.
    class Terms {
      public:
        DEVICE void take(const FragmentBias& bias) {
#pragma unroll
            for (int i = 0; i < 2 * N / PER_WORD; ++i) {
                const int first = i / OF_SHARE * PER_WORD;
                uint32_t word = bias.bits[first];
                if constexpr (PER_WORD == 2) word |= bias.bits[first + 1] << 16;
                words[i] = of_column(word, i);
            }
        }

        DEVICE void add_to(Fragment (&acc)[N]) const {
#pragma unroll
            for (int i = 0; i < 2 * N; ++i) {
                const uint32_t word = words[i / (OF_SHARE * PER_WORD) * OF_SHARE + i % OF_SHARE];
                float term = __uint_as_float(word);
                if constexpr (PER_WORD == 2)
                    term = to_float(T{uint16_t(word >> i / OF_SHARE % 2 * 16)});
                acc[i / 2][i % 2] += term, acc[i / 2][i % 2 + 2] += term;
            }
        }

      private:
        static constexpr int PER_WORD = sizeof(uint32_t) / sizeof(T);
        static constexpr int OF_SHARE = WARP_SIZE / 4;  // A lane's terms in 32 columns.

        uint32_t words[2 * N / PER_WORD] = {};
    };

  private:
    static constexpr int EACH = (N * MMA_N - 1) / WARP_SIZE + 1;

    template <typename Value>
    static DEVICE Value of_column(Value share, int i) {
        return __shfl_sync(~0u, share, i / 2 * MMA_N % WARP_SIZE + lane_id() % 4 * 2 + i % 2);
    }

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
            rest.alpha = 1.0f;
        }
    }
    if (epilogue.bias.exists()) {
        bias.add(p, rest.alpha, acc);
        rest.alpha = 1.0f;
    }
    if (__builtin_expect(!epilogue.has_scalars, true)) return;
    if (rest.reads_c()) {
        with_c<T, N>(p, place, layer, [&](auto c) { c.add_to(acc, rest); });
    } else if (!rest.is_identity()) {
#pragma unroll
        for (int i = 0; i < 4 * N; ++i) acc[i / 4][i % 4] = rest.apply<false>(acc[i / 4][i % 4]);
    }
}

// Taking turns doubles the time of the tanh form, which beside a product of 16-bit numbers is worth
// code for each value.
template <typename T, int N>
DEVICE void activate_fragments(ActivationCode code, Fragment (&acc)[N]) {
    float* values = reinterpret_cast<float*>(acc);
    if (IS_HALF<T> && code == ActivationCode::GeluTanh) return apply_gelu<4 * N>(code, values);
    activate<4 * N, (N % 4 == 0 && N > 4 ? 16 : 4)>(code, values);
}

// Turns them into D's values, which are still to be rounded.
template <typename T, int N>
DEVICE void apply_epilogue(const TileParams& p, Fragment (&acc)[N], Coord place, int layer,
                           const FragmentBias<T, N>& bias) {
    // First, so that the usual case takes one jump: each misses the instruction cache.
    if (p.epilogue.is_identity) return;
    add_terms(p, acc, place, layer, bias);
    activate_fragments<T>(p.epilogue.activation, acc);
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
