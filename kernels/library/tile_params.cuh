// What the host and the tile kernels agree on. A tile kernel is a main loop with a scheduler, a
// multiply and an epilogue, at one size of tile.
#pragma once

#include "common/half_launch.cuh"
#include "library/divisor.cuh"
#include "library/structure.cuh"

// A, or B transposed, so that k runs along its rows.
struct HOST_TYPE TileInput {
    Matrices matrices;  // The wgmma main loop takes no array of pointers.
    int64_t ld;         // Elements to the next line.
    int alignment;      // As alignment_of(), as far as the host can tell.
    Order order;
    bool has_map;  // For a main loop that copies by TMA only where it can.

    template <typename T>
    DEVICE const T* matrix(int batch_index) const {
        return matrices.at<const T>(batch_index);
    }

    // That of an f32 operand with this order.
    template <Order ORDER>
    DEVICE Matrix<ORDER> floats(int batch_index, int rows, int k) const {
        const float* data = matrix<float>(batch_index);
        return {data, ld, rows, k, quads_aligned(data, ld)};
    }

    // Bytes, at most 16, of which the start and the end of every line of a matrix() are multiples.
    DEVICE int alignment_of(const void* matrix) const {
        const uint32_t bits = uint32_t(reinterpret_cast<uintptr_t>(matrix)) | alignment;
        return bits & -bits;
    }
};

// The tiles that reach the lower triangle, where no others are needed. scheduler.cuh draws them.
struct HOST_TYPE LowerTiles {
    int step;          // The columns that each row of tiles adds, or 0 if all the tiles are needed.
    int band_step;     // The columns of tiles that each band adds.
    int corner_tiles;  // Of the first band.
};

// scheduler.cuh explains work tiles, layers and bands.
struct HOST_TYPE TileParams {
    TileInput a, b;
    Matrices c;  // The layers of the output, which is the epilogue's D.
    int64_t ldc;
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
    EpilogueParams epilogue;   // With several splits of k, it is the identity.
    LowerTiles lower;
    StructureParams structure;  // For the kernel that takes any.
    const uint32_t* is_done;    // For f64: unless it is null, whether another kernel has the work.

    template <typename Element>
    DEVICE Element* layer(int number) const {
        return c.at<Element>(number);
    }

    // Whether the output is f32, in a product of T.
    template <typename T>
    DEVICE bool stores_floats() const {
        return std::is_same_v<T, float> || c_is_f32;
    }

    // For results that the epilogue has been applied to: it stores them as they are.
    template <typename T>
    DEVICE HalfOutput<T> output(int number) const {
        return {{1.0f, 0.0f}, layer<void>(number), ldc, m, n, stores_floats<T>()};
    }

    // Applies the epilogue to one accumulator and stores it. Does nothing outside the output.
    template <typename Element>
    DEVICE void store(int number, int row, int col, AccumulatorOf<Element> acc) const {
        if (row >= m || col >= n) return;
        epilogue.update(layer<Element>(number)[row * ldc + col], acc, number, {row, col});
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
