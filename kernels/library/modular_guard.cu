// The guard of a modular product (library/modular.cuh). One pass finds each row's scale and its
// statistics, and one block then judges the whole product by the worst of those.
//
// Rounding the scaled rows to integers puts a sum off by a known amount, so the guard needs a lower
// bound on |A|·|B|. A mean of terms is at least their geometric mean, and that is the product of
// the two rows' geometric means. So each row is looked at alone, before anything is multiplied.

#include "common/hopper.cuh"
#include "library/modular.cuh"

namespace {

constexpr int ROWS = 16, THREADS = ROWS * WARP_SIZE;

// The loads that a thread has on their way.
constexpr int AT_ONCE = 8;

// A row's largest element must be within 2^±this. Then no square, scale or sum leaves f64's range,
// in this product or in a native one.
constexpr int WIDEST = 450;

// Of a scaled element. A larger one's quotient by a modulus would be too rough to leave a byte.
constexpr int MOST_BITS = 54;

// The high word of |x|, over 2^20 and less the bias, is log2 |x| with straight lines between the
// powers of two. That is too low by less than this.
constexpr double CHORD_ERROR = 0.087;
constexpr int HIGH_FRACTION_BITS = FRACTION_BITS - 32;

DEVICE double log_of(double high_words, double count) {
    return high_words / (1 << HIGH_FRACTION_BITS) - count * EXPONENT_BIAS;
}

struct RowSums {
    double squares;
    uint64_t high_words;  // Of the normal numbers. A subnormal one counts as a zero.
    uint32_t normals;
    uint32_t largest;  // A high word, which is 0 only if all the elements are.

    DEVICE void add(double x) {
        const uint32_t high = bits_of(x) >> 32 & INT32_MAX;
        const bool is_normal = high >> HIGH_FRACTION_BITS != 0;
        add({x * x, is_normal ? high : 0, is_normal, high | (x != 0)});
    }

    DEVICE void add(RowSums more) {
        squares += more.squares, high_words += more.high_words, normals += more.normals;
        largest = max(largest, more.largest);
    }
};

union Shared {
    RowSums sums[WARP_SIZE][ROWS];
    RowStats stats[THREADS][2];
};

// Sets the exponent of the largest scale that keeps the row within the largest norm.
DEVICE RowStats scale_row(const ModularParams& p, RowSums row, int& exponent) {
    exponent = 0;
    if (row.largest == 0) return {};  // Its sums are exactly zero.
    const double top = log_of(row.largest, 1);
    if (fabs(top) > WIDEST) return {INFINITY, 0, 0};  // So is a row that is not finite.
    exponent = int(bits_of(p.largest_norm / sqrt(row.squares)) >> FRACTION_BITS) - EXPONENT_BIAS;
    exponent = min(exponent, MOST_BITS - 1 - int(floor(top)));
    const double level = p.level - exponent;
    return {row.normals * level - log_of(row.high_words, row.normals), top + CHORD_ERROR - level,
            double(p.k - row.normals)};
}

// Neighbouring threads read neighbouring elements in either order, and 32 of them share a row.
DEVICE void scale_rows(const ModularParams& p) {
    const bool is_a = int(blockIdx.x) < p.a.blocks;
    const ModularOperand& operand = is_a ? p.a : p.b;
    const int block = blockIdx.x - (is_a ? 0 : p.a.blocks), strips = ceil_div(operand.rows, ROWS);
    const int matrix = block / strips, top = block % strips * ROWS;
    const bool by_rows = operand.source.order == RowMajor;
    const int row = by_rows ? thread_id() / WARP_SIZE : thread_id() % ROWS;
    const int first = by_rows ? lane_id() : thread_id() / ROWS;
    pdl_wait();

    RowSums sums = {};
    const int64_t step = WARP_SIZE * operand.across();
    const double* next = operand.source.matrix<double>(matrix) +
                         (top + int64_t{row}) * operand.down() + first * operand.across();
    for (int left = row < operand.rows - top ? p.k - first : 0; left > 0;
         left -= AT_ONCE * WARP_SIZE) {
        double x[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i, next += step) x[i] = i * WARP_SIZE < left ? *next : 0.0;
#pragma unroll
        for (const double each : x) sums.add(each);
    }
    Shared& shared = shared_memory<Shared>();
    shared.sums[first][row] = sums;
    sync_block();
    if (thread_id() >= WARP_SIZE) return;

    RowStats worst = {};
    if (lane_id() < min(ROWS, operand.rows - top)) {
        RowSums all = {};
        for (const auto& part : shared.sums) all.add(part[lane_id()]);
        worst.add(scale_row(p, all,
                            operand.exponents[int64_t{matrix} * operand.pitch + top + lane_id()]));
    }
    for (int apart = 1; apart < ROWS; apart *= 2) {
        const auto other = [&](double value) { return __shfl_xor_sync(~0u, value, apart); };
        worst.add({other(worst.depth), other(worst.height), other(worst.zeros)});
    }
    if (lane_id() == 0) operand.stats[block] = worst;
}

// Each sum has at least `terms` that are not zero. An element that meets a zero drops out, and may
// be its row's largest.
DEVICE bool holds(const ModularParams& p, RowStats a, RowStats b) {
    const double terms = p.k - a.zeros - b.zeros;
    const double depth = a.depth + b.depth + a.height * b.zeros + b.height * a.zeros;
    return terms > 0 && log2(terms) - depth / terms >= p.least_size;
}

DEVICE void judge(const ModularParams& p) {
    auto& stats = shared_memory<Shared>().stats;
    RowStats a = {}, b = {};
    pdl_wait();
    for (int i = thread_id(); i < p.a.blocks; i += THREADS) a.add(p.a.stats[i]);
    for (int i = thread_id(); i < p.b.blocks; i += THREADS) b.add(p.b.stats[i]);
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (thread_id() / half == 1) stats[thread_id()][0] = a, stats[thread_id()][1] = b;
        sync_block();
        if (thread_id() < half)
            a.add(stats[thread_id() + half][0]), b.add(stats[thread_id() + half][1]);
    }
    if (thread_id() == 0) *p.guard = {holds(p, a, b), /*waves=*/0};
}

}  // namespace

DECLARE_GEOMETRY(modular_guard, ROWS, /*tile_n=*/1, AT_ONCE* WARP_SIZE, THREADS, sizeof(Shared),
                 /*blocks_per_sm=*/2, /*cluster=*/1, /*uses_pdl=*/1)

ENTRY_POINT modular_guard_scale(const __grid_constant__ ModularParams p) {
    scale_rows(p);
}

ENTRY_POINT modular_guard_judge(const __grid_constant__ ModularParams p) {
    judge(p);
}
