// What SYRK, HERK and a product of conjugates ask beyond a GEMM. A product with a triangle always
// has the sums of the lower one: for the upper one, the host asks for those of the transpose.
#pragma once

#include "library/epilogue_params.cuh"

// The elements of the output that are written. `Mirrored` is both triangles.
enum class HOST_TYPE FillCode : uint32_t { All, Lower, Upper, Mirrored };

struct HOST_TYPE StructureParams {
    FillCode fill;
    bool conjugates_a, conjugates_b, is_hermitian;

    DEVICE bool needs_sum(Coord at) const { return fill == FillCode::All || at.row >= at.col; }

    // Whether sums go to their own places, and whether to their mirror images.
    DEVICE bool writes_sums() const { return fill != FillCode::Upper; }
    DEVICE bool writes_images() const {
        return fill == FillCode::Upper || fill == FillCode::Mirrored;
    }

    // Applies the epilogue to the sum `at` a place, and stores it there or else as its image.
    template <typename T>
    DEVICE void store(const EpilogueParams& epilogue, T* d, int64_t ld, int batch_index, Coord at,
                      AccumulatorOf<T> sum, bool as_image) const {
        const bool is_diagonal = at.row == at.col, is_mirrored = fill == FillCode::Mirrored;
        if (!needs_sum(at) || (as_image && is_mirrored && is_diagonal)) return;
        if (as_image) at = {at.col, at.row};
        if constexpr (IS_COMPLEX<T>) {
            if (is_hermitian && is_diagonal) sum.im = 0;
            if (is_hermitian && as_image && is_mirrored) sum.im = -sum.im;
        }
        T& element = d[at.row * ld + at.col];
        epilogue.update(element, sum, batch_index, at);
        if constexpr (IS_COMPLEX<T>) {
            if (is_hermitian && is_diagonal && !is_mirrored) element.im = 0;
        }
    }
};

// One entry point for each type, named such as place_c32.
#define EVERY_TYPE(ENTRY, name) \
    ENTRY(name##_f32, float)    \
    ENTRY(name##_f64, double)   \
    ENTRY(name##_f16, F16)      \
    ENTRY(name##_bf16, BF16) ENTRY(name##_c32, Complex<float>) ENTRY(name##_c64, Complex<double>)
