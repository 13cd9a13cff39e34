// The 16-bit types, and how a tensor core adds.
//
// It does not add as IEEE 754 does. It takes 16 exact products and the old sum, lines them up under
// the largest exponent, cuts each off 25 bits below that, adds them, and cuts the result to f32.
// Such models come from probing the cards, as north-numerical-computing's "Numerical Behavior of
// the NVIDIA Tensor Cores" does. A test holds this one to an H100's bits.

#include "emulator/arithmetic.h"

#include <float.h>

namespace emulator {
namespace {

constexpr double F16_LEAST_NORMAL = 0x1p-14, F16_LARGEST = 65504.0;
constexpr uint16_t SIGN = 0x8000, F16_INFINITY = 0x7c00, CANONICAL_NAN = 0x7fff;
constexpr int F16_FRACTION_BITS = 10;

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

// Zero has none. An infinity or a NaN has any, since it swamps the sum however that is lined up.
double unit_of(double value, double least_normal) {
    const double unit = std::min(std::max(cut(fabs(value), 0), least_normal), double{FLT_MAX});
    return value == 0.0 ? 0.0 : unit;
}

}  // namespace

void Slab::set(int k, int across, uint16_t bits, bool is_bf16) {
    const double value = is_bf16 ? to_float(BF16{bits}) : to_float(F16{bits});
    values[k][across] = value;
    units[k][across] = unit_of(value, is_bf16 ? FLT_MIN : F16_LEAST_NORMAL);
}

// The loops over j stay loops, so that the compiler makes vectors of them.
void add_product(float* sums, size_t pitch, const Slab& a, const Slab& b) {
    constexpr double KEPT_BITS = 0x1p25;
    for (int i = 0; i < MMA_N; ++i, sums += pitch) {
        double scales[MMA_N], totals[MMA_N];
        for (int j = 0; j < MMA_N; ++j) scales[j] = std::max(unit_of(sums[j], FLT_MIN), 0x1p-300);
        for (int k = 0; k < MMA_K; ++k) {
#pragma GCC unroll 1
            for (int j = 0; j < MMA_N; ++j) {
                scales[j] = std::max(scales[j], a.units[k][i] * b.units[k][j]);
            }
        }
        for (int j = 0; j < MMA_N; ++j) {
            scales[j] = KEPT_BITS / scales[j];
            totals[j] = trunc(sums[j] * scales[j]);
        }
        for (int k = 0; k < MMA_K; ++k) {
#pragma GCC unroll 1
            for (int j = 0; j < MMA_N; ++j) {
                totals[j] += trunc(a.values[k][i] * b.values[k][j] * scales[j]);
            }
        }
        for (int j = 0; j < MMA_N; ++j) {
            sums[j] = cut(totals[j] / scales[j] + 0.0, FLT_MANT_DIG - 1);
        }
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
