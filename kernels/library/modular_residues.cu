// The residues of A and B in a modular product (library/modular.cuh), each from -128 to 127.
//
// A sum of integers does not depend on the order of its terms. So within a line, a thread takes
// every eighth k and stores those side by side. Its loads then join its neighbours' in either order
// of the source, at any alignment, and nothing goes through shared memory.

#include "common/hopper.cuh"
#include "library/modular.cuh"

namespace {

constexpr int EACH = sizeof(uint4), SHARING = RESIDUE_LINE / EACH;
constexpr int ROWS = 32, THREADS = ROWS * SHARING;

}  // namespace

DECLARE_GEOMETRY(modular_residues, ROWS, /*tile_n=*/1, RESIDUE_LINE, THREADS, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/3, /*cluster=*/1, /*uses_pdl=*/1)

ENTRY_POINT modular_residues(const __grid_constant__ ModularParams p) {
    const bool is_a = int(blockIdx.x) < p.a.blocks;
    const ModularOperand& operand = is_a ? p.a : p.b;
    const unsigned block = blockIdx.x - (is_a ? 0 : p.a.blocks);
    const unsigned lines = ceil_div(p.k, RESIDUE_LINE), strips = ceil_div(operand.rows, ROWS);
    const int64_t matrix = block / lines / strips, line = block % lines;
    const int64_t row = block / lines % strips * ROWS + thread_id() / SHARING;
    const int first = line * RESIDUE_LINE + thread_id() % SHARING;
    pdl_wait();
    if (row >= operand.rows || !p.guard->holds) return;

    double x[EACH];
    const double* source =
        operand.source.matrix<double>(matrix) + row * operand.down() + first * operand.across();
#pragma unroll
    for (int i = 0; i < EACH; ++i, source += SHARING * operand.across())
        x[i] = i * SHARING < p.k - first ? *source : 0.0;
    const double scale = scale_of(operand.exponents[matrix * operand.pitch + row]);
    uint32_t low_bits[EACH];
#pragma unroll
    for (int i = 0; i < EACH; ++i) x[i] = rint(x[i] * scale), low_bits[i] = int64_t(x[i]);

    uint4* residues = operand.residues +
                      ((matrix * MODULI * operand.rows + row) * lines + line) * SHARING +
                      thread_id() % SHARING;
#pragma unroll 1
    for (const Modulus& modulus : p.moduli) {
        // x - m * round(x / m) fits a byte, so the low bits of both terms are enough.
        uint32_t words[QUAD] = {};
#pragma unroll
        for (int i = 0; i < EACH; ++i) {
            const uint32_t quotient = bits_of(fma(x[i], modulus.reciprocal, ROUNDER));
            words[i / 4] |= (low_bits[i] - modulus.value * quotient & 0xff) << i % 4 * 8;
        }
        *residues = {words[0], words[1], words[2], words[3]};
        residues += int64_t{operand.rows} * lines * SHARING;
    }
}
