// The CUDA built-ins that the kernels use, declared for a host compiler. With the declarations in
// common/ptx.cuh they let g++ compile every kernel, which keeps the sources plain C++.
#pragma once

#include <algorithm>

#define __global__
#define __device__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct alignas(16) float4 {
    float x, y, z, w;
};

struct uint3 {
    unsigned x, y, z;
};

extern thread_local uint3 threadIdx, blockIdx, gridDim;

using std::max;
using std::min;
