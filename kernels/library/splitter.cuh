// Splitting: turns A and B into parts that the tensor cores multiply exactly, and tells the guard
// how well those hold them (library/split.cuh).
//
// A block takes a strip of rows of A, or columns of B, and goes through it twice: for each row's
// range, which sets its scale, and then to cut the parts. In between it keeps as much of the strip
// as its registers hold, and with STASHES as much again in shared memory, so that only the rest of
// a long one is read again.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "common/hopper.cuh"
#include "common/tile.cuh"
#include "library/load_quad_of_line.cuh"
#include "library/parts.cuh"

// Four rows by as much of k as makes 16 bytes of a part. In either order of the source, it is read
// and written 16 bytes at a time.
template <typename Part>
struct InputBlock {
    static constexpr int DEPTH = sizeof(uint4) / sizeof(Part), SIZE = QUAD * DEPTH;

    float at[QUAD][DEPTH];

    template <Order ORDER>
    DEVICE void load(Matrix<ORDER> source) {
#pragma unroll
        for (int i = 0; i < SIZE; ++i)
            at[i / DEPTH][i % DEPTH] = source.or_zero(i / DEPTH, i % DEPTH);
    }

    // It must lie inside, and be aligned.
    template <Order ORDER>
    DEVICE void load_quads(Matrix<ORDER> source) {
        if constexpr (ORDER == RowMajor) {
#pragma unroll
            for (int i = 0; i < SIZE; i += QUAD) {
                load_quad(&at[i / DEPTH][i % DEPTH], source.address(i / DEPTH, i % DEPTH));
            }
        } else {
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) {
                const float4 quad = load_quad_of_line(source.address(0, k));
                at[0][k] = quad.x, at[1][k] = quad.y, at[2][k] = quad.z, at[3][k] = quad.w;
            }
        }
    }

    DEVICE void add_to(Range (&ranges)[QUAD]) const {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) ranges[i / DEPTH].add(Range::of(at[i / DEPTH][i % DEPTH]));
    }

    // A scale may be beyond a float's range, but its root never is.
    DEVICE void cut(int row, float root, uint4& hi, uint4& lo,
                    MagnitudeCounts<Part>& counts) const {
        float scaled[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            scaled[k] = at[row][k] * root * root;
            counts.add(MagnitudeCounts<Part>::of(at[row][k], scaled[k]));
        }
        Parts<Part>::cut(scaled, hi.x, lo.x);
        Parts<Part>::cut(scaled + DEPTH / 4, hi.y, lo.y);
        Parts<Part>::cut(scaled + DEPTH / 2, hi.z, lo.z);
        Parts<Part>::cut(scaled + DEPTH * 3 / 4, hi.w, lo.w);
    }
};

// A thread keeps KEPT floats. Four neighbours have a line of the parts of four rows. The next fours
// have the next rows, and after the strip's last row the next line.
template <int KEPT, bool STASHES>
struct Splitter {
    static constexpr int THREADS = 256, PER_LINE = 4;
    static constexpr int ELEMENTS = THREADS * KEPT;
    static_assert(PER_LINE == QUAD, "each of the four neighbours reports on one of their rows");

    template <typename Part>
    struct Shared {
        float4 stash[STASHES ? KEPT / QUAD : 1][STASHES ? THREADS : 1];
        Range ranges[THREADS];
        MagnitudeCounts<Part> counts[THREADS];
    };

    template <typename Block>
    static DEVICE float* quad_of(Block* blocks, int number) {
        const int i = number * QUAD;
        return &blocks[i / Block::SIZE].at[i % Block::SIZE / Block::DEPTH][i % Block::DEPTH];
    }

    template <typename Stat>
    static DEVICE Stat of_neighbour(Stat stat, int apart) {
        uint64_t bits;
        memcpy(&bits, &stat, sizeof(bits));
        bits = __shfl_xor_sync(~0u, bits, apart);
        memcpy(static_cast<void*>(&stat), &bits, sizeof(bits));
        return stat;
    }

    // From what each thread has found in its four rows, all that was found in row thread % rows.
    template <typename Stat>
    static DEVICE Stat reduce_rows(Stat (&of_threads)[THREADS], const Stat (&found)[QUAD], int rows,
                                   unsigned thread) {
        // In each round a thread hands half of its rows to a neighbour.
        const bool is_odd = thread & 1, is_lower = thread & 2;
        Stat halves[2];
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            halves[i] = is_odd ? found[2 * i + 1] : found[2 * i];
            halves[i].add(of_neighbour(is_odd ? found[2 * i] : found[2 * i + 1], 1));
        }
        Stat own = is_lower ? halves[1] : halves[0];
        own.add(of_neighbour(is_lower ? halves[0] : halves[1], 2));
        for (int apart = rows; apart < WARP_SIZE; apart *= 2) own.add(of_neighbour(own, apart));
        of_threads[thread] = own;
        sync_block();

