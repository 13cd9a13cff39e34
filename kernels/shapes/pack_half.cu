// Packing: copies a 16-bit operand to where each of its lines starts on 16 bytes. The tensor cores
// take either order, so nothing is transposed, and a row here is a line.

#include "common/launch.cuh"
#include "common/pack_params.cuh"
#include "common/tensor.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int ROWS = 16, COLS = 128;
constexpr int THREADS = ROWS * COLS / CHUNK;

struct alignas(sizeof(float4)) Chunk {
    uint16_t at[CHUNK];
};

}  // namespace

DECLARE_GEOMETRY(pack_half, ROWS, COLS, /*tile_k=*/1, THREADS, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/1)

// Each thread gathers one chunk. A warp's narrow loads all fall in the same few cache lines.
ENTRY_POINT pack_half(const PackParams<uint16_t> p) {
    const Matrix<RowMajor, uint16_t> source{p.source, p.source_ld, p.rows, p.cols,
                                            /*aligned=*/false};
    const Coord corner = block_corner<ROWS, COLS>(p.cols);
    const int row = corner.row + thread_id() * CHUNK / COLS,
              col = corner.col + thread_id() * CHUNK % COLS;
    if (!source.contains(row, col)) return;

    Chunk chunk;
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) chunk.at[i] = source.or_zero(row, col + i);
    *reinterpret_cast<Chunk*>(p.packed + row * p.packed_ld + col) = chunk;
}
