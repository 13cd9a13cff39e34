// The epilogue as the host describes it to every library kernel, whatever its types:
//
//     D = activation(alpha * acc + bias + beta * C)
//
// It is computed in the accumulator's type and rounded once. All that reads memory here comes after
// a kernel's pdl_wait().
#pragma once

#include "common/matrix.cuh"
#include "library/activation.cuh"
#include "library/matrices.cuh"
#include "library/numbers.cuh"

// A bias or a C, of D's type. A step is 0 along a side on which a bias repeats.
struct HOST_TYPE EpilogueInput {
    Matrices matrices;
    int64_t down, across;  // Elements to the next row, and to the next column.

    DEVICE bool exists() const { return matrices.data != nullptr; }

    DEVICE int64_t step(Coord apart) const { return apart.row * down + apart.col * across; }

    template <typename T>
    DEVICE const T* at(int batch_index, Coord place) const {
        return matrices.at<const T>(batch_index) + step(place);
    }
};

struct HOST_TYPE EpilogueParams {
    bool is_identity;     // Whether it leaves the accumulators as they are.
    bool only_scales;     // Whether it is alpha * acc, with the host's alpha, which is not 0.
    bool has_scalars;     // Whether alpha may be other than 1, or beta other than 0.
    bool only_adds_bias;  // Whether, up to the activation, it adds a bias of columns and no more.
    // On the device: whether it is f16, as in cuBLAS's Hgemm, or real, as in a HERK.
    bool alpha_is_narrow, beta_is_narrow;
    ActivationCode activation;
    double alpha[2], beta[2];  // The real and the imaginary part.
    const void* device_alpha;  // Each takes the place of the host's, unless it is null.
    const void* device_beta;
    EpilogueInput bias;
    EpilogueInput c;  // It may be D itself. In a tile kernel its rows are contiguous.

    template <typename Acc>
    DEVICE EpilogueOp<Acc> op() const {
        return {scalar<Acc>(alpha, device_alpha, alpha_is_narrow),
                scalar<Acc>(beta, device_beta, beta_is_narrow)};
    }

    // For a kernel that stores one element at a time: `d`, which lies at `place` in its matrix.
    template <typename T>
    DEVICE void update(T& d, AccumulatorOf<T> acc, int batch_index, Coord place) const {
        AccumulatorOf<T> values[1] = {acc};
        if (!is_identity) apply<T>(values, /*count=*/1, batch_index, place, {0, 0});
        d = narrow<T>(values[0]);
    }

    // Turns the first `count` of N accumulators into the values of a D of T. The first belongs at
    // `place`, and each next one `apart` from that. The loads go out together.
    template <typename T, int N>
    DEVICE void apply(AccumulatorOf<T> (&values)[N], int count, int batch_index, Coord place,
                      Coord apart) const {
        using Acc = AccumulatorOf<T>;
        EpilogueOp<Acc> rest = op<Acc>();
        Acc old[N] = {};
        if (rest.reads_c()) load(old, c.at<T>(batch_index, place), c.step(apart), count);
        if (drops_product(rest)) {
#pragma unroll
            for (int i = 0; i < N; ++i) values[i] = no_product(rest);
            if constexpr (std::is_floating_point_v<Acc>) {
                rest.alpha = Acc{1};
            } else if (rest.beta.re == 1 && rest.beta.im == 0) {
                // A complex product with 1 would not keep a negative zero.
#pragma unroll
                for (int i = 0; i < N; ++i) values[i] = old[i];
                return;
            }
        }
        if constexpr (std::is_floating_point_v<Acc>) {
            if (bias.exists()) {
                Acc terms[N] = {};
                load(terms, bias.at<T>(batch_index, place), bias.step(apart), count);
#pragma unroll
                for (int i = 0; i < N; ++i) values[i] = scale_add(rest.alpha, values[i], terms[i]);
                rest.alpha = 1;
            }
        }
#pragma unroll
        for (int i = 0; i < N; ++i) {
            values[i] = rest.reads_c() ? rest.template apply<true>(values[i], old[i])
                                       : rest.template apply<false>(values[i]);
        }
        if constexpr (std::is_floating_point_v<Acc>) {
            activate<N, std::is_same_v<Acc, float> ? N : 1>(activation, values);
        }
    }

    // With alpha = 0, nothing of A or B may get through, not even NaN.
    template <typename Acc>
    static DEVICE bool drops_product(EpilogueOp<Acc> op) {
        return !(op.alpha != Acc{});
    }

    // What then stands for alpha times the accumulator. Only a negative zero leaves a negative zero
    // in C as it is.
    template <typename Acc>
    static DEVICE Acc no_product(EpilogueOp<Acc> op) {
        if constexpr (std::is_floating_point_v<Acc>) return op.beta == 1 ? -Acc{} : Acc{};
        return {};
    }

    template <typename T, int N>
    static DEVICE void load(AccumulatorOf<T> (&values)[N], const T* first, int64_t step,
                            int count) {
#pragma unroll
        for (int i = 0; i < N; ++i) {
            if (i < count) values[i] = widen(first[i * step]);
        }
    }

    template <typename Acc>
    static DEVICE Acc scalar(const double (&parts)[2], const void* on_device, bool is_narrow) {
        if (on_device != nullptr) {
            if constexpr (std::is_same_v<Acc, float>) {
                if (is_narrow) return widen(*static_cast<const F16*>(on_device));
            } else if constexpr (IS_COMPLEX<Acc>) {
                if (is_narrow) return {*static_cast<const decltype(Acc::re)*>(on_device), 0};
            }
            return *static_cast<const Acc*>(on_device);
        }
        if constexpr (std::is_floating_point_v<Acc>) {
            return Acc(parts[0]);
        } else {
            using Real = decltype(Acc::re);
            return {Real(parts[0]), Real(parts[1])};
        }
    }
};
