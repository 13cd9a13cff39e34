// The outer product of rung 5, as the rungs above it use it.
#pragma once

#include "common/prelude.cuh"

// sums[i][j] += a[i] * b[j].
//
// The register file delivers two operands a cycle and a multiply-add takes three, so one must be
// left over from the instruction before. Going back and forth keeps one even at the turns.
template <int TM, int TN>
DEVICE void add_outer_product(float (&sums)[TM][TN], const float (&a)[TM], const float (&b)[TN]) {
#pragma unroll
    for (int j = 0; j < TN; ++j) {
#pragma unroll
        for (int along = 0; along < TM; ++along) {
            const int i = j % 2 == 0 ? TM - 1 - along : along;
            sums[i][j] = fmaf(a[i], b[j], sums[i][j]);
        }
    }
}
