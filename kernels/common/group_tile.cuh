// The loads and multiplies of the rung `wgmma`, as the rungs above it use them.
#pragma once

#include "common/swizzled.cuh"

// Where TMA finds the panel that starts at this row and k of A, or of B transposed.
template <Order ORDER>
DEVICE Coord box_of(int row, int k) {
    return ORDER == RowMajor ? Coord{row, k} : Coord{k, row};
}

// Starts filling a tile from this row and k on. The map of a batch takes a layer too.
template <Order ORDER, int SIDE, typename... Layer>
DEVICE void load_tile(SwizzledTile<SIDE>& tile, const TensorMap& map, int row, int k, Barrier& full,
                      Layer... layer) {
#pragma unroll
    for (int i = 0; i < tile.PANELS; ++i) {
        const Coord box = box_of<ORDER>(row + i * PANEL, k);
        tma_load(tile.panel(i), map, layer..., box.row, box.col, full);
    }
}

// Has the L2 cache fetch what load_tile would, from a batch.
template <Order ORDER, int SIDE>
DEVICE void prefetch_tile(const TensorMap& map, int row, int k, int layer) {
#pragma unroll
    for (int i = 0; i < SIDE; i += PANEL) {
        const Coord box = box_of<ORDER>(row + i, k);
        tma_prefetch(map, layer, box.row, box.col);
    }
}

// The descriptor by which wgmma finds 16 of k, from `k` on, in the panels from `panel` on. It holds
// an address and two strides, each in chunks, and the kind of swizzle.
template <Order ORDER>
DEVICE uint64_t describe(uint32_t panel, int k) {
    constexpr uint64_t BETWEEN_PANELS = PANEL_BYTES / CHUNK_BYTES;
    constexpr uint64_t BETWEEN_PATTERNS = PATTERN_BYTES / CHUNK_BYTES;
    constexpr uint64_t SWIZZLE_128 = 1;
    // In a cluster, the higher bits of an address say whose shared memory it is.
    constexpr uint32_t WITHIN_BLOCK = (1 << 18) - 1;
    const uint32_t chunks_to_k = ORDER == RowMajor ? k / CHUNK : k * CHUNKS_PER_LINE;
    const uint32_t start = (panel & WITHIN_BLOCK) / CHUNK_BYTES + chunks_to_k;
    return start | BETWEEN_PANELS << 16 | BETWEEN_PATTERNS << 32 | SWIZZLE_128 << 62;
}

// Starts adding the product of a stage's tiles to a warpgroup's sums, as one group. The first
// replaces the sums.
template <typename T, Order A, Order B, int BM, int BN, int BK>
DEVICE void start_product(Fragment (&sums)[BN / MMA_N], const SwizzledStage<BM, BN, BK>& stage,
                          int warp, bool is_first) {
    const uint32_t a = stage.a.panel(warp * MMA_M / PANEL), b = stage.b.panel(0);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK; k += MMA_K) {
        wgmma<T, A == ColMajor, B == RowMajor>(sums, describe<A>(a, k),
                                               describe<transpose(B)>(b, k), k > 0 || !is_first);
    }
    wgmma_commit();
}

// One warpgroup's 64 rows of a block's BM x BN tile of C. Each of its warps holds 16 of them.
template <typename T, Order A, Order B, int BM, int BN>
struct GroupTile {
    Fragment sums[BN / MMA_N];
    const int warp = warp_id();

    template <int BK>
    DEVICE void start(const SwizzledStage<BM, BN, BK>& stage, bool is_first) {
        start_product<T, A, B>(sums, stage, warp, is_first);
    }

    // Of this warp's sums, in the tile of C at `corner`.
    DEVICE Coord place(Coord corner) const { return {corner.row + warp * MMA_M, corner.col}; }
};
