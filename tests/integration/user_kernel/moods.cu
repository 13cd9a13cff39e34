// The naive loop, with one thing wrong for each MOOD but the first.

#include "common/launch.cuh"
#include "common/tile_order.cuh"

enum { RIGHT, REFUSED, WRONG, STRAY, SPIN, TRAP, WIDE, GREEDY, LARGE_ONLY, LAST };

#ifndef MOOD
#error "it needs a mood"
#endif
static_assert(MOOD != REFUSED, "this mood is not allowed");

#ifdef SLIP
no such syntax;
#endif

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    const Coord corner = block_corner<8, 32>(c.cols);
    const int row = corner.row + thread_id() / 32, col = corner.col + thread_id() % 32;
    if (!c.contains(row, col)) return;

    float sum = MOOD == WRONG ? 1.0f : 0.0f;
    for (int k = 0; k < a.cols; ++k) sum = fmaf(a(row, k), b(k, col), sum);
    if (MOOD == STRAY) sum += a.data[int64_t{1} << 40];
    if (MOOD == SPIN || (MOOD == LARGE_ONLY && a.cols == 1000)) {
#ifndef __CUDACC__
        printf("spinning\n"), fflush(nullptr);
#endif
        for (const volatile float* first = a.data; *first < 9.0f;) continue;
    }
#ifdef __CUDACC__
    if (MOOD == TRAP) __trap();
#else
    if (MOOD == TRAP) __builtin_trap();
#endif
    c.store(row, col, sum);
}

SGEMM_RUNG(moods, 8, 32, 1, MOOD == WIDE ? 2048 : 256, MOOD == GREEDY ? 1 << 20 : 0, 1)
ONLY_LAYOUTS(NN)
