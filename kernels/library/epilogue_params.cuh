// The epilogue as the host describes it to every library kernel, whatever its types.
#pragma once

#include "library/numbers.cuh"

struct HOST_TYPE EpilogueParams {
    double alpha[2], beta[2];  // The real and the imaginary part.

    template <typename Acc>
    DEVICE EpilogueOp<Acc> op() const {
        return {scalar<Acc>(alpha), scalar<Acc>(beta)};
    }

    // For a kernel that stores one element at a time.
    template <typename T>
    DEVICE void update(T& c, AccumulatorOf<T> acc) const {
        const auto epilogue = op<AccumulatorOf<T>>();
        c = narrow<T>(epilogue.reads_c() ? epilogue.template apply<true>(acc, widen(c))
                                         : epilogue.template apply<false>(acc));
    }

    template <typename Acc>
    static DEVICE Acc scalar(const double (&parts)[2]) {
        if constexpr (std::is_floating_point_v<Acc>) {
            return Acc(parts[0]);
        } else {
            using Real = decltype(Acc::re);
            return {Real(parts[0]), Real(parts[1])};
        }
    }
};
