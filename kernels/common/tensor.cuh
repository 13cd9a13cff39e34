// Thin, named wrappers for the tensor cores and their types. This file says what each does;
// tensor_device.cuh holds the instructions.
#pragma once

#include <type_traits>

#include "common/ptx.cuh"

// ---- The types ----

// FP16 has 5 bits of exponent and 11 of significand. BF16 has f32's 8 of exponent, and 8.
struct F16 {
    uint16_t bits;
};
struct BF16 {
    uint16_t bits;
};

// TF32 has f32's exponent and FP16's significand. It lies in 32 bits, of which the tensor cores
// ignore the last 13.
struct TF32 {
    uint32_t bits;
};

template <typename T>
constexpr bool IS_BF16 = std::is_same_v<T, BF16>;

// Two neighbouring elements in one register, the first in its low half.
using Pair = uint32_t;

// The elements in 16 bytes, the widest access that a thread can make.
constexpr int CHUNK = 8;

WRAPPER float to_float(F16 value);
WRAPPER float to_float(BF16 value);

// Rounds each to the nearest T.
template <typename T>
WRAPPER Pair to_pair(float first, float second);

// One element of C, which may also be a float.
DEVICE float to_float(float value) {
    return value;
}

template <typename T>
DEVICE T from_float(float value) {
    if constexpr (std::is_same_v<T, float>) {
        return value;
    } else {
        return {uint16_t(to_pair<T>(value, 0.0f))};
    }
}

// ---- One warp at a time. All its lanes call together. ----
//
// A matrix in a warp's registers is made of 8x8 blocks. Each lane holds two neighbours of each:
//
//      0  0  1  1  2  2  3  3
//      4  4  5  5  6  6  7  7
//      :                    :
//     28 28 29 29 30 30 31 31

constexpr int MMA_M = 16, MMA_N = 8, MMA_K = 16;

// A lane's part of 16x8 sums: two of the upper block, then two of the lower.
using Fragment = float[4];

// sums += A * B. The blocks of A, 16x16, run down and then across. Those of B lie side by side, as
// the 8x16 matrix B transposed.
template <typename T>
WRAPPER void mma(Fragment& sums, const Pair (&a)[4], const Pair (&b)[2]);

// The same in f64, for 4 of k, with one fused multiply-add a term. Lane 4i + j holds element j: of
// rows i and i + 8 of A, and of column i of B.
constexpr int DMMA_K = 4;
WRAPPER void dmma(double (&sums)[4], const double (&a)[2], double b);

// Loads four blocks from shared memory. Lane 8i + j gives the address of row j of block i, which is
// a chunk; or if TRANSPOSE, of its column j.
template <bool TRANSPOSE>
WRAPPER void ldmatrix(Pair (&blocks)[4], uint32_t address);

// The reverse of ldmatrix, on Hopper only.
WRAPPER void stmatrix(uint32_t address, const Pair (&blocks)[4]);

// ---- Four warps at a time, on Hopper only. The whole warpgroup calls together. ----

constexpr int WGMMA_M = 64;

// Must come between any other use of the sums and a wgmma.
WRAPPER void wgmma_fence();

// Starts sums = A * B, or if `accumulate` sums += A * B, for 64x16 of A and 16 x 8N of B. Each warp
// gets 16 rows of the sums. The operands stay in shared memory, where descriptors point to them; an
// operand is ACROSS if its lines run across k, and not along it. Of TF32 it takes the same bytes,
// which are 8 of k, and neither operand may be ACROSS.
template <typename T, bool A_ACROSS, bool B_ACROSS, int N>
WRAPPER void wgmma(Fragment (&sums)[N], uint64_t a, uint64_t b, bool accumulate);

// Closes the wgmmas since the last commit into one group.
WRAPPER void wgmma_commit();

// Waits until at most PENDING groups are still at work. Until a wgmma is done, nothing may write to
// its operands, and nothing but another wgmma may touch its sums.
template <int PENDING, int N>
WRAPPER void wgmma_wait(Fragment (&sums)[N]);

#ifdef __CUDACC__
#include "common/tensor_device.cuh"
#else
#include "emulator/tensor.h"
#endif
