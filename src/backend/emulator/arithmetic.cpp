// The tensor cores' types, and how a tensor core adds.
//
// It does not add as IEEE 754 does. It takes 16 exact products (8 in TF32) and the old sum, lines
// them up under the largest exponent, or -133 if that is more, cuts each off 25 bits below that,
// adds them, and cuts the result to f32. Such models come from probing the cards, as
// north-numerical-computing's "Numerical Behavior of the NVIDIA Tensor Cores" does. A test holds
// this one to an H100's bits.

#include "emulator/arithmetic.h"

#include <float.h>

#include <utility>

namespace emulator {
namespace {

constexpr double F16_LEAST_NORMAL = 0x1p-14, F16_LARGEST = 65504.0;
constexpr uint16_t SIGN = 0x8000, F16_INFINITY = 0x7c00, CANONICAL_NAN = 0x7fff;
constexpr int F16_FRACTION_BITS = 10;

constexpr uint32_t TF32_ULP = 1 << 13, F32_INFINITY = 0x7f800000;

// An FP16 has the bits of an f32 that is this much smaller, apart from their place.
constexpr float REBIAS = 0x1p112f;
constexpr int F16_SHIFT = FLT_MANT_DIG - 1 - F16_FRACTION_BITS;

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

float f16_to_float(uint32_t bits) {
    const uint32_t size = bits & (SIGN - 1);
    const float finite = same_bits<float>(size << F16_SHIFT) * REBIAS;
    const float magnitude = size < F16_INFINITY ? finite : size == F16_INFINITY ? INFINITY : NAN;
    return bits & SIGN ? -magnitude : magnitude;
}

}  // namespace

void Slab::classify() {
    const uint32_t size_bits = format == Format::TF32 ? INT32_MAX & -TF32_ULP : SIGN - 1;
    const uint32_t infinity = format == Format::F16    ? F16_INFINITY
                              : format == Format::BF16 ? F32_INFINITY >> 16
                                                       : F32_INFINITY;
    const uint32_t* all = bits[0];
    uint32_t largest = 0;
    for (int i = 0; i < depth * MMA_N; ++i) largest = std::max(largest, all[i] & size_bits);
    is_zero = largest == 0;
    is_finite = largest < infinity;
}

void Slab::decode() {
    if (std::exchange(is_decoded, true)) return;
    const auto decode_all = [&](int count, double least_normal, auto to_value) {
        const uint32_t* __restrict from = bits[0];
        double* __restrict value = values[0], * __restrict unit = units[0];
        for (int i = 0; i < count * MMA_N; ++i) {
            value[i] = to_value(from[i]);
            unit[i] = unit_of(value[i], least_normal);
        }
    };
    switch (format) {
        case Format::F16:
            return decode_all(MMA_K, F16_LEAST_NORMAL, [](uint32_t x) { return f16_to_float(x); });
        case Format::BF16:
            return decode_all(MMA_K, FLT_MIN, [](uint32_t x) { return same_bits<float>(x << 16); });
        case Format::TF32:
            return decode_all(MMA_K / 2, FLT_MIN,
                              [](uint32_t x) { return same_bits<float>(x & -TF32_ULP); });
    }
}

// The loops over j stay loops, so that the compiler makes vectors of them.
void add_product(float* accumulators, size_t pitch, Slab& a, Slab& b) {
    constexpr double KEPT_BITS = 0x1p25, LEAST_UNIT = 0x1p-133;
    // Most of a ragged tile is zeros, which change nothing but the sign of a zero.
    if ((a.is_zero && b.is_finite) || (b.is_zero && a.is_finite)) {
        for (int i = 0; i < MMA_N; ++i, accumulators += pitch) {
            for (int j = 0; j < MMA_N; ++j) accumulators[j] += 0.0f;
        }
        return;
    }
    a.decode(), b.decode();
    for (int i = 0; i < MMA_N; ++i, accumulators += pitch) {
        double scales[MMA_N], totals[MMA_N];
        for (int j = 0; j < MMA_N; ++j)
            scales[j] = std::max(unit_of(accumulators[j], FLT_MIN), LEAST_UNIT);
        for (int k = 0; k < a.depth; ++k) {
#pragma GCC unroll 1
            for (int j = 0; j < MMA_N; ++j) {
                scales[j] = std::max(scales[j], a.units[k][i] * b.units[k][j]);
            }
        }
        for (int j = 0; j < MMA_N; ++j) {
            scales[j] = KEPT_BITS / scales[j];
            totals[j] = trunc(accumulators[j] * scales[j]);
        }
        for (int k = 0; k < a.depth; ++k) {
#pragma GCC unroll 1
            for (int j = 0; j < MMA_N; ++j) {
                totals[j] += trunc(a.values[k][i] * b.values[k][j] * scales[j]);
            }
        }
        for (int j = 0; j < MMA_N; ++j) {
            accumulators[j] = cut_to_float(totals[j] / scales[j]) + 0.0f;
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
    return f16_to_float(value.bits);
}
