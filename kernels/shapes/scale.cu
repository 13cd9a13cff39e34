// C = beta * C: all that is left of a product when alpha or k is zero. A and B are not read.

#include "common/launch.cuh"
#include "common/tensor.cuh"

// src/plan/params.rs holds the host's side of this struct.
struct ScaleParams {
    void* c;
    int64_t ld, stride;
    double beta;
    int rows, cols;
};
static_assert(sizeof(ScaleParams) == 40, "the host's ScaleParams must change with this one");

namespace {

constexpr int BM = 4, BN = 64;
constexpr int THREADS = BM * BN;

template <typename T>
DEVICE void scale(const ScaleParams& p) {
    const int across = ceil_div(p.cols, BN), tiles = ceil_div(p.rows, BM) * across;
    const int member = blockIdx.x / tiles, tile = blockIdx.x % tiles;
    const int row = tile / across * BM + thread_id() / BN,
              col = tile % across * BN + thread_id() % BN;
    if (row >= p.rows || col >= p.cols) return;
    T& c = static_cast<T*>(p.c)[member * p.stride + row * p.ld + col];
    if constexpr (std::is_same_v<T, double>) {
        c = p.beta == 0.0 ? 0.0 : p.beta * c;
    } else {
        c = from_float<T>(p.beta == 0.0 ? 0.0f : float(p.beta) * to_float(c));
    }
}

}  // namespace

DECLARE_GEOMETRY(scale, BM, BN, /*tile_k=*/1, THREADS, /*shared_bytes=*/0, /*blocks_per_sm=*/1)

ENTRY_POINT scale_f64(const ScaleParams p) {
    scale<double>(p);
}
ENTRY_POINT scale_f32(const ScaleParams p) {
    scale<float>(p);
}
ENTRY_POINT scale_f16(const ScaleParams p) {
    scale<F16>(p);
}
ENTRY_POINT scale_bf16(const ScaleParams p) {
    scale<BF16>(p);
}
