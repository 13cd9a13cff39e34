// Fills a tile in shared memory from an operand of any type, order and alignment, which are known
// only at run time. The rungs' copies know the order when they are compiled, and need 16 bytes.
#pragma once

#include "library/tile_params.cuh"

// LINES of LENGTH elements, of which element i of line j goes to j * DOWN + i * ACROSS in the tile.
// Neighbouring threads take about WANTED_RUN elements of a line, and the next ones the next line's.
template <int THREADS, typename T, int LINES, int LENGTH, int DOWN, int ACROSS, int WANTED_RUN,
          bool ALONG_K>
class LineCopy {
  public:
    // Arrives on `full` once this thread's share has landed, in copies as wide as `alignment`
    // allows. Beyond the end of k it writes zeros. What it leaves beyond the other edge reaches
    // only accumulators that lie outside C.
    static DEVICE void start(T* tile, Matrix<RowMajor, T> source, int alignment, unsigned thread,
                             Barrier& full) {
        constexpr int WIDEST = sizeof(float4) / sizeof(T);
        if constexpr (ACROSS == 1) {
            if (alignment == sizeof(float4)) return start<WIDEST>(tile, source, thread, full);
            if (WIDEST > 2 && alignment > int{sizeof(T)})
                return start<2>(tile, source, thread, full);
        }
        if constexpr (sizeof(T) < sizeof(float)) {
            gather(tile, source, thread, full);
        } else {
            start<1>(tile, source, thread, full);
        }
    }

  private:
    // The memory delivers short lines of 16 bits faster if it is asked for more at a time.
    static constexpr bool AHEAD = sizeof(T) == 2 && LENGTH <= 128;

    // A thread's copies of WIDTH elements: RUNS in each of its lines.
    template <int WIDTH>
    struct ThreadCopy {
        static constexpr int AT_ONCE = THREADS * WIDTH;
        static constexpr int RUN =
            std::max(std::min({WANTED_RUN, LENGTH, AT_ONCE}), AT_ONCE / LINES);
        static constexpr int LINES_AT_ONCE = AT_ONCE / RUN, RUNS = LENGTH / RUN;
        static constexpr int UNROLL = std::max(16 / RUNS, 1);
        static_assert(LENGTH % RUN == 0 && LINES % LINES_AT_ONCE == 0,
                      "the threads must share a tile's copy evenly");

        Matrix<RowMajor, T> source;
        T* first;

        DEVICE ThreadCopy(T* tile, Matrix<RowMajor, T> all, unsigned thread) {
            const int line = thread * WIDTH / RUN, along = thread * WIDTH % RUN;
            source = all.from(line, along), first = tile + line * DOWN + along * ACROSS;
        }
    };

    template <int WIDTH>
    static DEVICE void start(T* tile, Matrix<RowMajor, T> source, unsigned thread, Barrier& full) {
        const ThreadCopy<WIDTH> copy(tile, source, thread);
        pdl_wait();
        source.covers(LINES, LENGTH) ? start<WIDTH, true>(copy) : start<WIDTH, false>(copy);
        barrier_arrive_after_copies(full);
    }

    // A short loop, which leaves the instruction cache to the consumers.
    template <int WIDTH, bool WHOLE>
    static DEVICE void start(const ThreadCopy<WIDTH>& copy) {
        using Copy = ThreadCopy<WIDTH>;
        const T* from = copy.source.data;
        const int lines = WHOLE || !ALONG_K ? LINES : min(LINES, copy.source.rows);
        // Floats that stay along k are for the tensor cores, which leave the copies little time.
        [[maybe_unused]] constexpr int RAGGED_UNROLL =
            std::is_same_v<T, float> && ACROSS == 1 ? 4 : 1;
#pragma unroll(WHOLE || !ALONG_K ? Copy::UNROLL : RAGGED_UNROLL)
        for (int line = 0; line < lines; line += Copy::LINES_AT_ONCE) {
#pragma unroll
            for (int along = 0; along < LENGTH; along += Copy::RUN) {
                const uint32_t offset = (line * DOWN + along * ACROSS) * sizeof(T);
                cp_async<WIDTH * sizeof(T), AHEAD>(
                    shared_address(copy.first) + offset, from + along,
                    WHOLE || (along < copy.source.cols && (ALONG_K || line < copy.source.rows)));
            }
            from += Copy::LINES_AT_ONCE * copy.source.ld;
        }
    }

