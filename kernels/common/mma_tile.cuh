// The swizzled tile of the rung `mma-swizzled`, as the rungs above it use it.
#pragma once

#include "common/matrix.cuh"
#include "common/tensor.cuh"

// SIDE rows of A, or of B transposed, by BK. Its lines are the matrix's own.
template <Order ORDER, int SIDE, int BK, int THREADS>
struct MmaTile {
    static constexpr int LINES = ORDER == RowMajor ? SIDE : BK, LENGTH = SIDE * BK / LINES;
    static constexpr int PER_LINE = LENGTH / CHUNK, LINES_AT_ONCE = THREADS / PER_LINE;
    static_assert(THREADS % PER_LINE == 0 && LINES % LINES_AT_ONCE == 0,
                  "the threads must share a tile's copy evenly");
    static_assert(PER_LINE % 8 == 0, "chunks change places in groups of eight");

    alignas(8 * sizeof(float4)) uint16_t at[LINES][LENGTH];

    // Where the chunk that starts at this element of a line is kept.
    DEVICE uint32_t address(unsigned line, unsigned along) const {
        const unsigned chunk = along / CHUNK ^ line % 8;
        return shared_address(&at[line][chunk * CHUNK]);
    }

    // Starts filling it from the top left of `source`, with zeros beyond its edges.
    template <typename T>
    DEVICE void start_fill(Matrix<ORDER, T> source) {
        const int line = threadIdx.x / PER_LINE, along = threadIdx.x % PER_LINE * CHUNK;
        const auto lines = source.as_lines().from(line, along);
        const int bytes = min(max(lines.cols, 0), CHUNK) * sizeof(T);
#pragma unroll
        for (int i = 0; i < LINES; i += LINES_AT_ONCE) {
            cp_async_chunk(address(line + i, along), lines.address(i, 0),
                           i < lines.rows ? bytes : 0);
        }
    }

    // Loads four 8x8 blocks. Each quarter of the warp says at which row and k one of them starts.
    DEVICE void load_blocks(Pair (&blocks)[4], int row, int k) const {
        const int i = lane_id() % 8;
        const uint32_t line = ORDER == RowMajor ? address(row + i, k) : address(k + i, row);
        ldmatrix<ORDER == ColMajor>(blocks, line);
    }
};
