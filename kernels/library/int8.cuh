// Wrappers for products of INT8 on Hopper's tensor cores, whose sums are exact in 32 bits.
// common/tensor.cuh has those of the other types, and explains fragments.
#pragma once

#include "common/tensor.cuh"

struct IntFragment {
    int32_t at[4];
};

// As wgmma(), for 256 columns. It takes the same bytes, which are 32 of k, and the lines of both
// operands run along k.
WRAPPER void wgmma_int8(IntFragment (&sums)[32], uint64_t a, uint64_t b, bool accumulate);

template <int PENDING, int N>
WRAPPER void wgmma_wait(IntFragment (&sums)[N]);

#ifdef __CUDACC__
#define INTS_OF_1(i) \
    "+r"(sums[i].at[0]), "+r"(sums[i].at[1]), "+r"(sums[i].at[2]), "+r"(sums[i].at[3])
#define INTS_OF_4(i) INTS_OF_1(i), INTS_OF_1(i + 1), INTS_OF_1(i + 2), INTS_OF_1(i + 3)
#define INTS_OF_16(i) INTS_OF_4(i), INTS_OF_4(i + 4), INTS_OF_4(i + 8), INTS_OF_4(i + 12)

DEVICE void wgmma_int8(IntFragment (&sums)[32], uint64_t a, uint64_t b, bool accumulate) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %130, 0;"
        "  wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {" FIRST_128 "}, %128, %129, p; }"
        : INTS_OF_16(0), INTS_OF_16(16)
        : "l"(a), "l"(b), "r"(uint32_t{accumulate}));
}

template <int PENDING, int N>
DEVICE void wgmma_wait(IntFragment (&sums)[N]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
#pragma unroll
    for (int i = 0; i < N; ++i) asm volatile("" : INTS_OF_1(i) : : "memory");
}
#else
DEVICE void wgmma_int8(IntFragment (&sums)[32], uint64_t a, uint64_t b, bool accumulate) {
    emulator::start_wgmma(
        {sums, a, b, 32 * MMA_N, /*is_bf16=*/false, /*is_tf32=*/false, /*a_across=*/false,
         /*b_across=*/false, accumulate, /*fragment_of_a=*/nullptr, /*is_int8=*/true});
}

template <int PENDING, int N>
DEVICE void wgmma_wait(IntFragment (&)[N]) {
    emulator::wait_for_wgmmas(PENDING);
}
#endif
