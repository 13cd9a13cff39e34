// Which tile of C a block computes. Each order gives the corner of the tile with a given number.
#pragma once

#include "common/matrix.cuh"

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
template <int BM, int BN, int BAND = 16>
struct BandOrder {
    static_assert(BAND >= 1, "a band has at least one row of tiles");

    int down, across;

    DEVICE BandOrder(int rows, int cols) : down(ceil_div(rows, BM)), across(ceil_div(cols, BN)) {}

    DEVICE int tiles() const { return down * across; }

    DEVICE Coord corner(int tile) const {
        const int top = tile / (BAND * across) * BAND;
        const int height = min(BAND, down - top), within = tile - top * across;
        return {(top + within % height) * BM, within / height * BN};
    }
};

// The same bands, but every other one from right to left, so that it starts on the columns of B
// that the last one left in the cache.
template <int BM, int BN, int BAND>
struct SnakeOrder : BandOrder<BM, BN, BAND> {
    using BandOrder<BM, BN, BAND>::BandOrder;

    DEVICE Coord corner(int tile) const {
        const auto [row, col] = BandOrder<BM, BN, BAND>::corner(tile);
        return {row, row / BM / BAND % 2 == 0 ? col : (this->across - 1) * BN - col};
    }
};
