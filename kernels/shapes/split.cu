// Splitting: turns A and B into parts that the tensor cores multiply exactly, and tells the guard
// what those could not hold (common/split.cuh).
//
// A block takes a strip of a few rows of A, or columns of B, and goes through it twice: for each
// row's largest element, which sets its scale, and then to cut the parts. In between it keeps as
// much of the strip as its registers hold, so that only the rest of a long one is read again.

#include "common/hopper.cuh"
#include "common/parts.cuh"
#include "common/tile.cuh"

namespace {

constexpr int ROWS = SECTOR;
constexpr int THREADS = 256;
constexpr int KEPT = 128;                                      // Floats to a thread.
constexpr int ACROSS = ROWS / QUAD, ALONG = THREADS / ACROSS;  // Threads.
constexpr int GROUPS = 8;  // Of those along k, whose findings are added up first.

// Of the magnitudes of some finite elements in a row.
struct alignas(8) Sizes {
    float largest, sum;

    DEVICE void add(Sizes more) { largest = fmaxf(largest, more.largest), sum += more.sum; }
};

struct Shared {
    Sizes of_threads[ALONG][ROWS], of_groups[GROUPS][ROWS];
    Path path;
};

// Four rows by as much of k as makes 16 bytes of a part. In either order of the source, it is read
// and written 16 bytes at a time.
template <typename Part>
struct Piece {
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

    DEVICE void add_to(Sizes (&sizes)[QUAD]) const {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) {
            const float size = fabsf(at[i / DEPTH][i % DEPTH]);
            sizes[i / DEPTH].add(size < INFINITY ? Sizes{size, size} : Sizes{});
        }
    }

    // Puts zero for what the parts cannot hold, and returns a bit for each such element.
    DEVICE uint32_t cut(int row, float scale, uint4& hi, uint4& lo) const {
        uint32_t left_out = 0;
        float held[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            const float scaled = at[row][k] * scale;
            held[k] = is_held<Part>(scaled, scale) ? scaled : 0.0f;
            if (!is_held<Part>(scaled, scale) && at[row][k] != 0.0f) left_out |= 1u << k;
        }
        Parts<Part>::cut(held, hi.x, lo.x);
        Parts<Part>::cut(held + DEPTH / 4, hi.y, lo.y);
        Parts<Part>::cut(held + DEPTH / 2, hi.z, lo.z);
        Parts<Part>::cut(held + DEPTH * 3 / 4, hi.w, lo.w);
        return left_out;
    }
};

// Each place in a row's list keeps the larger of two entries and passes the other on, so the list
// ends up sorted whoever comes first. Returns whether there was room.
DEVICE bool leave_out(const SplitOperand& operand, uint32_t& count, int row, int k) {
    uint32_t entry = k + 1;
#pragma unroll 1
    for (int i = 0; i < MOST_LEFT_OUT && entry != 0; ++i) {
        entry = min(entry, atomic_max(&operand.lists[row][i], entry));
    }
    entry == 0 ? atomic_add(&count, 1) : atomic_max(&count, operand.budget + 1);
    return entry == 0;
}

// Turns each thread's sizes into those of all the threads that have the same rows.
DEVICE void share(Sizes (&sizes)[QUAD]) {
    Shared& shared = shared_memory<Shared>();
    const int top = thread_id() % ACROSS * QUAD;
#pragma unroll
    for (int row = 0; row < QUAD; ++row) {
        shared.of_threads[thread_id() / ACROSS][top + row] = sizes[row];
    }
    sync_block();

    const int group = thread_id() / ROWS;
    if (group < GROUPS) {
        Sizes all = {};
#pragma unroll
        for (int i = 0; i < ALONG; i += GROUPS) {
            all.add(shared.of_threads[i + group][thread_id() % ROWS]);
        }
        shared.of_groups[group][thread_id() % ROWS] = all;
    }
    sync_block();

#pragma unroll
    for (int row = 0; row < QUAD; ++row) {
        sizes[row] = {};
#pragma unroll
        for (const auto& of_group : shared.of_groups) sizes[row].add(of_group[top + row]);
    }
}

