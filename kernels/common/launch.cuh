// What the host and a kernel agree on: parameters, launch geometry and entry points.
#pragma once

#include "common/epilogue.cuh"
#include "common/matrix.cuh"
#include "common/ptx.cuh"

// C = alpha * A * B + beta * C, where A is m x k, B is k x n, and m, n and k are at least 1.
struct HOST_TYPE GemmParams {
    const float* a;
    const float* b;
    float* c;
    float* partials;  // Scratch for kernels that split tiles: one tile of sums for each block,
    uint32_t* flags;  // and a flag for each block and then a counter, all zero at launch.
    int64_t lda, ldb, ldc;
    int m, n, k;
    float alpha, beta;

    template <Order ORDER>
    DEVICE Matrix<ORDER> matrix_a() const {
        return {a, lda, m, k, quads_aligned(a, lda)};
    }

    template <Order ORDER>
    DEVICE Matrix<ORDER> matrix_b() const {
        return {b, ldb, k, n, quads_aligned(b, ldb)};
    }

    DEVICE Output output() const { return {{alpha, beta}, c, ldc, m, n}; }
};

// How to launch a kernel. The build reads it from the compiled file, so it is written only here.
struct Geometry {
    int tile_m, tile_n, tile_k;
    int threads;
    int shared_bytes;
    int blocks_per_sm;         // The compiler keeps registers low enough for this many.
    int cluster = 1;           // Blocks to a cluster. Their tiles lie one below the other.
    int uses_pdl = 0;          // 1 for programmatic dependent launch: see ptx.cuh.
    int box_m = 0, box_n = 0;  // In which TMA stores C, if that is not the half ladder's box.
};

#define DECLARE_GEOMETRY(name, ...)                   \
    constexpr Geometry GEOMETRY = {__VA_ARGS__};      \
    extern "C" {                                      \
    __constant__ Geometry name##_geometry = GEOMETRY; \
    }

#define ENTRY_POINT \
    extern "C" __global__ void __launch_bounds__(GEOMETRY.threads, GEOMETRY.blocks_per_sm)

// An entry point for the file's function<...>(p).
#define TEMPLATE_ENTRY(entry, Params, function, ...)      \
    ENTRY_POINT entry(const __grid_constant__ Params p) { \
        function<__VA_ARGS__>(p);                         \
    }

// One for each real type, named such as reduce_bf16.
#define REAL_ENTRIES(name, Params, function)             \
    TEMPLATE_ENTRY(name##_f32, Params, function, float)  \
    TEMPLATE_ENTRY(name##_f64, Params, function, double) \
    TEMPLATE_ENTRY(name##_f16, Params, function, F16)    \
    TEMPLATE_ENTRY(name##_bf16, Params, function, BF16)

#define SGEMM_LAYOUT(entry, ORDER_A, ORDER_B)                            \
    ENTRY_POINT entry(const GemmParams p) {                              \
        sgemm(p.matrix_a<ORDER_A>(), p.matrix_b<ORDER_B>(), p.output()); \
    }

// Makes a rung of the file's sgemm(a, b, c): one entry point for each layout, named such as
// sgemm_naive_nt. The arguments after the name are the fields of Geometry.
#define SGEMM_RUNG(name, ...)                           \
    DECLARE_GEOMETRY(sgemm_##name, __VA_ARGS__)         \
    SGEMM_LAYOUT(sgemm_##name##_nn, RowMajor, RowMajor) \
    SGEMM_LAYOUT(sgemm_##name##_nt, RowMajor, ColMajor) \
    SGEMM_LAYOUT(sgemm_##name##_tn, ColMajor, RowMajor) \
    SGEMM_LAYOUT(sgemm_##name##_tt, ColMajor, ColMajor)
