// The one place where CUDA's headers come in, and the arithmetic that every kernel shares.
#pragma once

#include <math.h>
#include <stdint.h>

#include <algorithm>

#ifdef __CUDACC__
#include <cuda_runtime.h>
#else
#include "emulator/builtins.h"
#endif

#define DEVICE __device__ __forceinline__

// Marks a type that the host fills in. The build generates its Rust side.
#define HOST_TYPE

// A portable kernel that asks for this is compiled twice: for the H100, and for every other card.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool HOPPER_BUILD = true;
#else
constexpr bool HOPPER_BUILD = false;
#endif

constexpr int WARP_SIZE = 32, WARPGROUP_SIZE = 4 * WARP_SIZE;

constexpr int SM_REGISTERS = 65536;

// Floats in the widest access that a thread can make, 16 bytes.
constexpr int QUAD = 4;

// For x >= 1. Written so that it holds up to the largest int.
DEVICE int ceil_div(int x, int divisor) {
    return (x - 1) / divisor + 1;
}

DEVICE int thread_id() {
    return threadIdx.x;
}

DEVICE int lane_id() {
    return threadIdx.x % WARP_SIZE;
}