template <typename Part, Order ORDER>
DEVICE void split(const SplitOperand& operand, Findings& found, int k, int strip) {
    constexpr int DEPTH = Piece<Part>::DEPTH, KEPT_PIECES = KEPT / Piece<Part>::SIZE;
    constexpr int PER_PART = 4;  // Pieces side by side in a line's hi, or its lo.
    const int top = strip * ROWS + thread_id() % ACROSS * QUAD, first = thread_id() / ACROSS;
    const int pieces = ceil_div(k, SPLIT_K) * (SPLIT_K / DEPTH);
    const Matrix<ORDER> source = operand.matrix<ORDER>(k).from(top, 0);
    if (thread_id() < ROWS * MOST_LEFT_OUT) {
        operand.lists[strip * ROWS + thread_id() / MOST_LEFT_OUT][thread_id() % MOST_LEFT_OUT] = 0;
    }

    // Backwards, so that the second pass starts on what is still in the caches.
    Sizes sizes[QUAD] = {};
    Piece<Part> kept[KEPT_PIECES] = {};
    for (int index = pieces - 1 - first; index >= KEPT_PIECES * ALONG; index -= ALONG) {
        kept[0].load(source.from(0, index * DEPTH));
        kept[0].add_to(sizes);
    }
#pragma unroll
    for (int i = 0, index = first; i < KEPT_PIECES; ++i, index += ALONG) {
        if (index < pieces) kept[i].load(source.from(0, index * DEPTH));
    }
#pragma unroll
    for (int i = 0, index = first; i < KEPT_PIECES; ++i, index += ALONG) {
        if (index < pieces) kept[i].add_to(sizes);
    }
    share(sizes);

    float scales[QUAD];
#pragma unroll
    for (int row = 0; row < QUAD; ++row) {
        const auto [largest, sum] = sizes[row];
        const int exponent = scale_exponent<Part>(largest);
        scales[row] = power_of_two(exponent);
        if (first > 0) continue;
        operand.roots[top + row] = power_of_two(-exponent / 2);
        if (largest == 0.0f) continue;
        const float peak = sum < INFINITY ? largest / sum * k : INFINITY;
        atomic_max(&found.largest, __float_as_uint(largest));
        atomic_max(&found.peak[PATH_OF<Part>], __float_as_uint(peak));
    }

    // Returns false once a list is full, after which nobody will read these parts.
    const auto write = [&](const Piece<Part>& piece, int index) {
        uint4* parts = operand.parts + int64_t{top} * 2 * pieces + 2 * index - index % PER_PART;
        uint32_t left_out = 0;
#pragma unroll
        for (int row = 0; row < QUAD; ++row, parts += 2 * pieces) {
            uint4 hi, lo;
            left_out |= piece.cut(row, scales[row], hi, lo) << row * DEPTH;
            if (row < source.rows) parts[0] = hi, parts[PER_PART] = lo;
        }
        uint32_t& count = found.left_out[PATH_OF<Part>];
        for (int i = 0; left_out != 0; ++i, left_out >>= 1) {
            if (left_out & 1 &&
                !leave_out(operand, count, top + i / DEPTH, index * DEPTH + i % DEPTH))
                return false;
        }
        return true;
    };
#pragma unroll
    for (int i = 0, index = first; i < KEPT_PIECES; ++i, index += ALONG) {
        if (index >= pieces || !write(kept[i], index)) return;
    }
    for (int index = first + KEPT_PIECES * ALONG; index < pieces; index += ALONG) {
        kept[0].load(source.from(0, index * DEPTH));
        if (!write(kept[0], index)) return;
    }
}

// Other blocks are still adding to the guard, so one thread asks it for all. Once some parts have
// failed, the blocks that follow waste no time on them.
DEVICE Path path_so_far(const SplitParams& p) {
    const auto now = [](const Findings& found) {
        return Findings{
            atomic_load(&found.largest),
            {atomic_load(&found.left_out[Fp16Parts]), atomic_load(&found.left_out[Tf32Parts])},
            /*peak=*/{}};
    };
    Path& path = shared_memory<Shared>().path;
    if (thread_id() == 0) path = p.path(now(p.guard->a), now(p.guard->b));
    sync_block();
    return path;
}

// From the last strip of B to the first of A: the product then starts on what is in the cache.
template <typename Part>
DEVICE void split(const SplitParams& p) {
    if (path_so_far(p) != PATH_OF<Part>) return;
    const int block = gridDim.x - 1 - blockIdx.x, strips_of_a = ceil_div(p.a.rows, ROWS);
    const bool is_a = block < strips_of_a;
    const SplitOperand& operand = is_a ? p.a : p.b;
    Findings& found = is_a ? p.guard->a : p.guard->b;
    const int strip = is_a ? block : block - strips_of_a;
    operand.order == RowMajor ? split<Part, RowMajor>(operand, found, p.k, strip)
                              : split<Part, ColMajor>(operand, found, p.k, strip);
}

}  // namespace

DECLARE_GEOMETRY(split, ROWS, /*tile_n=*/1, SPLIT_K, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)

ENTRY_POINT split_into_fp16(const __grid_constant__ SplitParams p) {
    split<F16>(p);
}
ENTRY_POINT split_into_tf32(const __grid_constant__ SplitParams p) {
    split<TF32>(p);
}
