// Rung 4: swizzled tiles.
//
// Rung 3 pads its lines against bank conflicts, and then reads half as much again from the L2 cache
// as its tiles hold: cp.async is at its best when it fills whole, aligned runs of 128 bytes. Here
// the lines have no padding, and their chunks change places by the line's number. The same chunk of
// eight lines, which is what ldmatrix reads, then still spans the banks once.
//
//     line 0   0 1 2 3 4 5 6 7
//     line 1   1 0 3 2 5 4 7 6
//     line 2   2 3 0 1 6 7 4 5
//
// Watch in Nsight Compute: a third less is read from the L2 cache, with no new bank conflicts.

#include "common/half_launch.cuh"
#include "common/tile_order.cuh"

namespace {

constexpr int BM = 128, BN = 128, BK = 64;
constexpr int WM = 64, WN = 32;
constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;
static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
static_assert(WM % 16 == 0 && WN % 16 == 0 && BK % 16 == 0, "an ldmatrix loads 16x16 elements");

// SIDE rows of A, or of B transposed, by BK. Its lines are the matrix's own.
template <Order ORDER, int SIDE>
struct Tile {
    static constexpr int LINES = ORDER == RowMajor ? SIDE : BK, LENGTH = SIDE * BK / LINES;
    static constexpr int PER_LINE = LENGTH / CHUNK, LINES_AT_ONCE = THREADS / PER_LINE;
    static_assert(THREADS % PER_LINE == 0 && LINES % LINES_AT_ONCE == 0,
                  "the threads must share a tile's copy evenly");
    static_assert(PER_LINE % 8 == 0, "chunks change places in groups of eight");

    alignas(8 * sizeof(float4)) uint16_t at[LINES][LENGTH];

    // Where the chunk that starts at this element of a line is kept.
    __device__ __forceinline__ uint32_t address(unsigned line, unsigned along) const {
        const unsigned chunk = along / CHUNK ^ line % 8;
        return shared_address(&at[line][chunk * CHUNK]);
    }

    // Starts filling it from the top left of `source`, with zeros beyond its edges.
    template <typename T>
    __device__ __forceinline__ void start_fill(Matrix<ORDER, T> source) {
        const int line = threadIdx.x / PER_LINE, along = threadIdx.x % PER_LINE * CHUNK;
        const auto lines = source.as_lines().from(line, along);
        const int bytes = min(max(lines.cols, 0), CHUNK) * sizeof(T);
#pragma unroll
        for (int i = 0; i < LINES; i += LINES_AT_ONCE) {
            cp_async_chunk(address(line + i, along), lines.address(i, 0),
                           i < lines.rows ? bytes : 0);
        }
    }

    // Loads four 8x8 blocks. Each quarter of the warp says at which row and k one of them starts.
    __device__ __forceinline__ void load_blocks(Pair (&blocks)[4], int row, int k) const {
        const int i = lane_id() % 8;
        const uint32_t line = ORDER == RowMajor ? address(row + i, k) : address(k + i, row);
        ldmatrix<ORDER == ColMajor>(blocks, line);
    }
};

template <Order A, Order B, typename T>
__device__ __forceinline__ void hgemm(Matrix<A, T> a, Matrix<B, T> b, HalfOutput<T> c) {
    __shared__ Tile<A, BM> a_tile;
    __shared__ Tile<transpose(B), BN> b_tile;
    const Coord corner = block_corner<BM, BN>(c.cols);
    const int warp = warp_id(), top = warp / (BN / WN) * WM, left = warp % (BN / WN) * WN;

    // An mma wants the blocks of A down and then across, and those of B across and then down.
    const int minor = lane_id() / 8 % 2 * 8, major = lane_id() / 16 * 8;
    Fragment sums[WM / MMA_M][WN / MMA_N] = {};
    for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
        a_tile.start_fill(a.from(corner.row, step * BK));
        b_tile.start_fill(b.transposed().from(corner.col, step * BK));
        cp_async_commit();
        cp_async_wait<0>();
        __syncthreads();

#pragma unroll
        for (int k = 0; k < BK; k += MMA_K) {
            Pair of_a[WM / 16][4], of_b[WN / 16][4];
#pragma unroll
            for (int i = 0; i < WM / 16; ++i)
                a_tile.load_blocks(of_a[i], top + i * 16 + minor, k + major);
#pragma unroll
            for (int j = 0; j < WN / 16; ++j)
                b_tile.load_blocks(of_b[j], left + j * 16 + major, k + minor);
#pragma unroll
            for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
                for (int j = 0; j < WN / 16; ++j) {
                    mma<T>(sums[i][2 * j], of_a[i], {of_b[j][0], of_b[j][1]});
                    mma<T>(sums[i][2 * j + 1], of_a[i], {of_b[j][2], of_b[j][3]});
                }
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < WM / MMA_M; ++i) {
        c.store(sums[i], {corner.row + top + i * MMA_M, corner.col + left});
    }
}

}  // namespace

HGEMM_RUNG(mma_swizzled, BM, BN, BK, THREADS, /*dynamic shared bytes=*/0, /*blocks_per_sm=*/2)