        Stat all;
        for (int i = thread & (rows - 1); i < THREADS; i += max(rows, WARP_SIZE)) {
            all.add(of_threads[i]);
        }
        return all;
    }

    template <typename Part, Order ORDER>
    static DEVICE void split(const SplitOperand& operand, int k, int rows, unsigned strip) {
        constexpr int DEPTH = InputBlock<Part>::DEPTH, KEPT_BLOCKS = KEPT / InputBlock<Part>::SIZE;
        const unsigned strips = operand.strips;
        // What follows from the thread is worked out for each strip, and holds no registers between
        // them.
        const unsigned thread = opaque(thread_id());
        const int matrix = strip / strips, own = thread & (rows - 1);
        const int top = strip % strips * rows + own / QUAD * QUAD;
        // In blocks along k: this thread's first, how far apart its others are, and all there are.
        const int first = thread / rows * PER_LINE + own % PER_LINE;
        const int apart = THREADS / rows * PER_LINE;
        const int blocks = top < operand.rows ? ceil_div(k, SPLIT_K) * (SPLIT_K / DEPTH) : 0;
        const Matrix<ORDER> source =
            operand.source.floats<ORDER>(matrix, operand.rows, k).from(top, 0);
        Shared<Part>& shared = shared_memory<Shared<Part>>();
        const int row = top + (own & (QUAD - 1));
        const bool reports = int(thread) < rows && row < operand.rows;
        const int64_t entry = int64_t{matrix} * operand.pitch + row;

        // Rounds take as much of k as the registers hold. They go backwards for the ranges and then
        // forwards to cut, so that the first is read once, and the next are still in the caches.
        const int per_round = KEPT_BLOCKS * apart, rounds = ceil_div(ceil_div(k, DEPTH), per_round);
        const bool in_quads = source.covers_in_quads(QUAD, DEPTH);
        Range ranges[QUAD], range;
        MagnitudeCounts<Part> counts[QUAD];
        float roots[QUAD] = {};
#pragma unroll 1
        for (int round = 1 - rounds; round < rounds; ++round) {
            const int start = abs(round) * per_round + first;
            InputBlock<Part> kept[KEPT_BLOCKS] = {};
            if (STASHES && round == 1) {
#pragma unroll
                for (int i = 0; i < KEPT / QUAD; ++i)
                    load_quad(quad_of(kept, i), &shared.stash[i][thread].x);
            } else {
                // With no branch between them, all these loads are on their way together.
                const int whole = in_quads ? k / DEPTH : 0;
#pragma unroll
                for (int i = 0, index = start; i < KEPT_BLOCKS; ++i, index += apart) {
                    if (index < whole) kept[i].load_quads(source.from(0, index * DEPTH));
                }
#pragma unroll
                for (int i = 0, index = start; i < KEPT_BLOCKS; ++i, index += apart) {
                    if (index >= whole && index < blocks)
                        kept[i].load(source.from(0, index * DEPTH));
                }
            }
            if (STASHES && round == -1) {
#pragma unroll
                for (int i = 0; i < KEPT / QUAD; ++i) {
                    const float* x = quad_of(kept, i);
                    shared.stash[i][thread] = {x[0], x[1], x[2], x[3]};
                }
            }
            if (round <= 0) {
#pragma unroll
                for (const InputBlock<Part>& block : kept) block.add_to(ranges);
            }
            if (round < 0) continue;
            if (round == 0) {
                range = reduce_rows(shared.ranges, ranges, rows, thread);
                const int half = Parts<Part>::exponent(range) / 2;
                if (reports) operand.roots[entry] = range.is_finite() ? power_of_two(-half) : NAN;
                if constexpr (PATH_OF<Part> == Tf32Parts) {
                    if (reports && range.matters()) Parts<TF32>::report(*operand.found, range);
                }
                const float root = power_of_two(half);
#pragma unroll
                for (int r = 0; r < QUAD; ++r) roots[r] = __shfl_sync(~0u, root, r, QUAD);
            }
            // The blocks take turns in the first place. Code for each would miss the instruction
            // cache.
#pragma unroll 1
            for (int index = start; index < min(blocks, start + per_round); index += apart) {
                uint4* parts = PATH_OF<Part> == Tf32Parts ? operand.tf32_parts : operand.fp16_parts;
                parts += (int64_t{matrix} * operand.rows + top) * 2 * blocks + 2 * index -
                         first % PER_LINE;
#pragma unroll
                for (int r = 0; r < QUAD; ++r, parts += 2 * blocks) {
                    uint4 hi, lo;
                    kept[0].cut(r, roots[r], hi, lo, counts[r]);
                    if (r < source.rows) parts[0] = hi, parts[PER_LINE] = lo;
                }
#pragma unroll
                for (int i = 1; i < KEPT_BLOCKS; ++i) kept[i - 1] = kept[i];
            }
        }

        if constexpr (PATH_OF<Part> != Tf32Parts) {
            const MagnitudeCounts<Part> all = reduce_rows(shared.counts, counts, rows, thread);
            const bool matters = reports && range.matters();
            if (PATH_OF<Part> == WideParts && reports) {
                const float root = power_of_two(Parts<Part>::exponent(range) / 2);
                const float largest = __uint_as_float(range.largest) * root * root;
                operand.blurs[entry] = matters ? Blur{all.weight(k), largest} : Blur{};
            }
            all.report(*operand.found, k, matters);
        }
    }
};
