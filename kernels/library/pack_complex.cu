// Packing for a complex product, after which any real kernel computes it. A row-major A, read as
// real numbers, is m x 2k. Each element of B becomes a block of 2x2:
//
//                      [  b.re  b.im ]
//     [ a.re  a.im ] * [             ]  =  [ (a*b).re  (a*b).im ]
//                      [ -b.im  b.re ]
//
// The product is m x 2n, and is C as it lies. Other signs in the block conjugate either operand.

#include "common/launch.cuh"
#include "library/numbers.cuh"
#include "library/pack_params.cuh"

// Each row of a source becomes a row of (re, s0 * im), and if it `expands` one of (s1 * im, s2 *
// re).
struct HOST_TYPE PackComplexParams {
    PackParams operand;
    Order order;  // Of the sources.
    float signs[3];
    bool expands;
};

namespace {

constexpr int SIDE = 32, THREADS = 256;
constexpr int ROWS_AT_ONCE = THREADS / SIDE;

// A tile goes through shared memory, so that the loads are coalesced in either order.
template <typename Real>
using Shared = Complex<Real>[SIDE][SIDE + 1];

template <typename Real>
DEVICE void pack(const PackComplexParams& all) {
    const PackParams& p = all.operand;
    const unsigned across = ceil_div(p.cols, SIDE), tiles = ceil_div(p.rows, SIDE) * across;
    const int64_t batch_index = blockIdx.x / tiles;
    const unsigned number = blockIdx.x % tiles;
    const int top = number / across * SIDE, left = number % across * SIDE;
    const int x = thread_id() % SIDE, y = thread_id() / SIDE;
    const bool by_rows = all.order == RowMajor;
    const Matrix<RowMajor, Complex<Real>> lines = {p.sources.at<const Complex<Real>>(batch_index),
                                                   p.source_ld, by_rows ? p.rows : p.cols,
                                                   by_rows ? p.cols : p.rows, /*aligned=*/false};
    const auto rest = by_rows ? lines.from(top, left) : lines.from(left, top);
    Shared<Real>& tile = shared_memory<Shared<Real>>();
    Complex<Real> loaded[SIDE / ROWS_AT_ONCE];
#pragma unroll
    for (int i = 0; i < SIDE; i += ROWS_AT_ONCE) loaded[i / ROWS_AT_ONCE] = rest.or_zero(y + i, x);
#pragma unroll
    for (int i = 0; i < SIDE; i += ROWS_AT_ONCE) tile[y + i][x] = loaded[i / ROWS_AT_ONCE];
    sync_block();

#pragma unroll
    for (int i = 0; i < SIDE; i += ROWS_AT_ONCE) {
        if (y + i >= p.rows - top || x >= p.cols - left) continue;
        const auto [re, im] = by_rows ? tile[y + i][x] : tile[x][y + i];
        const int64_t row = (batch_index * p.rows + top + y + i) * (all.expands ? 2 : 1);
        Complex<Real>* packed =
            static_cast<Complex<Real>*>(p.packed) + row * p.packed_ld + left + x;
        packed[0] = {re, all.signs[0] * im};
        if (all.expands) packed[p.packed_ld] = {all.signs[1] * im, all.signs[2] * re};
    }
}

}  // namespace

DECLARE_GEOMETRY(pack_complex, SIDE, SIDE, /*tile_k=*/1, THREADS, sizeof(Shared<double>),
                 /*blocks_per_sm=*/4)
TEMPLATE_ENTRY(pack_complex_c32, PackComplexParams, pack, float)
TEMPLATE_ENTRY(pack_complex_c64, PackComplexParams, pack, double)
