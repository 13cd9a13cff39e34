// The multiply for f16 and bf16 that takes its operands at any alignment, and so needs
// no packing. It multiplies as the rung `mma-ldmatrix` does.
#pragma once

#include "library/cp_async_main_loop.cuh"
#include "library/fragment_epilogue.cuh"

// A block has ROWS x COLS accumulators and steps by DEPTH of k. A warp has WM x WN.
template <typename T, int ROWS, int COLS, int DEPTH, int WM, int WN>
struct MmaMultiply : FragmentMultiply {
    using Element = T;
    static constexpr int BM = ROWS, BN = COLS, BK = DEPTH;
    static constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;

    // With a chunk of padding, the eight lines of an ldmatrix's block span the banks once.
    struct Stage {
        NativeLayoutTile<T, BM, BK, CHUNK> a;
        NativeLayoutTile<T, BN, BK, CHUNK> b;
    };

    Fragment acc[WM / MMA_M][WN / MMA_N] = {};
    const Coord corner = warp_corner<BN, WM, WN>();

    template <Order A, Order B>
    DEVICE void add_stage(const Stage& stage, int depth, Orders<A, B>) {
        // An mma wants the blocks of A down and then across, and those of B across and then down.
        const int minor = lane_id() / 8 % 2 * 8, major = lane_id() / 16 * 8;
#pragma unroll
        for (int k = 0; k < BK; k += MMA_K) {
            if (k % RUN == 0 && k >= depth) return;
            Pair b[WN / 16][4];
#pragma unroll
            for (int j = 0; j < WN / 16; ++j) {
                load<B>(b[j], stage.b, corner.col + j * 16 + major, k + minor);
            }
#pragma unroll
            for (int i = 0; i < WM / 16; ++i) {
                Pair a[4];
                load<A>(a, stage.a, corner.row + i * 16 + minor, k + major);
#pragma unroll
                for (int j = 0; j < WN / MMA_N; ++j) {
                    mma<T>(acc[i][j], a, {b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]});
                }
            }
        }
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue&, const TensorMap&) {
        const int top = work.corner.row + corner.row, left = work.corner.col + corner.col;
#pragma unroll
        for (int i = 0; i < WM / MMA_M; ++i) {
            store_fragments<T>(p, acc[i], {top + i * MMA_M, left}, work.layer);
        }
    }

  private:
    // The k that is multiplied between two tests for its end. The loads of such a run go ahead of
    // its mmas, and on an A100 a longer one would spill.
    static constexpr int RUN = HOPPER_BUILD ? 64 : 32;

    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(WM % 16 == 0 && WN % 16 == 0, "an ldmatrix loads 16 rows of a warp's tile");

    // Each eighth of the warp says at which row and k one of four 8x8 blocks starts.
    template <Order ORDER, typename Tile>
    static DEVICE void load(Pair (&blocks)[4], const Tile& tile, int row, int k) {
        const int line = lane_id() % 8;
        const T& first = ORDER == RowMajor ? tile.template element<ORDER>(row + line, k)
                                           : tile.template element<ORDER>(row, k + line);
        ldmatrix<ORDER == ColMajor>(blocks, shared_address(&first));
    }
};

// Makes a tile kernel of the file's Multiply<T>. After the name come CpAsyncMainLoop's arguments.
#define MMA_KERNEL(name, ...)                                          \
    template <typename T>                                              \
    using Kernel = CpAsyncMainLoop<Multiply<T>, __VA_ARGS__>;          \
    DECLARE_TILE_GEOMETRY(name, Kernel<F16>, /*box_m=*/0, /*box_n=*/0) \
    COPY_ENTRY(name##_f16, Kernel<F16>)                                \
    COPY_ENTRY(name##_bf16, Kernel<BF16>)
