// The checker's reference: A * B with every sum in f64. It shares no tiling or edge handling with
// the rungs, so that it cannot share their mistakes.

#include "common/launch.cuh"
#include "common/tensor.cuh"

// Element (i, j) of an operand lies at i * row_stride + j * col_stride. The product is dense.
// src/lab/check/reference.rs holds the host's side of this struct.
struct ReferenceParams {
    const void* a;
    const void* b;
    double* product;
    int64_t a_row_stride, a_col_stride, b_row_stride, b_col_stride;
    int64_t m, n, k;
    uint32_t is_absolute;  // For |A| * |B|.
};
static_assert(sizeof(ReferenceParams) == 88,
              "the host's ReferenceParams must change with this one");

namespace {

// SIDE x SIDE threads, each with EACH x EACH results that lie SIDE apart.
constexpr int SIDE = 16, EACH = 4;
constexpr int TILE = SIDE * EACH, THREADS = SIDE * SIDE;

struct Shared {
    double a[TILE][SIDE], b[SIDE][TILE];
};

template <typename T>
DEVICE void reference(const ReferenceParams& p) {
    const T *a = static_cast<const T*>(p.a), *b = static_cast<const T*>(p.b);
    Shared& shared = shared_memory<Shared>();
    const int64_t across = (p.n + TILE - 1) / TILE;
    const int y = thread_id() / SIDE, x = thread_id() % SIDE;
    const int64_t top = blockIdx.x / across * TILE + y, left = blockIdx.x % across * TILE + x;

    double sums[EACH][EACH] = {};
    for (int64_t k0 = 0; k0 < p.k; k0 += SIDE) {
        for (int i = 0; i < TILE; i += SIDE) {
            const bool in_a = top + i < p.m && k0 + x < p.k, in_b = k0 + y < p.k && left + i < p.n;
            shared.a[y + i][x] =
                in_a ? to_float(a[(top + i) * p.a_row_stride + (k0 + x) * p.a_col_stride]) : 0.0;
            shared.b[y][x + i] =
                in_b ? to_float(b[(k0 + y) * p.b_row_stride + (left + i) * p.b_col_stride]) : 0.0;
            if (!p.is_absolute) continue;
            shared.a[y + i][x] = fabs(shared.a[y + i][x]);
            shared.b[y][x + i] = fabs(shared.b[y][x + i]);
        }
        sync_block();
        for (int k = 0; k < SIDE; ++k) {
            for (int i = 0; i < EACH; ++i) {
                for (int j = 0; j < EACH; ++j) {
                    sums[i][j] =
                        fma(shared.a[y + i * SIDE][k], shared.b[k][x + j * SIDE], sums[i][j]);
                }
            }
        }
        sync_block();
    }

    for (int i = 0; i < EACH; ++i) {
        for (int j = 0; j < EACH; ++j) {
            const int64_t row = top + i * SIDE, col = left + j * SIDE;
            if (row < p.m && col < p.n) p.product[row * p.n + col] = sums[i][j];
        }
    }
}

}  // namespace

DECLARE_GEOMETRY(reference, TILE, TILE, SIDE, THREADS, sizeof(Shared), /*blocks_per_sm=*/2)

ENTRY_POINT reference_f32(const ReferenceParams p) {
    reference<float>(p);
}
ENTRY_POINT reference_f16(const ReferenceParams p) {
    reference<F16>(p);
}
ENTRY_POINT reference_bf16(const ReferenceParams p) {
    reference<BF16>(p);
}
