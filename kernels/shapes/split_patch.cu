// Patching: adds to C the terms of the elements that the parts left out (common/split.cuh). An
// infinity or a NaN is such an element, and so meets the same factors as in a plain product.

#include "common/hopper.cuh"
#include "common/split.cuh"

namespace {

constexpr int SIDE = WARP_SIZE;  // Of a warp's tile.
constexpr int THREADS = 256, BLOCKS_PER_SM = 4;
constexpr int WIDTH = SIDE * THREADS / WARP_SIZE;  // Of a block's.

// Goes down the lists of the row and the column together, since a term may be on both. Products of
// floats are exact in f64, so C is rounded only once more.
DEVICE void patch(const SplitParams& p, int row, int col) {
    double sum = 0.0;
    for (int i = 0, j = 0;;) {
        const uint32_t of_a = i < MOST_LEFT_OUT ? p.a.lists[row][i] : 0;
        const uint32_t of_b = j < MOST_LEFT_OUT ? p.b.lists[col][j] : 0;
        const uint32_t entry = max(of_a, of_b);
        if (entry == 0) break;
        sum = fma(double{p.a(row, entry - 1)}, double{p.b(col, entry - 1)}, sum);
        i += of_a == entry, j += of_b == entry;
    }
    float& c = p.c.data[row * p.c.ld + col];
    c = fma(double{p.c.alpha}, sum, double{c});
}

}  // namespace

DECLARE_GEOMETRY(split_patch, SIDE, WIDTH, /*tile_k=*/1, THREADS,
                 /*shared_bytes=*/0, BLOCKS_PER_SM)

// The lanes spread along each row of a tile that has a list, and then down each such column.
ENTRY_POINT split_patch(const __grid_constant__ SplitParams p) {
    const Path path = p.path();
    if (path == Plain || p.guard->a.left_out[path] + p.guard->b.left_out[path] == 0) return;

    const int across = ceil_div(p.c.cols, SIDE), tiles = ceil_div(p.c.rows, SIDE) * across;
    const int warps = gridDim.x * THREADS / WARP_SIZE;
    for (int tile = (blockIdx.x * THREADS + thread_id()) / WARP_SIZE; tile < tiles; tile += warps) {
        const int top = tile / across * SIDE, left = tile % across * SIDE;
        const int row = top + lane_id(), col = left + lane_id();
        const bool row_is_listed = row < p.c.rows && p.a.lists[row][0] != 0;
        const bool col_is_listed = col < p.c.cols && p.b.lists[col][0] != 0;
        const uint32_t rows = __ballot_sync(~0u, row_is_listed),
                       cols = __ballot_sync(~0u, col_is_listed);
        for (int i = 0; i < SIDE && (rows | cols) >> i != 0; ++i) {
            if (rows >> i & 1 && col < p.c.cols) patch(p, top + i, col);
            if (cols >> i & 1 && row < p.c.rows && !row_is_listed) patch(p, row, left + i);
        }
    }
}
