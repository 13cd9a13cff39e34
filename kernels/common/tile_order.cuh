// Which tile of C a block computes. Both orders give the corner of the tile with a given number.
#pragma once

#include "common/epilogue.cuh"

// Row by row, one tile to a block.
template <int BM, int BN>
DEVICE Coord block_corner(int cols) {
    const int tile = blockIdx.x, across = ceil_div(cols, BN);
    return {tile / across * BM, tile % across * BN};
}

// Down the columns of a band, then on to the next band. The tiles in flight at one time then form
// a near square, and so share the most of A and B in the L2 cache.
//
//     0  3  6  9
//     1  4  7 10     a band, here of three rows
//     2  5  8 11
//    12 14 16 18
//    13 15 17 19     the last band may be lower
template <int BM, int BN>
struct BandOrder {
    static constexpr int BAND = 16;
    int down, across;

    DEVICE explicit BandOrder(const Output& c)
        : down(ceil_div(c.rows, BM)), across(ceil_div(c.cols, BN)) {}

    DEVICE int tiles() const { return down * across; }

    DEVICE Coord corner(int tile) const {
        const int top = tile / (BAND * across) * BAND;
        const int height = min(BAND, down - top), within = tile - top * across;
        return {(top + within % height) * BM, within / height * BN};
    }
};
