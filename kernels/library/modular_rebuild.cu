// Ends a modular product (library/modular.cuh). By the Chinese remainder theorem, a sum is its
// residues times fixed weights, less the nearest multiple of the moduli's product. A warp rebuilds
// one patch, undoes the scales and applies the epilogue.

#include "common/hopper.cuh"
#include "library/f64_epilogue.cuh"
#include "library/modular.cuh"

namespace {

constexpr int WARPS = 4, FRAGMENTS = RESIDUE_PATCH_N / MMA_N;
constexpr double HIGH_UNIT = 0x1p71;

// The low half is right to within half of this. Rounding it away leaves a sum of small integers
// exact.
constexpr double NOISE = 0x1p36;

// Of byte `index` in each of the words.
DEVICE double rebuild(const ModularParams& p, const uint32_t (&words)[MODULI], int index,
                      double per_high) {
    double high = 0, low = 0;
#pragma unroll
    for (int i = 0; i < MODULI; ++i) {
        const double residue = words[i] >> 8 * index & 0xff;
        high = fma(residue, p.moduli[i].weight.high, high);
        low = fma(residue, p.moduli[i].weight.low, low);
    }
    const double multiple = ROUNDER - fma(high, per_high, ROUNDER);
    high = fma(multiple, p.product.high, high), low = fma(multiple, p.product.low, low);
    return fma(high, HIGH_UNIT, low + ROUNDER * NOISE - ROUNDER * NOISE);
}

}  // namespace

DECLARE_GEOMETRY(modular_rebuild, RESIDUE_PATCH_M, WARPS* RESIDUE_PATCH_N, /*tile_k=*/1,
                 WARPS* WARP_SIZE, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/3, /*cluster=*/1, /*uses_pdl=*/1)

// `out` is the panel of C, with its epilogue.
ENTRY_POINT modular_rebuild(const __grid_constant__ TileParams out,
                            const __grid_constant__ ModularParams p) {
    const unsigned across = ceil_div(out.n, GEOMETRY.tile_n),
                   down = ceil_div(out.m, RESIDUE_PATCH_M);
    const int batch_index = blockIdx.x / across / down;
    const Coord place = {int(blockIdx.x / across % down) * RESIDUE_PATCH_M,
                         int(blockIdx.x % across * WARPS + warp_id()) * RESIDUE_PATCH_N};
    pdl_wait();
    if (!p.guard->holds || place.col >= out.n) return;
    if (blockIdx.x == 0 && thread_id() == 0) p.guard->waves = 0;
    if (p.only_lower && place.col / (out.n / out.m) - place.row >= RESIDUE_PATCH_M) return;

    const auto unscale = [&](const ModularOperand& operand, int first, int offset) {
        const int row = first + min(offset, operand.rows - 1 - first);
        return scale_of(-operand.exponents[int64_t{batch_index} * operand.pitch + row]);
    };
    const double of_row = unscale(p.a, place.row, lane_id() % RESIDUE_PATCH_M),
                 of_col = unscale(p.b, place.col, lane_id());
    const double per_high = 1 / p.product.high;
    double acc[1][FRAGMENTS][4] = {};
#pragma unroll 1
    for (int split = 0; split < p.k_splits; ++split) {
        uint32_t words[FRAGMENTS][MODULI];
#pragma unroll
        for (int i = 0; i < MODULI; ++i) {
            const uint4 chunk =
                load_once(p.patch((batch_index * MODULI + i) * p.k_splits + split, place), true);
            words[0][i] = chunk.x, words[1][i] = chunk.y, words[2][i] = chunk.z,
            words[3][i] = chunk.w;
        }
#pragma unroll
        for (int i = 0; i < 4 * FRAGMENTS; ++i)
            acc[0][i / 4][i % 4] += rebuild(p, words[i / 4], i % 4, per_high);
    }
#pragma unroll
    for (int i = 0; i < 4 * FRAGMENTS; ++i) {
        acc[0][i / 4][i % 4] *= __shfl_sync(~0u, of_row, lane_id() / 4 + i / 2 % 2 * 8);
        acc[0][i / 4][i % 4] *= __shfl_sync(~0u, of_col, i / 4 * MMA_N + lane_id() % 4 * 2 + i % 2);
    }
    store_f64(out, acc, place, batch_index);
}
