// Read-only views of A and B. They know the layout and the edges, so that a rung need not.
#pragma once

#include "common/prelude.cuh"

enum HOST_TYPE Order : uint32_t { RowMajor, ColMajor };

DEVICE constexpr Order transpose(Order order) {
    return order == RowMajor ? ColMajor : RowMajor;
}

struct Coord {
    int row, col;
};

// Whether every line of a matrix starts on a multiple of 16 bytes, as a float4 access requires.
DEVICE bool quads_aligned(const float* data, int64_t ld) {
    return reinterpret_cast<uintptr_t>(data) % sizeof(float4) == 0 && ld % QUAD == 0;
}

template <Order ORDER, typename T = float>
struct Matrix {
    const T* data;
    int64_t ld;  // Elements from one line to the next. A line is a row, or a column if ColMajor.
    int rows, cols;
    bool aligned;  // Quads that start on a multiple of four within a line may be loaded whole.

    DEVICE const T* address(int row, int col) const {
        return ORDER == RowMajor ? data + row * ld + col : data + col * ld + row;
    }

    DEVICE T operator()(int row, int col) const { return *address(row, col); }

    DEVICE bool contains(int row, int col) const { return row < rows && col < cols; }

    DEVICE bool covers(int tile_rows, int tile_cols) const {
        return tile_rows <= rows && tile_cols <= cols;
    }

    DEVICE bool covers_in_quads(int tile_rows, int tile_cols) const {
        return aligned && covers(tile_rows, tile_cols);
    }

    // Zeros beyond the edges add nothing to a product, so a ragged tile is multiplied like any
    // other.
    DEVICE T or_zero(int row, int col) const {
        return contains(row, col) ? *address(row, col) : T{};
    }

    // The 16 bytes from an element on, in one instruction. They must be inside and aligned.
    DEVICE float4 quad(int row, int col) const {
        return *reinterpret_cast<const float4*>(address(row, col));
    }

    // All that lies below and to the right of an element. To load quads, start on one.
    DEVICE Matrix from(int row, int col) const {
        return {address(row, col), ld, rows - row, cols - col, aligned};
    }

    DEVICE Matrix<transpose(ORDER), T> transposed() const {
        return {data, ld, cols, rows, aligned};
    }

    // The same elements with a row for each line: the matrix itself, or else its transpose.
    DEVICE Matrix<RowMajor, T> as_lines() const {
        return {data, ld, ORDER == RowMajor ? rows : cols, ORDER == RowMajor ? cols : rows,
                aligned};
    }
};
