// A team's hold on the lines of a tile: 16-byte loads, whatever their alignment.
//
// A line need not start on 16 bytes. But the lines that one team takes are a multiple of 16 bytes
// apart, so a strip falls into the same whole chunks in each of them, with the same fringes at its
// ends. A lane owns some of the chunks and at most one element of a fringe. It meets the same
// positions in every line, and so can keep their sums in registers.
//
//     memory   | . . a b | c d e f | g h i j | k l m n | o . . . |
//     lane           0 1      0         1         2      2
//                  fringe  \-------- chunks --------/  fringe
#pragma once

#include "level2/params.cuh"

// Shared memory holds a tile's factors: the element of x for each of its lines.
constexpr int FACTOR_BYTES = 8 << 10;

// For the whole block, before a sync_block. There are zeros after the last up to a multiple of
// `step`, which is a power of two.
template <typename T, int THREADS>
DEVICE void load_factors(const MatVecParams& p, const MatrixTile& tile, int step,
                         AccumulatorOf<T>* factors) {
    for (int index = thread_id(); index < ((tile.lines + step - 1) & -step); index += THREADS) {
        factors[index] = index < tile.lines
                             ? p.for_axpy(p.x.at<T>(p.distribution.global(tile.first_line + index)))
                             : AccumulatorOf<T>{};
    }
}

// A lane's chunks lie a warp apart. Its team has a lane for each element that the fringes can have.
template <typename T, int THREADS, int CHUNKS>
class Lane {
  public:
    using Acc = AccumulatorOf<T>;
    static constexpr int SIZE = Chunk<T>::SIZE, IN_CHUNKS = CHUNKS * SIZE;
    static constexpr int ELEMENTS = IN_CHUNKS + (SIZE > 1);

    // Its elements of one line, with zeros for those that it does not have.
    struct Share {
        Chunk<T> chunks[CHUNKS];
        T fringe;

        DEVICE Acc operator[](int i) const {
            return widen(i < IN_CHUNKS ? chunks[i / SIZE].at[i % SIZE] : fringe);
        }
    };

    const Team team;
    Acc axpys[ELEMENTS] = {};

    DEVICE Lane(const MatVecParams& p, const MatrixTile& tile, Team team) : team(team) {
        const ChunkSplit split(tile.line<T>(p, team.index), tile.width);
        first = split.body.begin +
                (team.rank / WARP_SIZE * WARP_SIZE * CHUNKS + team.rank % WARP_SIZE) * SIZE;
        end = split.body.end;
        fringe = split.fringe(team.rank);
        has_fringe = fringe < tile.width;
    }

    // Of its element i, from the strip's start, if it has that.
    DEVICE int position(int i) const { return i < IN_CHUNKS ? first + offset(i) : fringe; }
    DEVICE bool has(int i) const {
        return i < IN_CHUNKS ? offset(i / SIZE * SIZE) < end - first : has_fringe;
    }
    DEVICE bool has(int i, Span span) const {
        if (i == IN_CHUNKS) return span.contains(fringe);
        return Span{span.begin - first, min(span.end, end) - first}.contains(offset(i));
    }

    // `line` is where the strip starts in it.
    DEVICE Share load(const T* line, bool is_wanted) const {
        Share share = {};
#pragma unroll
        for (int c = 0; c < CHUNKS; ++c) {
            share.chunks[c] =
                load_chunk(line + first + offset(c * SIZE), is_wanted && has(c * SIZE));
        }
        if (SIZE > 1 && is_wanted && has_fringe) share.fringe = line[fringe];
        return share;
    }

    // Reads nothing outside a span within the strip, and so takes an element at a time.
    DEVICE Share load_within(const T* line, Span span) const {
        Share share = {};
#pragma unroll
        for (int i = 0; i < IN_CHUNKS; ++i) {
            if (has(i, span)) share.chunks[i / SIZE].at[i % SIZE] = (line + first)[offset(i)];
        }
        if (SIZE > 1 && has(IN_CHUNKS, span)) share.fringe = line[fringe];
        return share;
    }

    // Adds up the axpys of all the block's teams, in pairs. `scratch` has space for those of every
    // thread's chunks, and may be in other use until the whole block has called.
    DEVICE void put_axpys(const MatVecParams& p, const MatrixTile& tile, Acc* scratch) const {
        const int longest = IN_CHUNKS * team.size;
        sync_block();
#pragma unroll
        for (int i = 0; i < ELEMENTS; ++i) {
            if (has(i)) scratch[team.index * longest + position(i)] = axpys[i];
        }
        sync_block();
        for (int half = THREADS * IN_CHUNKS / 2; half >= longest; half /= 2) {
#pragma unroll 1
            for (int i = thread_id(); i < half; i += THREADS)
                scratch[i] = scratch[i] + scratch[i + half];
            sync_block();
        }
#pragma unroll 1
        for (int at = thread_id(); at < tile.width; at += THREADS) {
            tile.put_axpy<T>(p, at, scratch[at]);
        }
    }

  private:
    DEVICE static int offset(int i) { return i / SIZE * WARP_SIZE * SIZE + i % SIZE; }

    int first, end;  // Of its first chunk, and of the team's last.
    int fringe;
    bool has_fringe;
};
