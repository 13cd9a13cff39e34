// Wrappers for products of TF32 that take A from registers, which no rung does. common/tensor.cuh
// has the others, and explains fragments.
#pragma once

#include "common/tensor.cuh"

constexpr int TF32_MMA_K = 8;

// sums += A * B, for 8 of k. Lane 4i + j holds elements j and j + 4: of rows i and i + 8 of A, in
// the order (i, j), (i + 8, j), (i, j + 4), (i + 8, j + 4), and of column i of B. The tensor cores
// cut off the last 13 bits of each.
WRAPPER void mma_tf32(Fragment& sums, const float (&a)[4], const float (&b)[2]);

// As wgmma() with `accumulate`, but each warp holds its 16 rows of A as for mma_tf32(). They count
// as operands until it is done.
template <int N>
WRAPPER void wgmma_tf32(Fragment (&sums)[N], const float (&a)[4], uint64_t b);

// The nearest TF32, and of two the even one. Only on Hopper.
WRAPPER float convert_to_tf32(float x);

#ifdef __CUDACC__
DEVICE float convert_to_tf32(float x) {
    uint32_t bits;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return __uint_as_float(bits);
}

#define WORDS_OF_A                                                                      \
    "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])), \
        "r"(__float_as_uint(a[3]))

DEVICE void mma_tf32(Fragment& sums, const float (&a)[4], const float (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : SUMS_OF_1(sums)
        : WORDS_OF_A, "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}

template <int N>
DEVICE void wgmma_tf32(Fragment (&sums)[N], const float (&a)[4], uint64_t b) {
    static_assert(N * MMA_N == 64 || N * MMA_N == 128, "it is wrapped for 64 and 128 columns");
    if constexpr (N * MMA_N == 64) {
        asm volatile("wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {" FIRST_32
                     "}, {%32, %33, %34, %35}, %36, 1, 1, 1;"
                     : SUMS_OF_4(0), SUMS_OF_4(4)
                     : WORDS_OF_A, "l"(b));
    } else {
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 {" FIRST_64
                     "}, {%64, %65, %66, %67}, %68, 1, 1, 1;"
                     : SUMS_OF_16(0)
                     : WORDS_OF_A, "l"(b));
    }
}
#else
template <int N>
DEVICE void wgmma_tf32(Fragment (&sums)[N], const float (&a)[4], uint64_t b) {
    emulator::start_wgmma({sums[0], /*a=*/0, b, N * MMA_N, /*is_bf16=*/false, /*is_tf32=*/true,
                           /*a_across=*/false, /*b_across=*/false, /*accumulate=*/true, a});
}
#endif
