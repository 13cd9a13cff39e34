// The residues of A and B in a modular product (library/modular.cuh), each from -128 to 127.
//
// A sum of integers does not depend on the order of its terms. So within a line, a thread takes
// every eighth k and stores those side by side. Its loads then join its neighbours' in either order
// of the source, at any alignment, and nothing goes through shared memory.

#include "common/hopper.cuh"
#include "library/modular.cuh"

namespace {

constexpr int EACH = sizeof(uint4), SHARING = RESIDUE_LINE / EACH;
constexpr int ROWS = 16, THREADS = ROWS * SHARING;

// x - m * round(x / m), which is small, so the low bits of both terms are enough.
DEVICE int residue(double x, uint32_t low_bits, const Modulus& m) {
    return low_bits - m.value * uint32_t(bits_of(fma(x, m.reciprocal, ROUNDER)));
}

// The same of a number under 2^15.
DEVICE int residue(int x, const Modulus& m) {
    constexpr int BITS = 23;
    return x - int(m.value) * ((x * m.short_reciprocal + (1 << (BITS - 1))) >> BITS);
}

// The rows of a complex operand run along k.
template <int PARTS>
DEVICE void take_residues(const ModularParams& p) {
    const bool is_a = int(blockIdx.x) < p.a.blocks;
    const ModularOperand& operand = is_a ? p.a : p.b;
    const unsigned block = blockIdx.x - (is_a ? 0 : p.a.blocks);
    const unsigned lines = ceil_div(p.k / PARTS, RESIDUE_LINE),
                   strips = ceil_div(operand.rows, ROWS);
    const int64_t matrix = block / lines / strips, line = block % lines;
    const int64_t row = block / lines % strips * ROWS + thread_id() / SHARING;
    const int first = line * RESIDUE_LINE + thread_id() % SHARING;
    pdl_wait();
    if (row >= operand.rows || !p.guard->holds) return;

    struct alignas(PARTS * sizeof(double)) Element {
        double at[PARTS];
    } x[EACH] = {};
    const Element* source = reinterpret_cast<const Element*>(operand.source.matrix<double>(matrix) +
                                                             row * operand.down()) +
                            first * operand.across();
#pragma unroll
    for (int i = 0; i < EACH; ++i, source += SHARING * operand.across()) {
        if (i * SHARING < p.k / PARTS - first) x[i] = *source;
    }
    const double scale = scale_of(operand.exponents[matrix * operand.pitch + row]);
    uint32_t low_bits[EACH][PARTS];
#pragma unroll
    for (int i = 0; i < EACH * PARTS; ++i) {
        double& part = x[i / PARTS].at[i % PARTS];
        part = rint(part * scale), low_bits[i / PARTS][i % PARTS] = int64_t(part);
    }

    const int64_t first_line = (matrix * MODULI<PARTS> * PARTS * operand.rows + row) * lines + line;
    uint4* residues = operand.residues + first_line * SHARING + thread_id() % SHARING;
#pragma unroll 1
    for (int number = 0; number < MODULI<PARTS>; ++number) {
        const Modulus& m = p.moduli[number];
        uint32_t words[PARTS][QUAD] = {};
#pragma unroll
        for (int i = 0; i < EACH; ++i) {
            const auto put = [&](int part, uint32_t byte) {
                words[part][i / 4] |= (byte & 0xff) << i % 4 * 8;
            };
            const int re = residue(x[i].at[0], low_bits[i][0], m);
            if constexpr (PARTS == 1) {
                put(0, re);
            } else {
                const int im = residue(x[i].at[1], low_bits[i][1], m) * (is_a ? m.root : -m.root);
                put(0, residue(re + im, m)), put(1, residue(re - im, m));
            }
        }
#pragma unroll
        for (const auto& of_part : words) {
            *residues = {of_part[0], of_part[1], of_part[2], of_part[3]};
            residues += int64_t{operand.rows} * lines * SHARING;
        }
    }
}

}  // namespace

DECLARE_GEOMETRY(modular_residues, ROWS, /*tile_n=*/1, RESIDUE_LINE, THREADS, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/3, /*cluster=*/1, /*uses_pdl=*/1)
TEMPLATE_ENTRY(modular_residues_f64, ModularParams, take_residues, 1)
TEMPLATE_ENTRY(modular_residues_c64, ModularParams, take_residues, 2)
