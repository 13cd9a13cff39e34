// Arithmetic that every kernel at precision `split` shares.
#pragma once

#include "common/tensor.cuh"

// The last place of a part, in the bits of an f32.
constexpr uint32_t PART_ULP = 1 << 13;

// A tie goes away from zero. Of a NaN it may make anything, but x less that is NaN.
DEVICE float nearest_tf32(float x) {
    return __uint_as_float((__float_as_uint(x) + PART_ULP / 2) & -PART_ULP);
}

// Moves `rest` into `total`, and leaves behind what that rounds away (Kahan's summation).
DEVICE void add_compensated(float& total, float& rest) {
    const float sum = total + rest;
    rest -= sum - total;
    total = sum;
}

// A new total cannot take the register of the old one, which is still needed. Going through them
// forwards and then backwards brings each back to its register.
template <int N>
DEVICE void add_compensated(Fragment (&total)[N], Fragment (&rest)[N], bool is_backwards) {
#pragma unroll
    for (int i = 0; i < N * 4; ++i) {
        const int index = is_backwards ? N * 4 - 1 - i : i;
        add_compensated(total[index / 4][index % 4], rest[index / 4][index % 4]);
    }
}

template <int N>
DEVICE bool are_finite(const Fragment (&sums)[N]) {
    float zeros[4] = {};
#pragma unroll
    for (int i = 0; i < N * 4; ++i) zeros[i % 4] = fmaf(sums[i / 4][i % 4], 0.0f, zeros[i % 4]);
    return (zeros[0] + zeros[1]) + (zeros[2] + zeros[3]) == 0.0f;
}

// A wgmma's descriptor has its address in its lower word. To move it is quicker than to describe
// anew.
DEVICE uint64_t moved(uint64_t descriptor, uint32_t chunks) {
    return descriptor >> 32 << 32 | uint32_t(uint32_t(descriptor) + chunks);
}
