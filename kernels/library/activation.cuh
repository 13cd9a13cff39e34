// The activations. Which one a launch applies is a value, so they add no entry point.
//
// GELU is x times a sigmoid of x. Its usual forms, with 1 + erf or 1 + tanh, cancel for a negative
// x, and these do not. As in PyTorch, NaN stays NaN, and GELU makes NaN of minus infinity too.
#pragma once

#include <type_traits>

#include "library/approximate.cuh"

enum class HOST_TYPE ActivationCode : uint32_t { None, Relu, Gelu, GeluTanh };

constexpr double LOG2_E = 1.4426950408889634, SQRT_HALF = 0.7071067811865476;

// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), and -2u is x * (TANH_LINEAR + TANH_CUBIC * x * x).
constexpr double TANH_LINEAR = -2 * 0.7978845608028654, TANH_CUBIC = 0.044715 * TANH_LINEAR;

// Not fmax, which drops a NaN.
template <typename Real>
DEVICE Real relu(Real x) {
    return x <= 0 ? Real{0} : x;
}

DEVICE double gelu_tanh(double x) {
    return x / (1.0 + exp(x * fma(x * x, TANH_CUBIC, TANH_LINEAR)));
}

DEVICE float gelu_tanh(float x) {
    const float power = x * fmaf(x * x, float(LOG2_E * TANH_CUBIC), float(LOG2_E * TANH_LINEAR));
    return x * approximate_reciprocal(1.0f + approximate_exp2(power));
}

DEVICE double gelu(double x) {
    return 0.5 * x * erfc(-SQRT_HALF * x);
}

// The coefficients go from the lowest power up.
template <typename... Higher>
DEVICE float polynomial(float x, float lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
        return lowest;
    } else {
        return fmaf(polynomial(x, higher...), x, lowest);
    }
}

// The normal distribution's tail beyond |x| is exp(-x * x / 2) times a smooth function of u. This
// is a minimax fit of that, whose relative error is less than what rounding x itself does to the
// tail.
DEVICE float gelu(float x) {
    const float u = approximate_reciprocal(fmaf(fabsf(x), 0.3125f, 1.0f));
    const float fit = polynomial(u, 0.124723554f, 0.123995826f, 0.115093604f, 0.0883690119f,
                                 0.0260753799f, 0.108747549f, -0.118327633f, 0.0313227437f);
    const float tail = approximate_exp2(x * x * float(-0.5 * LOG2_E)) * u * fit;
    // The compiler would share a plain product with gelu_tanh(), and keep both factors until then.
    return __fmul_rn(x, x > 0 ? 1.0f - tail : tail);
}

// Either GELU, of the first COUNT of a thread's values.
template <int COUNT, typename Real>
DEVICE void apply_gelu(ActivationCode code, Real* values) {
    if (code == ActivationCode::GeluTanh) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) values[i] = gelu_tanh(values[i]);
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) values[i] = gelu(values[i]);
    }
}

// Moves each of COUNT values BY places towards the front, and the first ones to the back.
template <int COUNT, int BY, typename Real>
DEVICE void rotate(Real* values) {
    Real first[BY];
#pragma unroll
    for (int i = 0; i < BY; ++i) first[i] = values[i];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        values[i] = i < COUNT - BY ? values[i + BY] : first[i - (COUNT - BY)];
    }
}

// Of COUNT values in registers. A GELU for each would be more code than the rest of a kernel, and
// registers can be indexed by constants only. So the values take turns at the front, AT_ONCE each.
// With the 128 values of the widest tile, the whole warp calls together.
template <int COUNT, int AT_ONCE = 1, typename Real>
DEVICE void activate(ActivationCode code, Real* values) {
    static_assert(COUNT % AT_ONCE == 0, "every turn takes as many values");
    if (code == ActivationCode::None) return;
    if (code == ActivationCode::Relu) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) values[i] = relu(values[i]);
        return;
    }
#pragma unroll 1
    for (int turn = 0; turn < COUNT / AT_ONCE; ++turn) {
        apply_gelu<AT_ONCE>(code, values);
        // Or else the compiler mixes the moves in, which takes more registers than that tile has.
        if constexpr (COUNT >= 128) sync_warp();
        rotate<COUNT, AT_ONCE>(values);
    }
}
