// The checker's reference: A * B with every sum in f64. It shares no tiling or edge handling with
// the rungs, so that it cannot share their mistakes.

#include "common/launch.cuh"
#include "common/tensor.cuh"

struct HOST_TYPE ReferenceFactor {
    const void* first;
    // In real numbers: to the next matrix of the batch, to the next row, and to the next column.
    int64_t batch, row, col;
    uint32_t is_conjugated;
};

// The product is dense. Each of its sums is cut into `parts` of `depth` terms, which lie side by
// side. What a compensated sum has lost lies `plane` elements further on.
//
// A complex product is the real one with n and k twice as long, in which each element a + bi of A
// stands for the row [a, b], and each of B for the rows [a, b] and [-b, a].
struct HOST_TYPE ReferenceParams {
    ReferenceFactor a, b;
    double* product;
    int64_t plane;
    int64_t m, n, k, parts, depth;
    uint32_t is_complex;
    uint32_t is_absolute;  // For |A| * |B|.
};

namespace {

// SIDE x SIDE threads, each with EACH x EACH results that lie SIDE apart.
constexpr int SIDE = 16, EACH = 4;
constexpr int TILE = SIDE * EACH, THREADS = SIDE * SIDE;

constexpr double LARGEST = 0x1.fffffffffffffp1023;

struct Shared {
    double a[TILE][SIDE], b[SIDE][TILE];
};

// If it is compensated it keeps what each step rounds away, and so has twice the bits of an f64.
template <bool IS_COMPENSATED>
struct Sum {
    double rounded, lost;

    DEVICE void add(double a, double b) {
        if constexpr (IS_COMPENSATED) {
            // A plain product could be fused into the sum below, which must round on its own.
            const double before = rounded, term = fma(a, b, 0.0);
            rounded += term;
            const double taken = rounded - before;
            lost += fma(a, b, -term) + ((before - (rounded - taken)) + (term - taken));
        } else {
            rounded = fma(a, b, rounded);
        }
    }

    // As the nearest f64 and the rest. An infinity or a NaN is what the plain sum has made it.
    DEVICE void store(double* place, int64_t plane) const {
        if constexpr (IS_COMPENSATED) {
            const bool is_finite = fabs(lost) <= LARGEST && fabs(rounded) <= LARGEST;
            const double total = rounded + lost, taken = total - rounded;
            place[0] = is_finite ? total : rounded;
            place[plane] = is_finite ? (rounded - (total - taken)) + (lost - taken) : 0.0;
        } else {
            place[0] = rounded;
        }
    }
};

template <typename T>
DEVICE double element(const T* matrix, const ReferenceFactor& factor, int64_t row, int64_t col) {
    const T value = matrix[row * factor.row + col * factor.col];
    if constexpr (sizeof(T) < sizeof(double)) {
        return to_float(value);
    } else {
        return value;
    }
}

template <typename T, bool IS_COMPENSATED>
DEVICE void multiply(const ReferenceParams& p) {
    Shared& shared = shared_memory<Shared>();
    const int64_t across = (p.n + TILE - 1) / TILE, tiles = (p.m + TILE - 1) / TILE * across;
    const int64_t tile = blockIdx.x % tiles, part = blockIdx.x / tiles % p.parts;
    const int64_t batch_index = blockIdx.x / tiles / p.parts;
    const T* a = static_cast<const T*>(p.a.first) + batch_index * p.a.batch;
    const T* b = static_cast<const T*>(p.b.first) + batch_index * p.b.batch;
    const int y = thread_id() / SIDE, x = thread_id() % SIDE;
    const int64_t top = tile / across * TILE + y, left = tile % across * TILE + x;
    const int64_t start = part * p.depth, end = start + p.depth < p.k ? start + p.depth : p.k;

    // The bit of an index that tells the part, if there is one. A thread's indices go in steps of
    // SIDE, so it always reads the same part of each factor, with the same sign.
    const int bit = p.is_complex, p_of_b = (start + y) & bit;
    const int part_of_a = (start + x) & bit, part_of_b = p_of_b ^ (x & bit);
    const bool negates_a = part_of_a && p.a.is_conjugated;
    const bool negates_b = part_of_b && p_of_b != int(p.b.is_conjugated);
    a += part_of_a;
    b += part_of_b;

    Sum<IS_COMPENSATED> sums[EACH][EACH] = {};
    for (int64_t k0 = start; k0 < end; k0 += SIDE) {
        for (int i = 0; i < TILE; i += SIDE) {
            const bool in_a = top + i < p.m && k0 + x < end, in_b = k0 + y < end && left + i < p.n;
            const double of_a = in_a ? element(a, p.a, top + i, (k0 + x) >> bit) : 0.0;
            const double of_b =
                in_b ? element(b, p.b, (k0 + y) >> bit, (left >> bit) + (i >> bit)) : 0.0;
            const bool is_absolute = !IS_COMPENSATED && p.is_absolute;
            shared.a[y + i][x] = is_absolute ? fabs(of_a) : negates_a ? -of_a : of_a;
            shared.b[y][x + i] = is_absolute ? fabs(of_b) : negates_b ? -of_b : of_b;
        }
        sync_block();
        for (int k = 0; k < SIDE; ++k) {
            for (int i = 0; i < EACH; ++i) {
                for (int j = 0; j < EACH; ++j) {
                    sums[i][j].add(shared.a[y + i * SIDE][k], shared.b[k][x + j * SIDE]);
                }
            }
        }
        sync_block();
    }

    for (int i = 0; i < EACH; ++i) {
        for (int j = 0; j < EACH; ++j) {
            const int64_t row = top + i * SIDE, col = left + j * SIDE;
            if (row >= p.m || col >= p.n) continue;
            const int64_t index = (batch_index * p.m + row) * p.n + col;
            sums[i][j].store(p.product + index * p.parts + part, p.plane);
        }
    }
}

// Plain f64 has twice the bits of the narrower types, and enough for terms that cannot cancel.
template <typename T>
DEVICE void reference(const ReferenceParams& p) {
    if constexpr (sizeof(T) == sizeof(double)) {
        if (!p.is_absolute) return multiply<T, true>(p);
    }
    multiply<T, false>(p);
}

}  // namespace

DECLARE_GEOMETRY(reference, TILE, TILE, SIDE, THREADS, sizeof(Shared), /*blocks_per_sm=*/2)
REAL_ENTRIES(reference, ReferenceParams, reference)
