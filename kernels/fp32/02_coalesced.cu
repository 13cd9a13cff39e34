// Rung 2: coalesced loads.
//
// Rung 1 gives a warp 32 rows of C. Here it gets 32 columns: its threads all read the same element
// of A, and neighbouring elements of B, which the hardware merges into one request. Only the two
// lines that pick the row and the column have changed.
//
// Watch in Nsight Compute: sectors per global load fall to 2.5, the mean of 1 for A and 4 for B.

#include "common/launch.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 32, BN = 32;
constexpr int THREADS = BM * BN;

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    const Coord corner = block_corner<BM, BN>(c.cols);
    const int row = corner.row + thread_id() / BN;
    const int col = corner.col + thread_id() % BN;
    if (!c.contains(row, col)) return;

    float sum = 0.0f;
    for (int k = 0; k < a.cols; ++k) sum = fmaf(a(row, k), b(k, col), sum);
    c.store(row, col, sum);
}

}  // namespace

SGEMM_RUNG(coalesced, BM, BN, /*tile_k=*/1, THREADS, /*shared_bytes=*/0, /*blocks_per_sm=*/1)
