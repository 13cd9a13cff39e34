// A tile of an operand in shared memory, and the copies that fill it and return when it is done.
#pragma once

#include "common/matrix.cuh"
#include "common/ptx.cuh"

// PAD floats after each row shift the next row to other banks.
template <int ROWS, int COLS, int PAD = 0>
struct Tile {
    alignas(sizeof(float4)) float at[ROWS][COLS + PAD];
    static_assert((COLS + PAD) % QUAD == 0, "every row of a tile must start on 16 bytes");
};

// In floats. Global memory moves in sectors, four to a cache line.
constexpr int SECTOR = 8, CACHE_LINE = 32;

DEVICE void load_quad(float* destination, const float* source) {
    const float4 quad = *reinterpret_cast<const float4*>(source);
    destination[0] = quad.x, destination[1] = quad.y;
    destination[2] = quad.z, destination[3] = quad.w;
}

// Shares a ROWS x COLS tile out among THREADS threads in pieces of WIDTH floats, so that
// neighbouring threads read neighbouring addresses. A thread's pieces lie at first() + offset(i).
//
//     RowMajor: a cache line across,     ColMajor: a sector down,
//     then the next row                  then the next column
//       0 1 2 3 4 5 6 7                    0 2 4 6
//       8 9 . . . . . .                    1 3 5 7
template <int THREADS, Order ORDER, int ROWS, int COLS, int WIDTH>
struct Share {
    static constexpr bool ALONG_ROWS = ORDER == RowMajor;
    static constexpr int LINES = ALONG_ROWS ? ROWS : COLS, LENGTH = ALONG_ROWS ? COLS : ROWS;

    // All the threads together take a patch of LINES_AT_ONCE lines, RUN floats of each. Runs are
    // kept short: a piece further along a line costs no arithmetic, and one in another line does.
    static constexpr int WIDEST = THREADS * WIDTH;
    static constexpr int SHORTEST = ALONG_ROWS ? std::min(CACHE_LINE, LENGTH) : SECTOR;
    static constexpr int RUN = std::max(SHORTEST, WIDEST / LINES);
    static constexpr int LINES_AT_ONCE = WIDEST / RUN, RUNS = LENGTH / RUN;
    static constexpr int PIECES = ROWS * COLS / WIDEST;
    static_assert(WIDEST % RUN == 0 && LENGTH % RUN == 0 && LINES % LINES_AT_ONCE == 0,
                  "the threads must share a tile's copy evenly");

    static DEVICE Coord first(unsigned thread) {
        return place(thread * WIDTH / RUN, thread * WIDTH % RUN);
    }

    static DEVICE Coord offset(int piece) {
        return place(piece / RUNS * LINES_AT_ONCE, piece % RUNS * RUN);
    }

  private:
    static DEVICE Coord place(int line, int along) {
        return ALONG_ROWS ? Coord{line, along} : Coord{along, line};
    }
};

// Fills a tile that may reach past the edges of `source`, or lie at any alignment. Eight loads in
// flight are enough, and leave the registers to the sums.
template <int THREADS, Order ORDER, int ROWS, int COLS, int PAD>
DEVICE void copy_ragged(Tile<ROWS, COLS, PAD>& tile, Matrix<ORDER> source) {
    using ThreadMap = Share<THREADS, ORDER, ROWS, COLS, 1>;
    const Coord first = ThreadMap::first(opaque(thread_id()));
    const Matrix<ORDER> from_first = source.from(first.row, first.col);
#pragma unroll 8
    for (int i = 0; i < ThreadMap::PIECES; ++i) {
        const auto [row, col] = ThreadMap::offset(i);
        tile.at[first.row + row][first.col + col] = from_first.or_zero(row, col);
    }
}

// Fills a tile from the top left of `source`, one float to an instruction.
template <int THREADS, Order ORDER, int ROWS, int COLS>
DEVICE void copy_floats(Tile<ROWS, COLS>& tile, Matrix<ORDER> source) {
    if (!source.covers(ROWS, COLS)) return copy_ragged<THREADS>(tile, source);

    using ThreadMap = Share<THREADS, ORDER, ROWS, COLS, 1>;
    const Coord first = ThreadMap::first(thread_id());
    const Matrix<ORDER> from_first = source.from(first.row, first.col);
#pragma unroll
    for (int i = 0; i < ThreadMap::PIECES; ++i) {
        const auto [row, col] = ThreadMap::offset(i);
        tile.at[first.row + row][first.col + col] = from_first(row, col);
    }
}

// A thread's share of a tile, on its way from global to shared memory four floats at a time.
template <int THREADS, Order ORDER, int ROWS, int COLS>
struct Quads {
    using ThreadMap = Share<THREADS, ORDER, ROWS, COLS, QUAD>;
    float4 quads[ThreadMap::PIECES];

    DEVICE explicit Quads(Matrix<ORDER> source) {
        const Coord first = ThreadMap::first(thread_id());
        const Matrix<ORDER> from_first = source.from(first.row, first.col);
#pragma unroll
        for (int i = 0; i < ThreadMap::PIECES; ++i) {
            quads[i] = from_first.quad(ThreadMap::offset(i).row, ThreadMap::offset(i).col);
        }
    }

    // A quad of a ColMajor source runs down a column of the tile, and is stored float by float.
    template <int PAD>
    DEVICE void store(Tile<ROWS, COLS, PAD>& tile) const {
        const Coord first = ThreadMap::first(thread_id());
#pragma unroll
        for (int i = 0; i < ThreadMap::PIECES; ++i) {
            const int row = first.row + ThreadMap::offset(i).row,
                      col = first.col + ThreadMap::offset(i).col;
            if constexpr (ORDER == RowMajor) {
                *reinterpret_cast<float4*>(&tile.at[row][col]) = quads[i];
            } else {
                tile.at[row][col] = quads[i].x, tile.at[row + 1][col] = quads[i].y;
                tile.at[row + 2][col] = quads[i].z, tile.at[row + 3][col] = quads[i].w;
            }
        }
    }
};

// The copies of rung 6, as rung 7 uses them: fills the tiles of A and B, both with k as the row.
// All the loads go out before the first store waits for one.
template <int THREADS, Order ORDER_A, Order ORDER_B, int BM, int BN, int BK, int PAD>
DEVICE void copy_quads(Tile<BK, BM, PAD>& tile_a, Matrix<ORDER_A> a, Tile<BK, BN, PAD>& tile_b,
                       Matrix<ORDER_B> b) {
    if (a.covers_in_quads(BK, BM) && b.covers_in_quads(BK, BN)) {
        const Quads<THREADS, ORDER_A, BK, BM> quads_a(a);
        const Quads<THREADS, ORDER_B, BK, BN> quads_b(b);
        quads_a.store(tile_a);
        quads_b.store(tile_b);
    } else {
        copy_ragged<THREADS>(tile_a, a);
        copy_ragged<THREADS>(tile_b, b);
    }
}
