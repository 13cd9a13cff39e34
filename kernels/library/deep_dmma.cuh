// Several steps of dmma() in one. Hopper has an instruction for four, with the same bits. It reads
// and writes the accumulators a quarter as often, which saves power.
#pragma once

#include "common/tensor.cuh"

template <int STEPS>
DEVICE void deep_dmma(double (&sums)[4], const double (&a)[STEPS][2], const double (&b)[STEPS]) {
#pragma unroll
    for (int step = 0; step < STEPS; ++step) dmma(sums, a[step], b[step]);
}

#ifdef __CUDACC__
template <>
DEVICE void deep_dmma<4>(double (&sums)[4], const double (&a)[4][2], const double (&b)[4]) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
        " {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(a[0][0]), "d"(a[0][1]), "d"(a[1][0]), "d"(a[1][1]), "d"(a[2][0]), "d"(a[2][1]),
          "d"(a[3][0]), "d"(a[3][1]), "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
}
#endif
