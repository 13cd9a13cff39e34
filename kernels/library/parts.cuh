// The arithmetic of splitting: how a row is scaled, how its parts are cut, and what the guard must
// know of them.
#pragma once

#include "library/split.cuh"

constexpr int FRACTION_BITS = 23, BIAS = 127;
constexpr int LEAST_EXPONENT = 1 - BIAS - FRACTION_BITS;
constexpr uint32_t SIGN_BIT = 1u << 31, INFINITY_BITS = 0xff << FRACTION_BITS;
constexpr uint32_t PART_ULP = 1 << 13;  // The last place of a part, in the bits of an f32.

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

// Of the scaled elements of a row, for FP16 parts. Those of a tiny element are blurred by up to
// 2^-25, which puts a term off by 2^-9. This many terms of large elements make that 2^-26 of
// |A|·|B|.
struct alignas(8) MagnitudeCounts {
    static constexpr float TINY = 0x1p-2f, LARGE = 0x1p6f;
    static constexpr int LARGE_PER_TINY = 32;

    uint32_t tiny = 0, large = 0;

    static DEVICE MagnitudeCounts of(float x, float scale) {
        return {x != 0.0f && fabsf(x * scale) < TINY, fabsf(x * scale) >= LARGE};
    }

    DEVICE void add(MagnitudeCounts more) { tiny += more.tiny, large += more.large; }

    DEVICE void report(OperandStats& found, int k) const {
        if (tiny > 0) atomic_max(&found.tiny, tiny);
        atomic_max(&found.density_deficit, k - large + LARGE_PER_TINY * tiny);
    }
};

// `exponent` is that of a row's scale. It is even, so that the scale has a root. `cut` turns the
// elements that a word of a part holds into its two words.
template <typename Part>
struct Parts;

template <>
struct Parts<F16> {
    static constexpr int TOP = 15;

    // As high as the row can go.
    static DEVICE int exponent(Range range) { return min(TOP - range.top(), BIAS) & ~1; }

    static DEVICE void cut(const float* x, uint32_t& hi, uint32_t& lo) {
        hi = to_pair<F16>(x[0], x[1]);
        lo = to_pair<F16>(x[0] - to_float(F16{uint16_t(hi)}),
                          x[1] - to_float(F16{uint16_t(hi >> 16)}));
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
        const auto nearest = [](float x) {
            return (__float_as_uint(x) + PART_ULP / 2) & -PART_ULP;
        };
        hi = nearest(x[0]);
        lo = nearest(x[0] - __uint_as_float(hi));
    }
};
