// The numbers that tensor cores compute, apart from where their operands lie.
#pragma once

#include "common/tensor.cuh"

namespace emulator {

enum class Format { F16, BF16, TF32 };

// 16 of k, or 8 in TF32, by 8 rows of A, or by 8 columns of B.
struct Slab {
    explicit Slab(Format format) : format(format) {}

    // To be called once `bits` are all set.
    void classify();
    void decode();

    const Format format;
    const int depth = format == Format::TF32 ? MMA_K / 2 : MMA_K;
    alignas(64) uint32_t bits[MMA_K][MMA_N];
    double values[MMA_K][MMA_N];
    double units[MMA_K][MMA_N];  // The power of two that each one's exponent stands for.
    bool is_zero, is_finite, is_decoded = false;
};

// accumulators[i * pitch + j] += the product of row i of `a` and column j of `b`, as an H100 rounds
// it. Both have been classified.
void add_product(float* accumulators, size_t pitch, Slab& a, Slab& b);

// Rounds these floats as TMA does: to the nearest, and a tie to the even one.
void round_to_tf32(uint8_t* floats, size_t bytes);

// Where element `index` of a lane's fragments lies among the 16 rows of a warp's accumulators.
inline size_t accumulator_index(int lane, int index, size_t pitch) {
    return (lane / 4 + index / 2 % 2 * 8) * pitch + index / 4 * MMA_N + lane % 4 * 2 + index % 2;
}

}  // namespace emulator
