// y = x, whatever their increments: a dense x is what one device can send to another.

#include "level2/params.cuh"

namespace {

constexpr int THREADS = 256;

template <typename T>
DEVICE void gather(const MatVecParams& p) {
    const int index = blockIdx.x * THREADS + thread_id();
    if (index < p.outputs) p.y.at<T>(index) = p.x.at<T>(index);
}

}  // namespace

DECLARE_GEOMETRY(gather, /*tile_m=*/THREADS, /*tile_n=*/1, /*tile_k=*/1, THREADS,
                 /*shared_bytes=*/0, /*blocks_per_sm=*/1)
GEMV_ENTRIES(gather)
