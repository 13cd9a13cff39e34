// Totals in f64 behind a thread's f32 accumulators, which then take only a run of k at a time. The
// error of such a sum does not grow with k.
#pragma once

#include "library/numbers.cuh"

// The most terms that an f32 accumulator takes without them, as in src/plan/split_k.rs.
constexpr int MOST_TERMS = 1 << 14;

// Those that it takes with them.
constexpr int TERMS_OF_A_RUN = 1024;

// Accumulators is an array of floats of any shape, and a step adds BK terms to each.
template <typename Accumulators, int BK>
class Totals {
  public:
    DEVICE void after_step(Accumulators& accumulators) {
        if (++steps % (RUN / BK) == 0) end_run(accumulators);
    }

    DEVICE void end_run(Accumulators& accumulators) {
        float* acc = reinterpret_cast<float*>(accumulators);
#pragma unroll
        for (int i = 0; i < COUNT; ++i) totals[i].add(acc[i]), acc[i] = 0.0f;
    }

    // Leaves the whole sums in the accumulators.
    DEVICE void finish(Accumulators& accumulators) {
        float* acc = reinterpret_cast<float*>(accumulators);
#pragma unroll
        for (int i = 0; i < COUNT; ++i) totals[i].add(acc[i]), acc[i] = totals[i].rounded();
    }

  private:
    static constexpr int RUN = TERMS_OF_A_RUN, COUNT = sizeof(Accumulators) / (sizeof(float));
    static_assert(RUN % BK == 0, "a run must be whole steps");

    Total<float> totals[COUNT] = {};
    unsigned steps = 0;
};
