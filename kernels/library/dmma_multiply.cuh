// The multiply for f64, on the tensor cores. They round as fused multiply-adds do, and
// on an A100 or H100 are twice as fast.
#pragma once

#include "library/cp_async_main_loop.cuh"
#include "library/deep_dmma.cuh"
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

    static constexpr int M = WM / MMA_M, N = WN / MMA_N;
    double acc[M][N][4] = {};
    const Coord corner = warp_corner<BN, WM, WN>();

    // Each instruction shares an operand with the one before it.
    template <Order A, Order B>
    DEVICE void add_stage(const Stage& stage, int depth, Orders<A, B>) {
        if (depth <= 0) return;
        const int row = corner.row + lane_id() / 4, col = corner.col + lane_id() / 4;
#pragma unroll
        for (int done = 0; done < BK; done += DEEP_DMMA_K) {
            const auto k = [&](int step) { return done + step * DMMA_K + lane_id() % 4; };
            double b[N][DMMA_STEPS];
#pragma unroll
            for (int j = 0; j < N * DMMA_STEPS; ++j)
                b[j / DMMA_STEPS][j % DMMA_STEPS] =
                    stage.b.template element<B>(col + j / DMMA_STEPS * MMA_N, k(j % DMMA_STEPS));
#pragma unroll
            for (int i = 0; i < M; ++i) {
                double a[DMMA_STEPS][2];
#pragma unroll
                for (int h = 0; h < 2 * DMMA_STEPS; ++h)
                    a[h / 2][h % 2] =
                        stage.a.template element<A>(row + i * MMA_M + h % 2 * 8, k(h / 2));
#pragma unroll
                for (int turn = 0; turn < N; ++turn) {
                    const int j = i % 2 == 0 ? turn : N - 1 - turn;
                    deep_dmma(acc[i][j], a, b[j]);
                }
            }
        }
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue&, const TensorMap&) {
        store_f64(p, acc, {work.corner.row + corner.row, work.corner.col + corner.col}, work.layer);
    }

    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(WM % MMA_M == 0 && WN % MMA_N == 0 && BK % DEEP_DMMA_K == 0,
                  "a warp takes whole mmas");
};

// Makes a tile kernel of the file's Multiply. After the name come CpAsyncMainLoop's arguments.
#define DMMA_KERNEL(name, ...)                                    \
    using Kernel = CpAsyncMainLoop<Multiply, __VA_ARGS__>;        \
    DECLARE_TILE_GEOMETRY(name, Kernel, /*box_m=*/0, /*box_n=*/0) \
    COPY_ENTRY(name##_f64, Kernel)
