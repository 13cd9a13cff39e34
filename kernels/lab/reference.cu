// The checker's reference: A * B with every sum in f64. It shares no tiling or edge handling with
// the rungs, so that it cannot share their mistakes.

#include "common/launch.cuh"
#include "common/tensor.cuh"

// In elements: to the next matrix of the batch, to the next row, and to the next column.
struct HOST_TYPE ReferenceStrides {
    int64_t batch, row, col;
};

// The product is dense. Each of its sums is cut into `parts` of `depth` terms, which lie side by
// side.
struct HOST_TYPE ReferenceParams {
    const void* a;
    const void* b;
    double* product;
    ReferenceStrides a_strides, b_strides;
    int64_t m, n, k, parts, depth;
    uint32_t is_absolute;  // For |A| * |B|.
};

namespace {

// SIDE x SIDE threads, each with EACH x EACH results that lie SIDE apart.
constexpr int SIDE = 16, EACH = 4;
constexpr int TILE = SIDE * EACH, THREADS = SIDE * SIDE;

struct Shared {
    double a[TILE][SIDE], b[SIDE][TILE];
};

// For f64 inputs it keeps what each step rounds away, and so has twice their bits.
template <typename T>
struct Sum {
    double rounded, lost;

    DEVICE void add(double a, double b) {
        if constexpr (sizeof(T) < sizeof(double)) {
            rounded = fma(a, b, rounded);
        } else {
            // A plain product could be fused into the sum below, which must round on its own.
            const double before = rounded, term = fma(a, b, 0.0);
            rounded += term;
            const double taken = rounded - before;
            lost += fma(a, b, -term) + ((before - (rounded - taken)) + (term - taken));
        }
    }
};

template <typename T>
DEVICE double element(const T* matrix, const ReferenceStrides& strides, int64_t row, int64_t col) {
    const T value = matrix[row * strides.row + col * strides.col];
    if constexpr (sizeof(T) < sizeof(double)) {
        return to_float(value);
    } else {
        return value;
    }
}

template <typename T>
DEVICE void reference(const ReferenceParams& p) {
    Shared& shared = shared_memory<Shared>();
    const int64_t across = (p.n + TILE - 1) / TILE, tiles = (p.m + TILE - 1) / TILE * across;
    const int64_t tile = blockIdx.x % tiles, part = blockIdx.x / tiles % p.parts;
    const int64_t batch_index = blockIdx.x / tiles / p.parts;
    const T* a = static_cast<const T*>(p.a) + batch_index * p.a_strides.batch;
    const T* b = static_cast<const T*>(p.b) + batch_index * p.b_strides.batch;
    const int y = thread_id() / SIDE, x = thread_id() % SIDE;
    const int64_t top = tile / across * TILE + y, left = tile % across * TILE + x;
    const int64_t start = part * p.depth, end = start + p.depth < p.k ? start + p.depth : p.k;

    Sum<T> sums[EACH][EACH] = {};
    for (int64_t k0 = start; k0 < end; k0 += SIDE) {
        for (int i = 0; i < TILE; i += SIDE) {
            const bool in_a = top + i < p.m && k0 + x < end, in_b = k0 + y < end && left + i < p.n;
            shared.a[y + i][x] = in_a ? element(a, p.a_strides, top + i, k0 + x) : 0.0;
            shared.b[y][x + i] = in_b ? element(b, p.b_strides, k0 + y, left + i) : 0.0;
            if (!p.is_absolute) continue;
            shared.a[y + i][x] = fabs(shared.a[y + i][x]);
            shared.b[y][x + i] = fabs(shared.b[y][x + i]);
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
            p.product[index * p.parts + part] = sums[i][j].rounded + sums[i][j].lost;
        }
    }
}

}  // namespace

DECLARE_GEOMETRY(reference, TILE, TILE, SIDE, THREADS, sizeof(Shared), /*blocks_per_sm=*/2)
REAL_ENTRIES(reference, ReferenceParams, reference)
