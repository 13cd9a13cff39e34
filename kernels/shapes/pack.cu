// Packing: copies an f32 operand to where TMA can take it, with k as the row and every row aligned.

#include "common/launch.cuh"
#include "common/pack_params.cuh"
#include "common/tile.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int ROWS = 32, COLS = 32;
constexpr int THREADS = 256;

using Shared = Tile<ROWS, COLS, QUAD>;

// A tile goes through shared memory, so that both the reads and the writes are coalesced.
template <Order ORDER>
DEVICE void pack(const PackParams<float>& p) {
    Shared& tile = shared_memory<Shared>();
    const Matrix<ORDER> source{p.source, p.source_ld, p.rows, p.cols,
                               quads_aligned(p.source, p.source_ld)};
    const Coord corner = block_corner<ROWS, COLS>(p.cols);
    const Matrix<ORDER> rest = source.from(corner.row, corner.col);
    if (rest.covers_in_quads(ROWS, COLS)) {
        Quads<THREADS, ORDER, ROWS, COLS>(rest).store(tile);
    } else {
        copy_ragged<THREADS>(tile, rest);
    }
    sync_block();

    using Mine = Share<THREADS, RowMajor, ROWS, COLS, QUAD>;
    const Coord first = Mine::first(thread_id());
#pragma unroll
    for (int i = 0; i < Mine::PIECES; ++i) {
        const int row = first.row + Mine::offset(i).row, col = first.col + Mine::offset(i).col;
        if (!rest.contains(row, col)) continue;
        float* destination = p.packed + (corner.row + row) * p.packed_ld + corner.col + col;
        *reinterpret_cast<float4*>(destination) = *reinterpret_cast<float4*>(&tile.at[row][col]);
    }
}

}  // namespace

DECLARE_GEOMETRY(pack_f32, ROWS, COLS, /*tile_k=*/1, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)

ENTRY_POINT pack_f32_n(const PackParams<float> p) {
    pack<RowMajor>(p);
}
ENTRY_POINT pack_f32_t(const PackParams<float> p) {
    pack<ColMajor>(p);
}
