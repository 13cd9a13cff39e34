// The scheduler: which work tile a block takes next. A work tile is one tile of C, in one matrix
// of the batch, over one split of k.
//
//     work tile     0  1  2  3    4  5  6  7    8  9 10 11   12 13 14 15
//     layer        [    0     ]  [    1     ]  [    2     ]  [    3     ]
//     split of k        0             1             0             1
//     batch index  [           0            ]  [           1            ]
//
// With one split, the layers are the matrices of C. With more they are partial sums in the
// workspace, which reduce.cu then adds up. Within a layer the tiles go in the bands of
// common/tile_order.cuh. A product with a triangle has only those that reach it:
//
//      0                     A band goes down the columns that lie wholly under the band before,
//      1  2                  and then along the rows of its corner.
//      3  5  7
//      4  6  8  9
#pragma once

#include "library/tile_params.cuh"

struct WorkTile {
    Coord corner;
    int layer, batch_index;
    int begin, steps;  // Of k.
    int skew;          // The step, of those, that it takes first.
    bool backwards;

    // Where its steps start in k, in the order in which it takes them.
    template <int BK>
    DEVICE int k(int step) const {
        if (backwards) return (begin + steps - 1 - step) * BK;
        return (begin + step + (step < steps - skew ? skew : skew - steps)) * BK;
    }
};

// Blocks stay on their SMs. A cluster takes one work tile, of which each block has ROWS rows.
//
// SERPENTINE takes every other band from right to left, and k backwards in every other wave, so
// that each starts on what the last one left in the L2 cache.
template <int ROWS, int COLS, int DEPTH, int CLUSTER_SIZE = 1, bool SERPENTINE = false>
struct PersistentScheduler {
    static constexpr int BM = ROWS, BN = COLS, BK = DEPTH, CLUSTER = CLUSTER_SIZE;
    static_assert(CLUSTER >= 1, "a cluster has at least one block");

    // What a producer does to keep in step with the others: here nothing.
    struct Pace {
        DEVICE void before_tile(const WorkTile&) {}
        DEVICE void after_step(int) {}
    };

    // Calls visit(work) on each of this block's. Its part of one may lie below C.
    template <typename Visit, typename... Extra>
    static DEVICE void for_each_tile(const TileParams& p, Visit visit, const Extra&...) {
        bool backwards = false;
        for (int number = blockIdx.x / CLUSTER; number < p.work_tiles;
             number += gridDim.x / CLUSTER) {
            visit(work_tile(p, number, backwards));
            backwards = SERPENTINE && !backwards;
        }
    }

    static DEVICE WorkTile work_tile(const TileParams& p, int number, bool backwards) {
        constexpr unsigned SKEWS = 16;
        const auto [layer, tile] = p.tiles.divide(number);
        const auto [batch_index, split] = p.k_splits.divide(layer);
        const auto [down, across] =
            p.lower.step == 0 ? in_rectangle(p, tile) : in_triangle(p, tile);
        const int begin = split * p.split_steps;
        const int steps = min(p.split_steps, ceil_div(p.k, BK) - begin);
        // Lines that lie a power of two apart meet in a few of the memory's channels, if all the
        // blocks read the same k of them at once.
        const int skew = !SERPENTINE && p.staggers ? tile % SKEWS * steps / SKEWS : 0;
        int row = down * CLUSTER;
        if constexpr (CLUSTER > 1) row += cluster_rank();
        return {{row * BM, across * BN}, layer, batch_index, begin, steps, skew, backwards};
    }

  private:
    // Each gives a tile's place, in tiles of a cluster.
    static DEVICE Coord in_rectangle(const TileParams& p, int tile) {
        const auto [band, within] = p.band_tiles.divide(tile);
        const auto [across, down] = (band == p.last_band ? p.last_height : p.height).divide(within);
        const int col = SERPENTINE && band % 2 == 1 ? ceil_div(p.n, BN) - 1 - across : across;
        return {band * p.height.value + down, col};
    }

    static DEVICE Coord in_triangle(const TileParams& p, int tile) {
        int band = 0, left = 0;
#pragma unroll 1
        for (; tile >= p.lower.corner_tiles + left * p.height.value;
             ++band, left += p.lower.band_step) {
            tile -= p.lower.corner_tiles + left * p.height.value;
        }
        const Divisor& height = band == p.last_band ? p.last_height : p.height;
        if (tile < left * height.value) {
            const auto [across, down] = height.divide(tile);
            return {band * p.height.value + down, across};
        }
        tile -= left * height.value;
#pragma unroll 1
        for (int down = 0;; ++down) {
            // Only the last row of all can be cut short by the edge of C.
            const int width = ceil_div((down + 1) * p.lower.step, BN);
            if (tile < width) return {band * p.height.value + down, left + tile};
            tile -= width;
        }
    }
};
