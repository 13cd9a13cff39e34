// The CUDA keywords, types and built-ins that the kernels use, for a host compiler.
#pragma once

#include <stdint.h>
#include <string.h>

// Only the launcher in entry.h is compiled, with the whole kernel inside it.
#define __forceinline__ inline __attribute__((always_inline))
#define __global__ __forceinline__
#define __constant__ [[maybe_unused]] static
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ _Pragma("GCC error \"the emulator has no __shared__: use shared_memory<T>()\"")

struct alignas(16) float4 {
    float x, y, z, w;
};

struct alignas(8) float2 {
    float x, y;
};

struct alignas(16) double2 {
    double x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

constexpr float4 make_float4(float x, float y, float z, float w) {
    return {x, y, z, w};
}

struct uint3 {
    unsigned x, y, z;
};

// By value, as CUDA's are. A reference to a constant would be an access to the host's memory.
template <typename T>
constexpr T min(T x, T y) {
    return y < x ? y : x;
}

template <typename T>
constexpr T max(T x, T y) {
    return x < y ? y : x;
}

namespace emulator {

template <typename To, typename From>
__forceinline__ To same_bits(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(&to, &from, sizeof(to));
    return to;
}

// Calls, where variables would count as memory that the kernel has no right to read.
[[gnu::const]] unsigned thread_index();
[[gnu::const]] unsigned block_index();
[[gnu::const]] unsigned block_threads();
[[gnu::const]] unsigned grid_blocks();

// Waits for the lanes in `mask`, and returns the bits that lane `source` came with.
uint64_t exchange(uint32_t mask, uint64_t bits, unsigned source);

// Waits for the lanes in `mask`, and puts their earlier accesses before this one's later ones.
void sync_warp(uint32_t mask);

template <typename T>
__forceinline__ T shuffle(uint32_t mask, T value, unsigned source) {
    uint64_t bits = 0;
    static_assert(sizeof(value) <= sizeof(bits), "a shuffle moves at most 8 bytes");
    __builtin_memcpy(&bits, &value, sizeof(value));
    bits = exchange(mask, bits, source);
    __builtin_memcpy(&value, &bits, sizeof(value));
    return value;
}

}  // namespace emulator

#define __float_as_uint(value) emulator::same_bits<unsigned, float>(value)
#define __uint_as_float(bits) emulator::same_bits<float, unsigned>(bits)

// Grids and blocks have one dimension.
#define threadIdx (uint3{emulator::thread_index(), 0, 0})
#define blockIdx (uint3{emulator::block_index(), 0, 0})
#define blockDim (uint3{emulator::block_threads(), 1, 1})
#define gridDim (uint3{emulator::grid_blocks(), 1, 1})

// The rungs use none of these three, but a reader's kernel may.
#define __syncthreads() sync_block()
#define __ldg(pointer) (*(pointer))

__forceinline__ void __syncwarp(uint32_t mask = ~0u) {
    emulator::sync_warp(mask);
}

template <typename T>
__forceinline__ T __shfl_sync(uint32_t mask, T value, int lane) {
    return emulator::shuffle(mask, value, lane & 31);
}

template <typename T>
__forceinline__ T __shfl_xor_sync(uint32_t mask, T value, int flipped) {
    return emulator::shuffle(mask, value, (threadIdx.x ^ flipped) & 31);
}

template <typename T>
__forceinline__ T __shfl_down_sync(uint32_t mask, T value, unsigned distance) {
    const unsigned lane = threadIdx.x & 31;
    return emulator::shuffle(mask, value, lane + distance < 32 ? lane + distance : lane);
}

// For a whole warp.
__forceinline__ unsigned __ballot_sync(uint32_t mask, bool vote) {
    unsigned votes = unsigned{vote} << (threadIdx.x & 31);
    for (int apart = 1; apart < 32; apart *= 2) votes |= __shfl_xor_sync(mask, votes, apart);
    return votes;
}
