// The epilogue's arithmetic: what becomes of an accumulator on its way to C. Every kernel that
// writes a result goes through this one definition, however it then stores.
#pragma once

#include "common/prelude.cuh"

// a * b + c, with one rounding. library/numbers.cuh has the same for complex numbers.
DEVICE float multiply_add(float a, float b, float c) {
    return fmaf(a, b, c);
}

DEVICE double multiply_add(double a, double b, double c) {
    return fma(a, b, c);
}

// For a real Acc. A complex one has overloads of these two.
template <typename Acc>
DEVICE Acc scale(Acc scalar, Acc x) {
    return scalar * x;
}

template <typename Acc>
DEVICE Acc scale_add(Acc scalar, Acc x, Acc y) {
    return multiply_add(scalar, x, y);
}

template <typename Acc>
struct HOST_TYPE EpilogueOp {
    Acc alpha, beta;

    // With beta = 0, C may hold NaN and must not be read.
    DEVICE bool reads_c() const { return beta != Acc{}; }

    // Whether apply() would give back the accumulator, so that a kernel may skip it.
    DEVICE bool is_identity() const { return (alpha == Acc{1}) & !reads_c(); }

    // alpha * acc + beta * old. READS_C is reads_c(), which a kernel tests once for a whole tile.
    template <bool READS_C>
    DEVICE Acc apply(Acc acc, const Acc& old = Acc{}) const {
        return READS_C ? scale_add(alpha, acc, scale(beta, old)) : scale(alpha, acc);
    }
};
