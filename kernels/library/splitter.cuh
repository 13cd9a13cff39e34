// Splitting: turns A and B into parts that the tensor cores multiply exactly, and tells the guard
// how well those hold them (library/split.cuh).
//
// A block takes a strip of a few rows of A, or columns of B, and goes through it twice: for each
// row's range, which sets its scale, and then to cut the parts. In between it keeps as much of the
// strip as its registers hold, so that only the rest of a long one is read again.
#pragma once

#include "common/hopper.cuh"
#include "common/tile.cuh"
#include "library/parts.cuh"

// Four rows by as much of k as makes 16 bytes of a part. In either order of the source, it is read
// and written 16 bytes at a time.
template <typename Part>
struct InputBlock {
    static constexpr int DEPTH = sizeof(uint4) / sizeof(Part), SIZE = QUAD * DEPTH;

    float at[QUAD][DEPTH];

    template <Order ORDER>
    DEVICE void load(Matrix<ORDER> source) {
        if (!source.covers_in_quads(QUAD, DEPTH)) {
#pragma unroll
            for (int i = 0; i < SIZE; ++i) {
                at[i / DEPTH][i % DEPTH] = source.or_zero(i / DEPTH, i % DEPTH);
            }
        } else if constexpr (ORDER == RowMajor) {
#pragma unroll
            for (int i = 0; i < SIZE; i += QUAD) {
                load_quad(&at[i / DEPTH][i % DEPTH], source.address(i / DEPTH, i % DEPTH));
            }
        } else {
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) {
                const float4 quad = source.quad(0, k);
                at[0][k] = quad.x, at[1][k] = quad.y, at[2][k] = quad.z, at[3][k] = quad.w;
            }
        }
    }

    DEVICE void add_to(Range (&ranges)[QUAD]) const {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) ranges[i / DEPTH].add(Range::of(at[i / DEPTH][i % DEPTH]));
    }

    DEVICE void cut(int row, float scale, uint4& hi, uint4& lo, MagnitudeCounts& counts) const {
        float scaled[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            scaled[k] = at[row][k] * scale;
            counts.add(MagnitudeCounts::of(at[row][k], scale));
        }
        Parts<Part>::cut(scaled, hi.x, lo.x);
        Parts<Part>::cut(scaled + DEPTH / 4, hi.y, lo.y);
        Parts<Part>::cut(scaled + DEPTH / 2, hi.z, lo.z);
        Parts<Part>::cut(scaled + DEPTH * 3 / 4, hi.w, lo.w);
    }
};

// A thread keeps KEPT floats.
template <int ROWS, int THREADS, int KEPT>
struct Splitter {
    static constexpr int ACROSS = ROWS / QUAD, ALONG = THREADS / ACROSS;  // Threads.
    static constexpr int GROUPS = 8;  // Of those along k, whose statistics are added up first.
    static_assert(ROWS % SECTOR == 0 && ALONG % GROUPS == 0 && GROUPS * ROWS <= THREADS,
                  "a strip must have whole sectors, and each group as many threads");

    // Where the threads add up what they have found of each row.
    template <typename Stat>
    struct Reduction {
        Stat of_threads[ALONG][ROWS], of_groups[GROUPS][ROWS];
    };

    struct Shared {
        Reduction<Range> ranges;
        Reduction<MagnitudeCounts> counts;
        SplitPath path;
    };

    // Turns what each thread has found into what all have that have the same rows.
    template <typename Stat>
    static DEVICE void reduce_rows(Reduction<Stat>& reduction, Stat (&found)[QUAD]) {
        const int top = thread_id() % ACROSS * QUAD;
#pragma unroll
        for (int row = 0; row < QUAD; ++row) {
            reduction.of_threads[thread_id() / ACROSS][top + row] = found[row];
        }
        sync_block();

        const int group = thread_id() / ROWS;
        if (group < GROUPS) {
            Stat all;
#pragma unroll
            for (int i = 0; i < ALONG; i += GROUPS) {
                all.add(reduction.of_threads[i + group][thread_id() % ROWS]);
            }
            reduction.of_groups[group][thread_id() % ROWS] = all;
        }
        sync_block();

#pragma unroll
        for (int row = 0; row < QUAD; ++row) {
            found[row] = {};
#pragma unroll
            for (const auto& of_group : reduction.of_groups) found[row].add(of_group[top + row]);
        }
    }

