// C = beta * C: all that is left of a product when alpha or k is zero. A and B are not read.

#include "common/launch.cuh"
#include "common/tensor.cuh"
#include "common/tile_order.cuh"

// src/plan/params.rs holds the host's side of this struct.
struct ScaleParams {
    void* c;
    int64_t ld;
    int rows, cols;
    float beta;
};
static_assert(sizeof(ScaleParams) == 32, "the host's ScaleParams must change with this one");

namespace {

constexpr int BM = 4, BN = 64;
constexpr int THREADS = BM * BN;

template <typename T>
DEVICE void scale(const ScaleParams& p) {
    const Coord corner = block_corner<BM, BN>(p.cols);
    const int row = corner.row + thread_id() / BN, col = corner.col + thread_id() % BN;
    if (row >= p.rows || col >= p.cols) return;
    T& c = static_cast<T*>(p.c)[row * p.ld + col];
    c = from_float<T>(p.beta == 0.0f ? 0.0f : p.beta * to_float(c));
}

}  // namespace

DECLARE_GEOMETRY(scale, BM, BN, /*tile_k=*/1, THREADS, /*shared_bytes=*/0, /*blocks_per_sm=*/1)

ENTRY_POINT scale_f32(const ScaleParams p) {
    scale<float>(p);
}
ENTRY_POINT scale_f16(const ScaleParams p) {
    scale<F16>(p);
}
ENTRY_POINT scale_bf16(const ScaleParams p) {
    scale<BF16>(p);
}
