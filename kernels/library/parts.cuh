// The arithmetic of splitting: how a row is scaled, how its parts are cut, and what the guard must
// know of them.
#pragma once

#include "library/part_sums.cuh"
#include "library/split.cuh"

constexpr int FRACTION_BITS = 23, BIAS = 127;
constexpr int LEAST_EXPONENT = 1 - BIAS - FRACTION_BITS;
constexpr uint32_t SIGN_BIT = 1u << 31, INFINITY_BITS = 0xff << FRACTION_BITS;

DEVICE float power_of_two(int exponent) {
    return __uint_as_float((exponent + BIAS) << FRACTION_BITS);
}

// Of the magnitudes in a row. They are compared as bits, which puts NaN above infinity.
struct alignas(8) Range {
    uint32_t largest = 0;
    uint32_t under_smallest = ~0u;  // One less than the smallest, so that zero does not count.

    static DEVICE Range of(float x) {
        const uint32_t bits = __float_as_uint(x) & ~SIGN_BIT;
        return {bits, bits - 1};
    }

    DEVICE void add(Range more) {
        largest = max(largest, more.largest);
        under_smallest = min(under_smallest, more.under_smallest);
    }

    DEVICE bool is_finite() const { return largest < INFINITY_BITS; }

    // Whether the parts have any say in the row's results.
    DEVICE bool matters() const { return largest != 0 && is_finite(); }

    // The exponent of the largest, even if that is rounded up.
    DEVICE int top() const { return int((largest + PART_ULP) >> FRACTION_BITS) - BIAS; }

    // The exponent of the smallest, or less.
    DEVICE int bottom() const {
        const int biased = (under_smallest + 1) >> FRACTION_BITS;
        return biased == 0 ? LEAST_EXPONENT : biased - BIAS;
    }
};

// Of the scaled elements of a row, for FP16 parts of either kind. Those hold all but the last bit
// of an element unless it is tiny. What they blur of a tiny one, large elements must outweigh.
template <typename Part>
struct alignas(8) MagnitudeCounts {
    static constexpr float TINY = 0x1p-2f / LO_SCALE<Part>;
    static constexpr float LARGE = PATH_OF<Part> == WideParts ? 0x1p-6f : 0x1p6f;

    // Rung 17's parts of a tiny element are off by up to 2^-25, which puts a term off by 2^-9. This
    // many terms of large elements make that 2^-26 of |A|·|B|.
    static constexpr int LARGE_PER_TINY = 32;

    uint32_t tiny = 0, large = 0;

    static DEVICE MagnitudeCounts of(float x, float scaled) {
        return {x != 0.0f && fabsf(scaled) < TINY, fabsf(scaled) >= LARGE};
    }

    DEVICE void add(MagnitudeCounts more) { tiny += more.tiny, large += more.large; }

    // In the units of a Blur: each may lose one to its lo, one with lo * lo, and half a unit in all
    // else. It may also make its wgmma cut off two more.
    DEVICE float weight(int k) const {
        return 2.5f * tiny + 2.0f * min(int(tiny), ceil_div(k, MMA_K));
    }

    // The whole warp calls together, and `matters` says which lanes have a row that does.
    DEVICE void report(OperandStats& found, int k, bool matters) const {
        if constexpr (PATH_OF<Part> == WideParts) {
            count(found.blurred, matters && tiny > 0);
            count(found.holes, matters ? k - large : 0);
        } else if (matters) {
            if (tiny > 0) atomic_max(&found.tiny, tiny);
            atomic_max(&found.density_deficit, k - large + LARGE_PER_TINY * tiny);
        }
    }

  private:
    static DEVICE void count(uint32_t& word, uint32_t more) {
        if (!__any_sync(~0u, more > 0)) return;
#pragma unroll
        for (int apart = 1; apart < WARP_SIZE; apart *= 2)
            more += __shfl_xor_sync(~0u, more, apart);
        if (lane_id() == 0 && atomic_load(&word) < MOST_COUNTED) atomic_add(&word, more);
    }
};

// `exponent` is that of a row's scale. It is even, so that the scale has a root. `cut` turns the
// elements that a word of a part holds into its two words.
template <typename Part>
struct Parts {
    static constexpr int TOP = 15;

    // As high as the row can go.
    static DEVICE int exponent(Range range) { return (TOP - range.top()) & ~1; }

    static DEVICE void cut(const float* x, uint32_t& hi, uint32_t& lo) {
        hi = to_pair<F16>(x[0], x[1]);
        lo = to_pair<F16>((x[0] - to_float(F16{uint16_t(hi)})) * LO_SCALE<Part>,
                          (x[1] - to_float(F16{uint16_t(hi >> 16)})) * LO_SCALE<Part>);
    }
};

template <>
struct Parts<TF32> {
    static constexpr int LEAST_RAISE = 2;

    // As low as the row can stay, since its sums may overflow. Either it goes down until its
    // smallest element is about 1, or up until that is held and what underflows no longer counts.
    static DEVICE int exponent(Range range) {
        const int bottom = range.bottom();
        const int wanted = bottom >= 0 ? -bottom : max(LEAST_RAISE, -DEEPEST - bottom);
        return min(wanted + 1, BIAS - range.top()) & ~1;
    }

    static DEVICE void report(OperandStats& found, Range range) {
        const int depth = -(range.bottom() + exponent(range));
        if (depth > 0) atomic_max(&found.depth, depth);
        if (depth > 0 && exponent(range) < LEAST_RAISE) atomic_max(&found.unraised_depth, depth);
    }

    static DEVICE void cut(const float* x, uint32_t& hi, uint32_t& lo) {
        hi = __float_as_uint(nearest_tf32(x[0]));
        lo = __float_as_uint(nearest_tf32(x[0] - __uint_as_float(hi)));
    }
};
