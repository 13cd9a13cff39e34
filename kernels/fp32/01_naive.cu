// Rung 1: the naive loop.
//
// One thread computes one element of C, straight from global memory. The threads of a warp take
// 32 different rows, so each of their loads from A lands in a cache line of its own.
//
// Watch in Nsight Compute: about 16 sectors per global load, the mean of 32 for A and 1 for B.

#include "common/launch.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 32, BN = 8;
constexpr int THREADS = BM * BN;

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    const Coord corner = block_corner<BM, BN>(c.cols);
    const int row = corner.row + thread_id() % BM;
    const int col = corner.col + thread_id() / BM;
    if (!c.contains(row, col)) return;

    float sum = 0.0f;
    for (int k = 0; k < a.cols; ++k) sum = fmaf(a(row, k), b(k, col), sum);
    c.store(row, col, sum);
}

}  // namespace

SGEMM_RUNG(naive, BM, BN, /*tile_k=*/1, THREADS, /*shared_bytes=*/0, /*blocks_per_sm=*/1)
