// What the host and the tile kernels agree on. A tile kernel is a main loop with a scheduler, a
// multiply and an epilogue, at one size of tile.
#pragma once

#include "common/half_launch.cuh"
#include "library/divisor.cuh"
#include "library/epilogue_params.cuh"

// A, or B transposed, so that k runs along its rows.
struct HOST_TYPE TileInput {
    const void* data;
    int64_t ld, stride;  // Elements to the next line, and to the next matrix of the batch.
    int alignment;       // Bytes, at most 16, of which every line's start and end are multiples.
    Order order;
};

// scheduler.cuh explains work tiles, layers and bands.
struct HOST_TYPE TileParams {
    TileInput a, b;
    void* c;
    int64_t ldc, layer_stride;
    EpilogueParams epilogue;
    int m, n, k;
    int work_tiles;
    Divisor tiles, k_splits;                  // To a layer, and to a matrix of C.
    Divisor band_tiles, height, last_height;  // Of a band, and of the last one.
    int last_band;
    int split_steps;           // Of each split of k but the last, which has at least one.
    bool c_is_f32, c_has_map;  // As in HalfParams.
    bool pdl_trigger;          // Whether the next launch may start at once, and wait beside this.
    bool staggers;             // Whether tiles start at different k.
    bool prefetches;           // Whether blocks prefetch into L2 while the previous kernel ends.

    template <typename Element>
    DEVICE Element* layer(int number) const {
        return static_cast<Element*>(c) + number * layer_stride;
    }

    template <typename T>
    DEVICE HalfOutput<T> output(int number) const {
        void* data = c_is_f32 ? static_cast<void*>(layer<float>(number)) : layer<T>(number);
        return {epilogue.op<float>(), data, ldc, m, n, c_is_f32};
    }
};

// Of A and of B transposed, as a type. A multiply that takes one layout alone derives from that.
template <Order OF_A, Order OF_B>
struct Orders {
    static constexpr Order A = OF_A, B = OF_B;

    template <typename Work>
    static DEVICE void with_orders(const TileParams&, Work work) {
        work(Orders());
    }
};

// For a multiply that takes every layout. One entry point serves them all, and only `work` is
// compiled for each.
struct AnyOrders {
    template <typename Work>
    static DEVICE void with_orders(const TileParams& p, Work work) {
        if (p.a.order == RowMajor) {
            p.b.order == RowMajor ? work(Orders<RowMajor, RowMajor>())
                                  : work(Orders<RowMajor, ColMajor>());
        } else {
            p.b.order == RowMajor ? work(Orders<ColMajor, RowMajor>())
                                  : work(Orders<ColMajor, ColMajor>());
        }
    }
};

// The Geometry of a main loop.
#define DECLARE_TILE_GEOMETRY(name, Kernel, box_m, box_n)                            \
    DECLARE_GEOMETRY(name, Kernel::BM, Kernel::BN, Kernel::BK, Kernel::THREADS,      \
                     sizeof(Kernel::Shared), Kernel::BLOCKS_PER_SM, Kernel::CLUSTER, \
                     /*uses_pdl=*/HOPPER_BUILD, box_m, box_n)
