// What the host and a kernel for FP16 and BF16 agree on: parameters and entry points.
#pragma once

#include "common/half_epilogue.cuh"
#include "common/launch.cuh"

// C = alpha * A * B + beta * C, where A is m x k, B is k x n, and m, n and k are at least 1.
// Each line of A and B starts on 16 bytes: the host packs an operand whose lines do not.
struct HOST_TYPE HalfParams {
    const void* a;
    const void* b;
    void* c;
    int64_t lda, ldb, ldc;
    int m, n, k;
    float alpha, beta;
    bool c_is_f32;   // Or else it has the type of A and B.
    bool c_has_map;  // Whether TMA can write C as it lies.

    template <Order ORDER, typename T>
    DEVICE Matrix<ORDER, T> matrix_a() const {
        return {static_cast<const T*>(a), lda, m, k, /*aligned=*/true};
    }

    template <Order ORDER, typename T>
    DEVICE Matrix<ORDER, T> matrix_b() const {
        return {static_cast<const T*>(b), ldb, k, n, /*aligned=*/true};
    }

    template <typename T>
    DEVICE HalfOutput<T> output() const {
        return {{alpha, beta}, c, ldc, m, n, c_is_f32};
    }
};

#define HGEMM_LAYOUTS(ENTRY, stem, T)       \
    ENTRY(stem##_nn, T, RowMajor, RowMajor) \
    ENTRY(stem##_nt, T, RowMajor, ColMajor) \
    ENTRY(stem##_tn, T, ColMajor, RowMajor) \
    ENTRY(stem##_tt, T, ColMajor, ColMajor)

// One entry point for each type and layout, named such as hgemm_mma_bf16_nt.
#define HGEMM_ENTRIES(ENTRY, name, ...)           \
    DECLARE_GEOMETRY(hgemm_##name, __VA_ARGS__)   \
    HGEMM_LAYOUTS(ENTRY, hgemm_##name##_f16, F16) \
    HGEMM_LAYOUTS(ENTRY, hgemm_##name##_bf16, BF16)

#define HGEMM_ENTRY(entry, T, A, B)                                   \
    ENTRY_POINT entry(const HalfParams p) {                           \
        hgemm(p.matrix_a<A, T>(), p.matrix_b<B, T>(), p.output<T>()); \
    }

// Makes a rung of the file's hgemm(a, b, c). After the name come the fields of Geometry.
#define HGEMM_RUNG(name, ...) HGEMM_ENTRIES(HGEMM_ENTRY, name, __VA_ARGS__)
