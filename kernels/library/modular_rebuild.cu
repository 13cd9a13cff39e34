// Ends a modular product (library/modular.cuh). By the Chinese remainder theorem, a sum is its
// residues times fixed weights, less the nearest multiple of the moduli's product. A warp rebuilds
// as many real numbers as a patch has, undoes the scales and applies the epilogue.

#include "common/hopper.cuh"
#include "library/f64_epilogue.cuh"
#include "library/modular.cuh"

namespace {

constexpr int WARPS = 4, FRAGMENTS = RESIDUE_PATCH_N / MMA_N;
constexpr double HIGH_UNIT = 0x1p72;

// The low half is right to within half of this. Rounding it away leaves a sum of small integers
// exact.
constexpr double NOISE = 0x1p37;

// From its residues times their weights.
DEVICE double rebuild(const ModularParams& p, WideInteger sum) {
    const double multiple = ROUNDER - fma(sum.high, p.per_high, ROUNDER);
    const double high = fma(multiple, p.product.high, sum.high),
                 low = fma(multiple, p.product.low, sum.low);
    return fma(high, HIGH_UNIT, low + ROUNDER * NOISE - ROUNDER * NOISE);
}

// Adds the sums of one split of k, from `place` in the real output on.
template <int PARTS>
DEVICE void add_split(double (&acc)[FRAGMENTS][4], const ModularParams& p, int batch_index,
                      int split, Coord place) {
    constexpr int LAYERS = MODULI<PARTS> * PARTS, WORDS = FRAGMENTS / PARTS;
    struct alignas(WORDS * sizeof(uint32_t)) Words {
        uint32_t at[WORDS];
    } words[LAYERS];
    const uint4* chunk =
        p.patch(batch_index * LAYERS * p.k_splits + split, {place.row, place.col / PARTS});
    const int64_t to_next = p.patch(p.k_splits, {0, 0}) - p.patch(0, {0, 0});
#pragma unroll
    for (int i = 0; i < LAYERS; ++i, chunk += to_next) {
        words[i] = reinterpret_cast<const Words*>(chunk)[place.col / RESIDUE_PATCH_N % PARTS];
    }
#pragma unroll
    for (int j = 0; j < WORDS; ++j) {
        WideInteger sums[4][PARTS] = {};
#pragma unroll
        for (int number = 0; number < MODULI<PARTS>; ++number) {
#pragma unroll
            for (int i = 0; i < 4 * PARTS; ++i) {
                const auto byte = [&](int layer) {
                    return int(words[layer].at[j] >> i / PARTS * 8 & 0xff);
                };
                // The sum of a complex pair gives the real part, and its difference the other.
                const int other = PARTS == 1 ? 0 : byte(PARTS * number + PARTS - 1);
                const double times = byte(PARTS * number) + (i % PARTS == 0 ? other : -other);
                const WideInteger weight = p.moduli[number].weights[i % PARTS];
                WideInteger& sum = sums[i / PARTS][i % PARTS];
                sum = {fma(times, weight.high, sum.high), fma(times, weight.low, sum.low)};
            }
        }
#pragma unroll
        for (int e = 0; e < 4; ++e) {
            if constexpr (PARTS == 1) {
                acc[j][e] += rebuild(p, sums[e][0]);
            } else {
                const double im = rebuild(p, sums[e][1]),
                             parts[2] = {rebuild(p, sums[e][0]), p.conjugates ? -im : im};
                // A lane has two neighbours in each row, and the output wants one in each fragment.
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const double part =
                        __shfl_sync(~0u, parts[i % 2], i / 2 * 2 + lane_id() % 4 / 2, /*width=*/4);
                    if (lane_id() % 2 == e % 2) acc[2 * j + i / 2][e / 2 * 2 + i % 2] += part;
                }
            }
        }
    }
}

// `out` is the panel of C, as real numbers, with its epilogue.
template <int PARTS>
DEVICE void rebuild_all(const TileParams& out, const ModularParams& p) {
    const unsigned across = ceil_div(out.n, WARPS * RESIDUE_PATCH_N),
                   down = ceil_div(out.m, RESIDUE_PATCH_M);
    const int batch_index = blockIdx.x / across / down;
    const Coord place = {int(blockIdx.x / across % down) * RESIDUE_PATCH_M,
                         int(blockIdx.x % across * WARPS + warp_id()) * RESIDUE_PATCH_N};
    pdl_wait();
    if (!p.guard->holds || place.col >= out.n) return;
    if (blockIdx.x == 0 && thread_id() == 0) p.guard->waves = 0;
    if (p.only_lower && place.col / PARTS - place.row >= RESIDUE_PATCH_M) return;

    const auto exponent = [&](const ModularOperand& operand, int first, int offset) {
        const int row = first + min(offset, operand.rows - 1 - first);
        return operand.exponents[int64_t{batch_index} * operand.pitch + row];
    };
    const int of_row = exponent(p.a, place.row, lane_id() % RESIDUE_PATCH_M);
    const int of_col = exponent(p.b, place.col / PARTS, lane_id() / PARTS);
    double acc[1][FRAGMENTS][4] = {};
#pragma unroll 1
    for (int split = 0; split < p.k_splits; ++split)
        add_split<PARTS>(acc[0], p, batch_index, split, place);
#pragma unroll
    for (int i = 0; i < 4 * FRAGMENTS; ++i) {
        acc[0][i / 4][i % 4] *= scale_of(-__shfl_sync(~0u, of_row, lane_id() / 4 + i / 2 % 2 * 8));
        acc[0][i / 4][i % 4] *=
            scale_of(-__shfl_sync(~0u, of_col, i / 4 * MMA_N + lane_id() % 4 * 2 + i % 2));
    }
    store_f64(out, acc, place, batch_index);
}

}  // namespace

DECLARE_GEOMETRY(modular_rebuild, RESIDUE_PATCH_M, WARPS* RESIDUE_PATCH_N, /*tile_k=*/1,
                 WARPS* WARP_SIZE, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/3, /*cluster=*/1, /*uses_pdl=*/1)

#define REBUILD_ENTRY(entry, PARTS)                              \
    ENTRY_POINT entry(const __grid_constant__ TileParams out,    \
                      const __grid_constant__ ModularParams p) { \
        rebuild_all<PARTS>(out, p);                              \
    }
REBUILD_ENTRY(modular_rebuild_f64, 1)
REBUILD_ENTRY(modular_rebuild_c64, 2)
