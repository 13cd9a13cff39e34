// Packing: copies f32 operands to where TMA can take them, with k as the row and every row aligned.

#include "common/launch.cuh"
#include "common/tile.cuh"
#include "library/pack_params.cuh"

namespace {

constexpr int ROWS = 32, COLS = 32;
constexpr int THREADS = 256;

using Shared = Tile<ROWS, COLS, QUAD>;

// A tile goes through shared memory, so that both the reads and the writes are coalesced.
template <Order ORDER>
DEVICE void pack(const PackParams& p) {
    Shared& tile = shared_memory<Shared>();
    const unsigned across = ceil_div(p.cols, COLS), tiles = ceil_div(p.rows, ROWS) * across;
    const int64_t batch_index = blockIdx.x / tiles;
    const unsigned number = blockIdx.x % tiles;
    const Coord corner = {int(number / across) * ROWS, int(number % across) * COLS};
    const float* data = p.sources.at<const float>(batch_index);
    float* packed = static_cast<float*>(p.packed) + batch_index * p.rows * p.packed_ld;
    const Matrix<ORDER> source{data, p.source_ld, p.rows, p.cols, quads_aligned(data, p.source_ld)};
    const Matrix<ORDER> rest = source.from(corner.row, corner.col);
    if (rest.covers_in_quads(ROWS, COLS)) {
        Quads<THREADS, ORDER, ROWS, COLS>(rest).store(tile);
    } else {
        copy_ragged<THREADS>(tile, rest);
    }
    sync_block();

    using ThreadMap = Share<THREADS, RowMajor, ROWS, COLS, QUAD>;
    const Coord first = ThreadMap::first(thread_id());
#pragma unroll
    for (int i = 0; i < ThreadMap::PIECES; ++i) {
        const int row = first.row + ThreadMap::offset(i).row,
                  col = first.col + ThreadMap::offset(i).col;
        if (!rest.contains(row, col)) continue;
        float* destination = packed + (corner.row + row) * p.packed_ld + corner.col + col;
        *reinterpret_cast<float4*>(destination) = *reinterpret_cast<float4*>(&tile.at[row][col]);
    }
}

}  // namespace

DECLARE_GEOMETRY(pack_f32, ROWS, COLS, /*tile_k=*/1, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)
TEMPLATE_ENTRY(pack_f32_n, PackParams, pack, RowMajor)
TEMPLATE_ENTRY(pack_f32_t, PackParams, pack, ColMajor)
