// The multiply for f64, on the tensor cores. They round as fused multiply-adds do, and
// on an A100 or H100 are twice as fast.
#pragma once

#include "library/cp_async_main_loop.cuh"
#include "library/deep_dmma.cuh"
#include "library/f64_epilogue.cuh"

// A block has ROWS x COLS accumulators and steps by DEPTH of k. A warp has WM x WN, and an
// instruction takes STEPS times 4 of k.
template <int ROWS, int COLS, int DEPTH, int WM, int WN, int STEPS = 1>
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

    // The multiplies run one row of fragments behind the loads, across stages too. A fragment of B
    // is loaded as soon as the last row is done with the one before.
    template <Order A, Order B>
    DEVICE void add_stage(const Stage& stage, int depth, Orders<A, B>) {
        if (depth <= 0) return;
        const int row = corner.row + lane_id() / 4, col = corner.col + lane_id() / 4;
#pragma unroll
        for (int done = 0; done < BK; done += STEPS * DMMA_K) {
            const auto k = [&](int step) { return done + step * DMMA_K + lane_id() % 4; };
#pragma unroll
            for (int i = 0; i < M; ++i) {
                RowOfA next;
#pragma unroll
                for (int h = 0; h < 2 * STEPS; ++h)
                    next.at[h / 2][h % 2] =
                        stage.a.template element<A>(row + i * MMA_M + h % 2 * 8, k(h / 2));
#pragma unroll
                for (int j = 0; j < N; ++j) {
                    deep_dmma(acc[(i + M - 1) % M][j], a.at, b[j]);
                    if (i > 0) continue;
#pragma unroll
                    for (int step = 0; step < STEPS; ++step)
                        b[j][step] = stage.b.template element<B>(col + j * MMA_N, k(step));
                }
                a = next;
            }
        }
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue&, const TensorMap&) {
#pragma unroll
        for (int j = 0; j < N; ++j) deep_dmma(acc[M - 1][j], a.at, b[j]);
        store_f64(p, acc, {work.corner.row + corner.row, work.corner.col + corner.col}, work.layer);
    }

  private:
    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(WM % MMA_M == 0 && WN % MMA_N == 0 && BK % (STEPS * DMMA_K) == 0,
                  "a warp takes whole mmas");

    // Not yet multiplied. The zeros make the first row add nothing.
    struct RowOfA {
        double at[STEPS][2];
    } a = {};
    double b[N][STEPS] = {};
};

// Makes a tile kernel of the file's Multiply. After the name come CpAsyncMainLoop's arguments.
#define DMMA_KERNEL(name, ...)                                    \
    using Kernel = CpAsyncMainLoop<Multiply, __VA_ARGS__>;        \
    DECLARE_TILE_GEOMETRY(name, Kernel, /*box_m=*/0, /*box_n=*/0) \
    COPY_ENTRY(name##_f64, Kernel)
