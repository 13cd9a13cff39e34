// Every element type's arithmetic under the same names, so that one kernel serves them all.
#pragma once

#include "common/epilogue_op.cuh"
#include "common/tensor.cuh"

template <typename Real>
struct alignas(2 * sizeof(Real)) Complex {
    Real re, im;

    DEVICE bool operator!=(Complex other) const { return re != other.re || im != other.im; }
    DEVICE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
};

template <typename T>
constexpr bool IS_HALF = std::is_same_v<T, F16> || std::is_same_v<T, BF16>;

template <typename T>
constexpr bool IS_COMPLEX = std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;

template <typename Real>
DEVICE Real conjugate_if(bool, Real value) {
    return value;
}

template <typename Real>
DEVICE Complex<Real> conjugate_if(bool wanted, Complex<Real> value) {
    return {value.re, wanted ? -value.im : value.im};
}

// The type in which products of T are added up.
template <typename T>
using AccumulatorOf = std::conditional_t<IS_HALF<T>, float, T>;

template <typename T>
DEVICE AccumulatorOf<T> widen(T value) {
    if constexpr (IS_HALF<T>) {
        return to_float(value);
    } else {
        return value;
    }
}

template <typename T>
DEVICE T narrow(AccumulatorOf<T> acc) {
    if constexpr (IS_HALF<T>) {
        return from_float<T>(acc);
    } else {
        return acc;
    }
}

// The elements of one 16-byte access.
template <typename T>
struct alignas(sizeof(float4)) Chunk {
    static constexpr int SIZE = sizeof(float4) / sizeof(T);
    T at[SIZE];
};

// ---- Complex products ----

template <typename Real>
DEVICE Complex<Real> multiply_add(Real a, Complex<Real> b, Complex<Real> c) {
    return {multiply_add(a, b.re, c.re), multiply_add(a, b.im, c.im)};
}

template <typename Real>
DEVICE Complex<Real> multiply_add(Complex<Real> a, Complex<Real> b, Complex<Real> c) {
    return multiply_add(a.im, Complex<Real>{-b.im, b.re}, multiply_add(a.re, b, c));
}

// A real alpha or beta never meets the other part of x, where its zero would make NaN of an
// infinity.
template <typename Real>
DEVICE Complex<Real> scale_add(Complex<Real> scalar, Complex<Real> x, Complex<Real> y) {
    return scalar.im == 0 ? multiply_add(scalar.re, x, y) : multiply_add(scalar, x, y);
}

template <typename Real>
DEVICE Complex<Real> scale(Complex<Real> scalar, Complex<Real> x) {
    return scale_add(scalar, x, Complex<Real>{});
}

// ---- Totals ----

// A total of many accumulators. It is kept in f64, so its error does not grow with their number.
template <typename Acc>
struct Total {
    double value;

    DEVICE void add(Acc acc) { value += acc; }
    DEVICE void add(Total more) { value += more.value; }
    DEVICE Acc rounded() const { return Acc(value); }
};

template <typename Real>
struct Total<Complex<Real>> {
    Total<Real> re, im;

    DEVICE void add(Complex<Real> acc) { re.add(acc.re), im.add(acc.im); }
    DEVICE void add(Total more) { re.add(more.re), im.add(more.im); }
    DEVICE Complex<Real> rounded() const { return {re.rounded(), im.rounded()}; }
};
