// What the host and the kernels of a modular product agree on: f64 from exact products of INT8,
// by the second scheme of Ozaki, Uchino and Imamura. docs/fp64.md gives the argument.
//
//     modular_guard.cu      scales each row of A and column of B, and judges the product's error
//     modular_residues.cu   rounds them to integers, and takes those modulo 14 coprime numbers
//     the rung              multiplies the residues, for each modulus
//     modular_rebuild.cu    rebuilds each sum by the Chinese remainder theorem
//
// The host launches a native product too, and never learns which of the two has run.
//
// A complex product has other moduli, for each of which some r has r * r = -1. That r can stand for
// i, and so can -r. Two real products, of re + r * im and of re - r * im, then replace four.
#pragma once

#include <string.h>

#include "library/tile_params.cuh"

// Of a product whose elements have so many parts: 1, or 2 if they are complex.
template <int PARTS>
constexpr int MODULI = PARTS == 1 ? 14 : 15;

// The residues of a row are padded with zeros to whole lines of this much of k.
constexpr int RESIDUE_LINE = 128;

// The residues of C lie as the tensor cores leave them. A patch is four fragments side by side, of
// which each lane holds 16 bytes. The patches follow each other row by row.
constexpr int RESIDUE_PATCH_M = MMA_M, RESIDUE_PATCH_N = 4 * MMA_N;

// An integer of up to 112 bits, as high * 2^72 + low. Sums of small multiples of `high` are exact.
struct HOST_TYPE WideInteger {
    double high, low;
};

struct HOST_TYPE Modulus {
    uint32_t value;
    uint32_t inverse;  // Modulo 2^32. For 256, which has none, it is 2^24.
    double reciprocal;
    int root;                // Of -1, for a complex product.
    int short_reciprocal;    // In units of 2^-23.
    WideInteger weights[2];  // Of C's residues in the rebuilt sum: its real and its imaginary part.
};

// The worst that the guard has found in some scaled rows. Sizes count in bits from the level, which
// is the size of each element in an even row of the largest norm.
struct HOST_TYPE RowStats {
    double depth;   // How far a row's elements other than zeros lie below the level, all together.
    double height;  // How far the largest lies above it.
    double zeros;

    DEVICE void add(RowStats more) {
        depth = fmax(depth, more.depth), height = fmax(height, more.height);
        zeros = fmax(zeros, more.zeros);
    }
};

struct HOST_TYPE ModularGuard {
    uint32_t holds;  // If not, the native product runs.
    uint32_t waves;  // For a WaveBarrier. The launch before each multiply sets it back.
};

// A, or B transposed, or the rows of it that one panel of C needs.
struct HOST_TYPE ModularOperand {
    TileInput source;
    int* exponents;   // Of each row's scale.
    RowStats* stats;  // Of each block of the guard.
    uint4* residues;  // For each matrix, modulus, part and row.
    int rows;
    int pitch;   // Of the exponents, from one matrix to the next.
    int blocks;  // Of this launch. B's follow A's.

    // Elements to the next row, and to the next k.
    DEVICE int64_t down() const { return source.order == RowMajor ? source.ld : 1; }
    DEVICE int64_t across() const { return source.order == RowMajor ? 1 : source.ld; }
};

struct HOST_TYPE ModularParams {
    ModularOperand a, b;
    ModularGuard* guard;
    uint4* sums;  // The residues of C, for each matrix, modulus, part and split of k.
    int batch, k_splits;
    int k;  // In real numbers.
    int parts;
    bool conjugates;  // A complex product is A times the conjugate of B, or else the conjugate of
                      // that.
    bool only_lower;  // Whether the sums above the diagonal are left out.
    double largest_norm;  // Of a scaled row. No sum then reaches half the product of the moduli.
    double level;         // log2(largest_norm / sqrt(k)).
    double least_size;    // That |A|·|B| must have, as log2 of so many terms at the level.
    WideInteger product;  // Of the moduli.
    double per_high;      // 1 / product.high.
    Modulus moduli[15];

    // Of a matrix of residues. Each product has one for each modulus and part.
    DEVICE const Modulus& modulus_of(int matrix) const {
        return moduli[parts == 1 ? matrix % MODULI<1> : matrix / 2 % MODULI<2>];
    }

    // Of a lane's 16 bytes in the patch that starts at `place`.
    DEVICE uint4* patch(int layer, Coord place) const {
        const int64_t down =
            int64_t{layer} * ceil_div(a.rows, RESIDUE_PATCH_M) + place.row / RESIDUE_PATCH_M;
        const int64_t number =
            down * ceil_div(b.rows, RESIDUE_PATCH_N) + place.col / RESIDUE_PATCH_N;
        return sums + number * WARP_SIZE + lane_id();
    }
};

static_assert(sizeof(ModularParams::moduli) == MODULI<2> * sizeof(Modulus));

DEVICE uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

constexpr int EXPONENT_BIAS = 1023, FRACTION_BITS = 52;

// 2^exponent, within the range of normal numbers.
DEVICE double scale_of(int exponent) {
    const uint64_t bits = uint64_t(exponent + EXPONENT_BIAS) << FRACTION_BITS;
    double scale;
    memcpy(&scale, &bits, sizeof(scale));
    return scale;
}

// Added to a smaller number, it rounds that to an integer, whose bits are then the sum's last ones.
constexpr double ROUNDER = 0x1.8p52;
