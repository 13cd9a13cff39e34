// C = beta * C: all that is left of a product when alpha or k is zero. A and B are not read.

#include "common/launch.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 4, BN = 64;
constexpr int THREADS = BM * BN;

}  // namespace

DECLARE_GEOMETRY(scale_f32, BM, BN, /*tile_k=*/1, THREADS, /*shared_bytes=*/0, /*blocks_per_sm=*/1)

ENTRY_POINT scale_f32(const GemmParams p) {
    const Coord corner = block_corner<BM, BN>(p.n);
    const int row = corner.row + thread_id() / BN, col = corner.col + thread_id() % BN;
    if (!p.output().contains(row, col)) return;
    float& c = p.c[row * p.ldc + col];
    c = p.beta == 0.0f ? 0.0f : p.beta * c;
}
