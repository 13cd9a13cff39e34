// What the kernels of this folder need of an element besides library/numbers.cuh.
#pragma once

#include "library/numbers.cuh"

constexpr int CACHE_LINE = 128;

// Of a matrix, and so only once. Zeros unless it `is_wanted`.
template <typename T>
DEVICE Chunk<T> load_chunk(const T* first, bool is_wanted) {
    const uint4 words = load_once(first, is_wanted);
    Chunk<T> chunk;
    memcpy(&chunk, &words, sizeof(chunk));
    return chunk;
}

// The elements from the start of its chunk to this one.
template <typename T>
DEVICE int skew_of(const T* element) {
    return reinterpret_cast<uintptr_t>(element) / sizeof(T) % Chunk<T>::SIZE;
}

// An element of the diagonal times x, plus c. A Hermitian one's imaginary part is not read.
template <typename Real>
DEVICE Real diagonal_add(bool, const Real& element, Real x, Real c) {
    return multiply_add(element, x, c);
}

template <typename Real>
DEVICE Complex<Real> diagonal_add(bool is_hermitian, const Complex<Real>& element, Complex<Real> x,
                                  Complex<Real> c) {
    return is_hermitian ? multiply_add(element.re, x, c) : multiply_add(element, x, c);
}

// Over the lanes whose numbers differ only in the bits from `least` up to below `end`, which are
// powers of two. Each of them gets the same bits. The whole warp calls together.
template <typename Real>
DEVICE Real sum_over_lanes(Real value, int least = 1, int end = WARP_SIZE) {
#pragma unroll
    for (int apart = 1; apart < WARP_SIZE; apart *= 2) {
        if (least <= apart && apart < end) value += __shfl_xor_sync(~0u, value, apart);
    }
    return value;
}

template <typename Real>
DEVICE Complex<Real> sum_over_lanes(Complex<Real> value, int least = 1, int end = WARP_SIZE) {
    return {sum_over_lanes(value.re, least, end), sum_over_lanes(value.im, least, end)};
}
