// Tiles of 16-bit elements in shared memory, laid out as ldmatrix, TMA and wgmma all like them.
//
// A line is 128 bytes, which span the banks once. Its eight chunks change places by the line's
// number, so that the same chunk of eight lines in a row spans the banks once too:
//
//     line 0   0 1 2 3 4 5 6 7
//     line 1   1 0 3 2 5 4 7 6
//     line 2   2 3 0 1 6 7 4 5
//       :
//     line 7   7 6 5 4 3 2 1 0
#pragma once

#include "common/matrix.cuh"
#include "common/tensor.cuh"

constexpr int LINE_BYTES = 128, CHUNK_BYTES = 16, CHUNKS_PER_LINE = LINE_BYTES / CHUNK_BYTES;

// TMA and wgmma take the pattern from the address, so it must start where an address's does.
constexpr int PATTERN_BYTES = CHUNKS_PER_LINE * LINE_BYTES;

// The bytes from the start of some swizzled lines to one chunk.
DEVICE uint32_t swizzle(unsigned line, unsigned chunk) {
    return line * LINE_BYTES + (chunk ^ line % CHUNKS_PER_LINE) * CHUNK_BYTES;
}

// A panel is 64x64 elements, whose lines are the matrix's own: rows, or columns if it is ColMajor.
constexpr int PANEL = CHUNKS_PER_LINE * CHUNK, PANEL_BYTES = PANEL * LINE_BYTES;

// SIDE rows of A, or of B transposed, by 64 of k: one panel below another.
template <int SIDE>
struct SwizzledTile {
    static constexpr int PANELS = SIDE / PANEL;
    static_assert(SIDE % PANEL == 0, "a tile's side must be whole panels of 64");

    alignas(PATTERN_BYTES) uint8_t bytes[PANELS * PANEL_BYTES];

    DEVICE uint32_t panel(int index) const { return shared_address(bytes) + index * PANEL_BYTES; }
};

template <int BM, int BN, int BK>
struct SwizzledStage {
    static_assert(BK == PANEL, "a step of k must be a panel's 64");

    SwizzledTile<BM> a;
    SwizzledTile<BN> b;
};
