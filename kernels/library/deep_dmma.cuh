// Four steps of dmma() in one. Hopper has an instruction for that, with the same bits. It reads and
// writes the accumulators a quarter as often, which at the power limit is worth a twentieth of the
// time.
#pragma once

#include "common/tensor.cuh"

constexpr int DMMA_STEPS = 4, DEEP_DMMA_K = DMMA_STEPS * DMMA_K;

DEVICE void deep_dmma(double (&sums)[4], const double (&a)[DMMA_STEPS][2],
                      const double (&b)[DMMA_STEPS]) {
#ifdef __CUDACC__
    if constexpr (HOPPER_BUILD) {
        asm volatile(
            "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
            " {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(a[0][0]), "d"(a[0][1]), "d"(a[1][0]), "d"(a[1][1]), "d"(a[2][0]), "d"(a[2][1]),
              "d"(a[3][0]), "d"(a[3][1]), "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
    } else
#endif
    {
#pragma unroll
        for (int step = 0; step < DMMA_STEPS; ++step) dmma(sums, a[step], b[step]);
    }
}