    template <typename Part, Order ORDER>
    static DEVICE void split(const SplitOperand& operand, OperandStats& found, int k, int strip) {
        constexpr int DEPTH = InputBlock<Part>::DEPTH, KEPT_BLOCKS = KEPT / InputBlock<Part>::SIZE;
        constexpr int PER_PART = 4;  // Blocks side by side in a line's hi, or its lo.
        const int top = strip * ROWS + thread_id() % ACROSS * QUAD, first = thread_id() / ACROSS;
        const int blocks = ceil_div(k, SPLIT_K) * (SPLIT_K / DEPTH);
        const Matrix<ORDER> source = operand.matrix<ORDER>(k).from(top, 0);
        Shared& shared = shared_memory<Shared>();

        // Backwards, so that the second pass starts on what is still in the caches.
        Range ranges[QUAD];
        InputBlock<Part> kept[KEPT_BLOCKS] = {};
        for (int index = blocks - 1 - first; index >= KEPT_BLOCKS * ALONG; index -= ALONG) {
            kept[0].load(source.from(0, index * DEPTH));
            kept[0].add_to(ranges);
        }
#pragma unroll
        for (int i = 0, index = first; i < KEPT_BLOCKS; ++i, index += ALONG) {
            if (index < blocks) kept[i].load(source.from(0, index * DEPTH));
        }
#pragma unroll
        for (int i = 0, index = first; i < KEPT_BLOCKS; ++i, index += ALONG) {
            if (index < blocks) kept[i].add_to(ranges);
        }
        reduce_rows(shared.ranges, ranges);

        MagnitudeCounts counts[QUAD];
        const auto write = [&](const InputBlock<Part>& block, int index) {
            uint4* parts = operand.parts + int64_t{top} * 2 * blocks + 2 * index - index % PER_PART;
#pragma unroll
            for (int row = 0; row < QUAD; ++row, parts += 2 * blocks) {
                uint4 hi, lo;
                block.cut(row, power_of_two(Parts<Part>::exponent(ranges[row])), hi, lo,
                          counts[row]);
                if (row < source.rows) parts[0] = hi, parts[PER_PART] = lo;
            }
        };
#pragma unroll
        for (int i = 0, index = first; i < KEPT_BLOCKS; ++i, index += ALONG) {
            if (index < blocks) write(kept[i], index);
        }
        for (int index = first + KEPT_BLOCKS * ALONG; index < blocks; index += ALONG) {
            kept[0].load(source.from(0, index * DEPTH));
            write(kept[0], index);
        }
        if constexpr (PATH_OF<Part> == Fp16Parts) reduce_rows(shared.counts, counts);

#pragma unroll
        for (int row = 0; row < QUAD; ++row) {
            if (first > 0 || row >= source.rows) return;
            const Range range = ranges[row];
            const float root = power_of_two(-Parts<Part>::exponent(range) / 2);
            operand.roots[top + row] = range.is_finite() ? root : NAN;
            if (!range.matters()) continue;
            PATH_OF<Part> == Fp16Parts ? counts[row].report(found, k)
                                       : Parts<TF32>::report(found, range);
        }
    }

    // Other blocks are still adding to the guard, so one thread asks it for all. Once some parts
    // have failed, the blocks that follow waste no time on them.
    static DEVICE SplitPath path_so_far(const SplitParams& p) {
        const auto now = [](const OperandStats& found) {
            return OperandStats{atomic_load(&found.tiny), atomic_load(&found.density_deficit),
                                atomic_load(&found.depth), atomic_load(&found.unraised_depth)};
        };
        SplitPath& path = shared_memory<Shared>().path;
        if (thread_id() == 0) path = p.path(now(p.guard->a), now(p.guard->b));
        sync_block();
        return path;
    }

    // A and B take turns while both have strips left, so that the guard soon hears of either. Each
    // goes from its last strip to its first: the product then starts on what is in the cache.
    template <typename Part>
    static DEVICE void split(const SplitParams& p) {
        const int of_a = ceil_div(p.a.rows, ROWS), of_b = ceil_div(p.b.rows, ROWS);
        const int pairs = min(of_a, of_b);
        for (int turn = of_a + of_b - 1 - blockIdx.x; turn >= 0; turn -= gridDim.x) {
            if (path_so_far(p) != PATH_OF<Part>) return;
            const bool is_a = turn < 2 * pairs ? turn % 2 == 0 : of_a > of_b;
            const int strip = turn < 2 * pairs ? turn / 2 : turn - pairs;
            const SplitOperand& operand = is_a ? p.a : p.b;
            OperandStats& found = is_a ? p.guard->a : p.guard->b;
            operand.order == RowMajor ? split<Part, RowMajor>(operand, found, p.k, strip)
                                      : split<Part, ColMajor>(operand, found, p.k, strip);
        }
    }
};

// Makes a kernel of a Splitter, with an entry point for each kind of parts.
#define SPLITTING_KERNEL(name, ROWS, THREADS, KEPT, BLOCKS_PER_SM)                       \
    using Kernel = Splitter<ROWS, THREADS, KEPT>;                                        \
    DECLARE_GEOMETRY(name, ROWS, /*tile_n=*/1, SPLIT_K, THREADS, sizeof(Kernel::Shared), \
                     BLOCKS_PER_SM)                                                      \
    TEMPLATE_ENTRY(name##_into_fp16, SplitParams, Kernel::split, F16)                    \
    TEMPLATE_ENTRY(name##_into_tf32, SplitParams, Kernel::split, TF32)
