// The epilogue alone: all that is left of a product when alpha or k is zero. A and B are not read.
#pragma once

#include "common/launch.cuh"
#include "library/epilogue_params.cuh"

struct HOST_TYPE ScaleParams {
    Matrices c;
    int64_t ld;
    EpilogueParams epilogue;  // With an alpha of 0.
    int rows, cols;
    bool only_copies;  // Whether it leaves C itself in D, for a product that then runs in place.
};

namespace {

constexpr int BM = 4, BN = 64;
constexpr int THREADS = BM * BN;

template <typename T>
DEVICE void scale_c(const ScaleParams& p) {
    const int across = ceil_div(p.cols, BN), tiles = ceil_div(p.rows, BM) * across;
    const int batch_index = blockIdx.x / tiles, tile = blockIdx.x % tiles;
    const int row = tile / across * BM + thread_id() / BN,
              col = tile % across * BN + thread_id() % BN;
    if (row >= p.rows || col >= p.cols) return;
    T& d = p.c.at<T>(batch_index)[row * p.ld + col];
    if (!p.only_copies) return p.epilogue.update(d, {}, batch_index, {row, col});
    if (p.epilogue.op<AccumulatorOf<T>>().reads_c())
        d = *p.epilogue.c.at<T>(batch_index, {row, col});
}

}  // namespace

DECLARE_GEOMETRY(scale, BM, BN, /*tile_k=*/1, THREADS, /*shared_bytes=*/0, /*blocks_per_sm=*/1)
