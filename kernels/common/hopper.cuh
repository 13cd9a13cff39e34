// For kernels that run on Hopper alone. A file that includes this gets no portable PTX.
#pragma once

#include "common/half_launch.cuh"
#include "common/launch.cuh"

// Makes a rung of the file's sgemm(p, a, b), whose tensor maps describe A as k x m and B as k x n.
// The host packs an operand that does not lie that way, so one entry point serves every layout.
#define SGEMM_TMA_RUNG(name, ...)                                                     \
    DECLARE_GEOMETRY(sgemm_##name, __VA_ARGS__)                                       \
    ENTRY_POINT sgemm_##name(const GemmParams p, const __grid_constant__ TensorMap a, \
                             const __grid_constant__ TensorMap b) {                   \
        sgemm(p, a, b);                                                               \
    }

// Of a product on the tensor cores, each as it lies in memory. A box of A or B is a panel of
// swizzled.cuh, and one of C is 16 such lines. C's map is there only if the parameters say so.
struct TensorMaps {
    TensorMap a, b, c;
};

#define HGEMM_TMA_ENTRY(entry, T, A, B)                          \
    ENTRY_POINT entry(const __grid_constant__ HalfParams p,      \
                      const __grid_constant__ TensorMaps maps) { \
        hgemm<T, A, B>(p, maps);                                 \
    }

// A constant by which `ladder try` tells what kind of rung a file makes.
#define MARK_AS(kind, name)                     \
    extern "C" {                                \
    __constant__ int name##_is_##kind[1] = {1}; \
    }

// Makes a rung of the file's hgemm<T, A, B>(p, maps), with a block for each tile.
#define HGEMM_TMA_RUNG(name, ...) \
    MARK_AS(tma, name) HGEMM_ENTRIES(HGEMM_TMA_ENTRY, name, __VA_ARGS__)

// The same, with no more blocks than the card holds at once.
#define HGEMM_PERSISTENT_RUNG(name, ...) \
    MARK_AS(persistent, name) HGEMM_ENTRIES(HGEMM_TMA_ENTRY, name, __VA_ARGS__)
