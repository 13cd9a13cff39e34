// What the host and the tile kernels agree on. A tile kernel is a ladder's pipeline at one size of
// tile, which the planner may choose for a product that the top rung's tile does not suit.
//
// Its work comes in pieces: one tile of C, in one matrix of the batch, over one slice of k.
//
//     piece      0  1  2  3    4  5  6  7    8  9 10 11   12 13 14 15
//     layer     [    0     ]  [    1     ]  [    2     ]  [    3     ]
//     slice          0             1             0             1
//     member    [           0            ]  [           1            ]
//
// With one slice, the layers are the matrices of C. With more they are partial sums in the
// workspace, which reduce.cu then adds up.
#pragma once

#include "common/divisor.cuh"
#include "common/half_launch.cuh"

// A, or B transposed, so that k runs along its rows.
struct Input {
    const void* data;
    int64_t ld, stride;  // Elements to the next line, and to the next member of the batch.
    int alignment;       // Bytes, at most 16, of which every line's start and end are multiples.
    Order order;
};

// Of A and of B transposed, as a type.
template <Order OF_A, Order OF_B>
struct Orders {
    static constexpr Order A = OF_A, B = OF_B;
};

// src/plan/params.rs holds the host's side of this struct.
struct PieceParams {
    Input a, b;
    void* c;
    int64_t ldc, layer_stride;
    double alpha, beta;
    int m, n, k;
    int pieces;
    Divisor tiles, slices;                    // To a layer, and to a member.
    Divisor band_tiles, height, last_height;  // Of a band of the tile order, and of the last one.
    int last_band;
    int slice_steps;           // Of each slice but the last, which has at least one.
    bool c_is_f32, c_has_map;  // As in HalfParams.
    bool hurries;     // Whether the next launch may start at once, and wait beside this one.
    bool staggers;    // Whether tiles start at different k.
    bool prefetches;  // Whether a block's first steps are fetched ahead of the launch before it.

    // One entry point serves every layout, and only `work` is compiled for each.
    template <typename Work>
    DEVICE void with_orders(Work work) const {
        if (a.order == RowMajor) {
            b.order == RowMajor ? work(Orders<RowMajor, RowMajor>())
                                : work(Orders<RowMajor, ColMajor>());
        } else {
            b.order == RowMajor ? work(Orders<ColMajor, RowMajor>())
                                : work(Orders<ColMajor, ColMajor>());
        }
    }

    template <typename Element>
    DEVICE Element* layer(int number) const {
        return static_cast<Element*>(c) + number * layer_stride;
    }

    template <typename T>
    DEVICE HalfOutput<T> output(int number) const {
        void* data = c_is_f32 ? static_cast<void*>(layer<float>(number)) : layer<T>(number);
        return {data, ldc, m, n, float(alpha), float(beta), c_is_f32};
    }
};
static_assert(sizeof(PieceParams) == 200, "the host's PieceParams must change with this one");

struct Piece {
    Coord corner;
    int layer, member;
    int begin, steps;  // Of k.
    int skew;          // The step, of those, that it takes first.

    // Where its steps start in k, in the order in which it takes them.
    template <int BK>
    DEVICE int k(int step) const {
        return (begin + step + (step < steps - skew ? skew : skew - steps)) * BK;
    }
};

// Calls visit(piece) on this block's pieces: it stays on its SM, and takes every gridDim-th. Within
// a layer they go in the bands of common/tile_order.cuh.
template <int BM, int BN, int BK, typename Visit>
DEVICE void for_each_piece(const PieceParams& p, Visit visit) {
    constexpr unsigned SKEWS = 16;
    for (int number = blockIdx.x; number < p.pieces; number += gridDim.x) {
        const auto [layer, tile] = p.tiles.divide(number);
        const auto [member, slice] = p.slices.divide(layer);
        const auto [band, within] = p.band_tiles.divide(tile);
        const auto [across, down] = (band == p.last_band ? p.last_height : p.height).divide(within);
        const int begin = slice * p.slice_steps;
        const int steps = min(p.slice_steps, ceil_div(p.k, BK) - begin);
        // Lines that lie a power of two apart meet in a few of the memory's channels, if all the
        // blocks read the same k of them at once.
        const int skew = p.staggers ? tile % SKEWS * steps / SKEWS : 0;
        visit(Piece{
            {(band * p.height.value + down) * BM, across * BN}, layer, member, begin, steps, skew});
    }
}

// The Geometry of a Kernel that has these constants.
#define DECLARE_TILE_GEOMETRY(name, Kernel, box_m, box_n)                          \
    DECLARE_GEOMETRY(name, Kernel::BM, Kernel::BN, Kernel::BK, Kernel::THREADS,    \
                     sizeof(Kernel::Shared), Kernel::BLOCKS_PER_SM, /*cluster=*/1, \
                     /*starts_early=*/HOPPER_BUILD, box_m, box_n)
