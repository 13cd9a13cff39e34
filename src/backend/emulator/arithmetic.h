// The numbers that tensor cores compute, apart from where their operands lie.
#pragma once

#include "common/tensor.cuh"

namespace emulator {

// 16 of k, or 8 in TF32, by 8 rows of A, or by 8 columns of B.
struct Slab {
    double values[MMA_K][MMA_N];
    double units[MMA_K][MMA_N];  // The power of two that each one's exponent stands for.
    int depth = MMA_K;
    // Of all that has been set.
    bool is_zero = true, is_finite = true;

    void set(int k, int across, uint16_t bits, bool is_bf16);
    void set(int k, int across, TF32 element);

  private:
    void put(int k, int across, double value, double least_normal);
};

// sums[i * pitch + j] += the product of row i of `a` and column j of `b`, as an H100 rounds it.
void add_product(float* sums, size_t pitch, const Slab& a, const Slab& b);

// Rounds these floats as TMA does: to the nearest, and a tie to the even one.
void round_to_tf32(uint8_t* floats, size_t bytes);

// Where element `index` of a lane's fragments lies among the 16 rows of a warp's sums.
inline size_t place_of_sum(int lane, int index, size_t pitch) {
    return (lane / 4 + index / 2 % 2 * 8) * pitch + index / 4 * MMA_N + lane % 4 * 2 + index % 2;
}

}  // namespace emulator
