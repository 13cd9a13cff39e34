// The tensor cores' types, and how a tensor core adds.
//
// It does not add as IEEE 754 does. It takes 16 exact products (8 in TF32) and the old sum, lines
// them up under the largest exponent, or -133 if that is more, cuts each off 25 bits below that,
// adds them, and cuts the result to f32. Such models come from probing the cards, as
// north-numerical-computing's "Numerical Behavior of the NVIDIA Tensor Cores" does. A test holds
// this one to an H100's bits.

#include "emulator/arithmetic.h"

#include <float.h>

namespace emulator {
namespace {

constexpr double F16_LEAST_NORMAL = 0x1p-14, F16_LARGEST = 65504.0;
constexpr uint16_t SIGN = 0x8000, F16_INFINITY = 0x7c00, CANONICAL_NAN = 0x7fff;
constexpr int F16_FRACTION_BITS = 10;

constexpr uint32_t TF32_ULP = 1 << 13;

// An FP16 has the bits of an f32 that is this much smaller, apart from their place.
constexpr float REBIAS = 0x1p112f;
constexpr int F16_SHIFT = FLT_MANT_DIG - 1 - F16_FRACTION_BITS;

template <typename To, typename From>
To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof(to));
    return to;
}

// Keeps the sign, the exponent and the first `bits` of the fraction.
double cut(double value, int bits) {
    return same_bits<double>(same_bits<uint64_t>(value) & ~uint64_t{0}
                                                              << (DBL_MANT_DIG - 1 - bits));
}

// Among the subnormal floats too.
float cut_to_float(double value) {
    constexpr double LEAST = FLT_TRUE_MIN;
    return fabs(value) < FLT_MIN ? trunc(value / LEAST) * LEAST : cut(value, FLT_MANT_DIG - 1);
}

// Zero has none. An infinity or a NaN has any, since it swamps the sum however that is lined up.
double unit_of(double value, double least_normal) {
    const double unit = std::min(std::max(cut(fabs(value), 0), least_normal), double{FLT_MAX});
    return value == 0.0 ? 0.0 : unit;
}

}  // namespace

void Slab::put(int k, int across, double value, double least_normal) {
    values[k][across] = value;
    units[k][across] = unit_of(value, least_normal);
    is_zero &= value == 0.0;
    is_finite &= isfinite(value);
}

void Slab::set(int k, int across, uint16_t bits, bool is_bf16) {
    is_bf16 ? put(k, across, to_float(BF16{bits}), FLT_MIN)
            : put(k, across, to_float(F16{bits}), F16_LEAST_NORMAL);
}

void Slab::set(int k, int across, TF32 element) {
    depth = MMA_K / 2;
    put(k, across, same_bits<float>(element.bits & -TF32_ULP), FLT_MIN);
}

// The loops over j stay loops, so that the compiler makes vectors of them.
void add_product(float* sums, size_t pitch, const Slab& a, const Slab& b) {
    constexpr double KEPT_BITS = 0x1p25, LEAST_UNIT = 0x1p-133;
    // Most of a ragged tile is zeros, which change nothing but the sign of a zero.
    const bool adds_zeros = (a.is_zero && b.is_finite) || (b.is_zero && a.is_finite);
    for (int i = 0; i < MMA_N; ++i, sums += pitch) {
        if (adds_zeros) {
            for (int j = 0; j < MMA_N; ++j) sums[j] += 0.0f;
            continue;
        }
        double scales[MMA_N], totals[MMA_N];
        for (int j = 0; j < MMA_N; ++j) scales[j] = std::max(unit_of(sums[j], FLT_MIN), LEAST_UNIT);
        for (int k = 0; k < a.depth; ++k) {
#pragma GCC unroll 1
            for (int j = 0; j < MMA_N; ++j) {
                scales[j] = std::max(scales[j], a.units[k][i] * b.units[k][j]);
            }
        }
        for (int j = 0; j < MMA_N; ++j) {
            scales[j] = KEPT_BITS / scales[j];
            totals[j] = trunc(sums[j] * scales[j]);
        }
        for (int k = 0; k < a.depth; ++k) {
#pragma GCC unroll 1
            for (int j = 0; j < MMA_N; ++j) {
                totals[j] += trunc(a.values[k][i] * b.values[k][j] * scales[j]);
            }
        }
        for (int j = 0; j < MMA_N; ++j) {
            sums[j] = cut_to_float(totals[j] / scales[j]) + 0.0f;
        }
    }
}

void round_to_tf32(uint8_t* floats, size_t bytes) {
    for (uint8_t* at = floats; at < floats + bytes; at += sizeof(float)) {
        uint32_t bits;
        memcpy(&bits, at, sizeof(bits));
        bits = isnan(same_bits<float>(bits)) ? INT32_MAX
                                             : bits + TF32_ULP / 2 - 1 + bits / TF32_ULP % 2;
        bits &= -TF32_ULP;
        memcpy(at, &bits, sizeof(bits));
    }
}

uint16_t round_to_half(bool is_bf16, float value) {
    if (isnan(value)) return CANONICAL_NAN;
    const auto bits = same_bits<uint32_t>(value);
    if (is_bf16) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;

    const uint16_t sign = bits >> 16 & SIGN;
    const double spacing =
        ldexp(std::max(cut(fabs(value), 0), F16_LEAST_NORMAL), -F16_FRACTION_BITS);
    const double rounded = rint(fabs(value) / spacing) * spacing;
    if (!(rounded <= F16_LARGEST)) return sign | F16_INFINITY;
    return sign | same_bits<uint32_t>(float(rounded) / REBIAS) >> F16_SHIFT;
}

}  // namespace emulator

using namespace emulator;

float to_float(BF16 value) {
    return same_bits<float>(uint32_t{value.bits} << 16);
}

float to_float(F16 value) {
    const uint32_t size = value.bits & ~SIGN;
    const float finite = same_bits<float>(size << F16_SHIFT) * REBIAS;
    const float magnitude = size < F16_INFINITY ? finite : size == F16_INFINITY ? INFINITY : NAN;
    return value.bits & SIGN ? -magnitude : magnitude;
}