    // cp.async takes no less than 4 bytes, so lone 16-bit elements go through registers. All the
    // loads go out before the first store waits for one.
    static DEVICE void gather(T* tile, Matrix<RowMajor, T> source, unsigned thread, Barrier& full) {
        using Copy = ThreadCopy<2>;
        const Copy copy(tile, source, thread);
        pdl_wait();
        uint16_t halves[LINES / Copy::LINES_AT_ONCE][Copy::RUNS][2];
        const T* from = copy.source.data;
#pragma unroll
        for (int i = 0; i < LINES / Copy::LINES_AT_ONCE; ++i) {
#pragma unroll
            for (int j = 0; j < 2 * Copy::RUNS; ++j) {
                const int along = j / 2 * Copy::RUN + j % 2;
                const bool inside = copy.source.contains(i * Copy::LINES_AT_ONCE, along);
                halves[i][j / 2][j % 2] = inside ? from[along].bits : 0;
            }
            from += Copy::LINES_AT_ONCE * copy.source.ld;
        }
#pragma unroll
        for (int i = 0; i < LINES / Copy::LINES_AT_ONCE; ++i) {
#pragma unroll
            for (int j = 0; j < Copy::RUNS; ++j) {
                T* pair = copy.first + i * Copy::LINES_AT_ONCE * DOWN + j * Copy::RUN;
                *reinterpret_cast<Pair*>(pair) = halves[i][j][0] | Pair{halves[i][j][1]} << 16;
            }
        }
        barrier_arrive(full);
    }
};

// SIDE rows of A, or of B transposed, by BK of k, in the order that they have in global memory. PAD
// elements after each line shift the next to other banks, or PAD_ACROSS if the lines run across k.
template <typename T, int SIDE, int BK, int PAD, int PAD_ACROSS = PAD>
struct NativeLayoutTile {
    alignas(sizeof(float4)) T at[std::max(SIDE * (BK + PAD), BK*(SIDE + PAD_ACROSS))];

    template <int THREADS>
    using AlongK = LineCopy<THREADS, T, SIDE, BK, BK + PAD, 1, 128 / sizeof(T), true>;
    template <int THREADS>
    using AcrossK = LineCopy<THREADS, T, BK, SIDE, SIDE + PAD_ACROSS, 1, 128 / sizeof(T), false>;

    DEVICE T* first() { return at; }

    template <Order ORDER>
    DEVICE const T& element(int row, int k) const {
        return at[ORDER == RowMajor ? row * (BK + PAD) + k : k * (SIDE + PAD_ACROSS) + row];
    }
};

// Starts one thread's share, among THREADS, of the tile at `corner` in a matrix of an input. Both
// that and its `sides` are in rows and k.
template <int THREADS, typename Tile, typename T>
DEVICE void start_tile(Tile& tile, const TileInput& input, const T* matrix, Coord sides,
                       Coord corner, unsigned thread, Barrier& full) {
    if (input.order == RowMajor) {
        const Matrix<RowMajor, T> lines = {matrix, input.ld, sides.row, sides.col,
                                           /*aligned=*/false};
        Tile::template AlongK<THREADS>::start(tile.first(), lines.from(corner.row, corner.col),
                                              input.alignment_of(matrix), thread, full);
    } else {
        const Matrix<RowMajor, T> lines = {matrix, input.ld, sides.col, sides.row,
                                           /*aligned=*/false};
        Tile::template AcrossK<THREADS>::start(tile.first(), lines.from(corner.col, corner.row),
                                               input.alignment_of(matrix), thread, full);
    }
}

// The same for one thread, on Hopper, from an input that has a map. TMA's boxes take in the
// padding, and fill it with the elements that follow.
template <typename T, int SIDE, int BK, int PAD, int PAD_ACROSS>
DEVICE void load_box(NativeLayoutTile<T, SIDE, BK, PAD, PAD_ACROSS>& tile, const TileInput& input,
                     const TensorMap& map, int batch_index, Coord corner, Barrier& full) {
    const bool is_along_k = input.order == RowMajor;
    const int elements = is_along_k ? SIDE * (BK + PAD) : BK * (SIDE + PAD_ACROSS);
    barrier_arrive_expecting(full, elements * sizeof(T));
    tma_load(shared_address(&tile), map, input.matrices.stride == 0 ? 0 : batch_index,
             is_along_k ? corner.row : corner.col, is_along_k ? corner.col : corner.row, full);
}
