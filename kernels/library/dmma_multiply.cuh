// The multiply for f64, on the tensor cores. They round as fused multiply-adds do, and
// on an A100 or H100 are twice as fast.
#pragma once

#include "library/cp_async_main_loop.cuh"
#include "library/f64_epilogue.cuh"

// A block has ROWS x COLS accumulators and steps by DEPTH of k. A warp has WM x WN.
template <int ROWS, int COLS, int DEPTH, int WM, int WN>
struct DmmaMultiply : FragmentMultiply {
    using Element = double;
    static constexpr int BM = ROWS, BN = COLS, BK = DEPTH;
    static constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;

    // Half a warp loads 4x4 elements, which with this padding span the banks once in either order.
    struct Stage {
        NativeLayoutTile<double, BM, BK, 4> a;
        NativeLayoutTile<double, BN, BK, 4> b;
    };

    double acc[WM / MMA_M][WN / MMA_N][4] = {};
    const Coord corner = warp_corner<BN, WM, WN>();

    // As in common/warp_tile.cuh, the multiplies run one step behind the loads.
    template <Order A, Order B>
    DEVICE void add_stage(const Stage& stage, int depth, Orders<A, B>) {
        if (depth <= 0) return;
        const int row = corner.row + lane_id() / 4, col = corner.col + lane_id() / 4;
#pragma unroll
        for (int done = 0; done < BK; done += DMMA_K) {
            const int k = done + lane_id() % 4;
            Fragments next;
#pragma unroll
            for (int j = 0; j < WN / MMA_N; ++j)
                next.b[j] = stage.b.template element<B>(col + j * MMA_N, k);
#pragma unroll
            for (int i = 0; i < WM / 8; ++i)
                next.a[i / 2][i % 2] = stage.a.template element<A>(row + i * 8, k);
            add_loaded();
            loaded = next;
        }
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue&, const TensorMap&) {
        add_loaded();
        store_f64(p, acc, {work.corner.row + corner.row, work.corner.col + corner.col}, work.layer);
    }

  private:
    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(WM % MMA_M == 0 && WN % MMA_N == 0 && BK % DMMA_K == 0,
                  "a warp takes whole mmas");

    struct Fragments {
        double a[WM / MMA_M][2], b[WN / MMA_N];
    };

    Fragments loaded = {};  // Not yet multiplied. The zeros make the first step add nothing.

    DEVICE void add_loaded() {
#pragma unroll
        for (int i = 0; i < WM / MMA_M; ++i) {
#pragma unroll
            for (int j = 0; j < WN / MMA_N; ++j) dmma(acc[i][j], loaded.a[i], loaded.b[j]);
        }
    }
};

// Makes a tile kernel of the file's Multiply. After the name come CpAsyncMainLoop's arguments.
#define DMMA_KERNEL(name, ...)                                    \
    using Kernel = CpAsyncMainLoop<Multiply, __VA_ARGS__>;        \
    DECLARE_TILE_GEOMETRY(name, Kernel, /*box_m=*/0, /*box_n=*/0) \
    COPY_ENTRY(name##_f64, Kernel)
