// For kernels that run on Hopper alone. The build makes no portable PTX of a file that includes
// this.
#pragma once

#include "common/launch.cuh"

// Makes a rung of the file's sgemm(p, a, b), whose tensor maps describe A as k x m and B as k x n.
// The host packs an operand that does not lie that way, so one entry point serves every layout.
#define SGEMM_TMA_RUNG(name, ...)                                                     \
    DECLARE_GEOMETRY(sgemm_##name, __VA_ARGS__)                                       \
    ENTRY_POINT sgemm_##name(const GemmParams p, const __grid_constant__ TensorMap a, \
                             const __grid_constant__ TensorMap b) {                   \
        sgemm(p, a, b);                                                               \
    }
