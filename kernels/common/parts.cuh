// The arithmetic of splitting: how a row is scaled, what the parts can hold, and how they are cut.
#pragma once

#include "common/split.cuh"

constexpr int FRACTION_BITS = 23, BIAS = 127;
constexpr uint32_t PART_ULP = 1 << 13;  // The last place of a part, in the bits of an f32.

DEVICE float power_of_two(int exponent) {
    return __uint_as_float((exponent + BIAS) << FRACTION_BITS);
}

// The scale brings a row's largest element to just under 2^TOP. From the floor up, hi + lo is then
// an element but for its last bit. `cut` turns those that a word of a part holds into its two
// words.
template <typename Part>
struct Parts;

template <>
struct Parts<F16> {
    static constexpr int TOP = 16;

    static DEVICE float floor(float) { return 0x1p-13f; }

    static DEVICE void cut(const float* x, uint32_t& hi, uint32_t& lo) {
        hi = to_pair<F16>(x[0], x[1]);
        lo = to_pair<F16>((x[0] - to_float(F16{uint16_t(hi)})) * LO_SCALE,
                          (x[1] - to_float(F16{uint16_t(hi >> 16)})) * LO_SCALE);
    }
};

template <>
struct Parts<TF32> {
    static constexpr int TOP = 51;  // Under it, 2^24 products cannot overflow.

    // Products can underflow, which is harmless only if their sum will be scaled down again. So a
    // row that was not scaled up must keep them from that.
    static DEVICE float floor(float scale) { return scale > 1.0f ? 0x1p-125f : 0x1p6f; }

    static DEVICE void cut(const float* x, uint32_t& hi, uint32_t& lo) {
        const auto nearest = [](float x) {
            return (__float_as_uint(x) + PART_ULP / 2) & -PART_ULP;
        };
        hi = nearest(x[0]);
        lo = nearest((x[0] - __uint_as_float(hi)) * LO_SCALE);
    }
};

// Even, so that the scale has a root. It allows for the largest element being rounded up.
template <typename Part>
DEVICE int scale_exponent(float largest) {
    const int own = int((__float_as_uint(largest) + PART_ULP) >> FRACTION_BITS) - BIAS;
    return min(Parts<Part>::TOP - 1 - own, BIAS) & ~1;
}

// Of an element times its row's scale. No infinity or NaN is held.
template <typename Part>
DEVICE bool is_held(float scaled, float scale) {
    return fabsf(scaled) >= Parts<Part>::floor(scale) && fabsf(scaled) < INFINITY;
}
