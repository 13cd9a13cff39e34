// Keeps the clusters of a persistent kernel in step. They share their reads through the L2 cache
// only while they are at about the same k. Some SMs are a little faster than others, so over many
// waves they drift apart, and the same lines are fetched from memory again.
//
// So a producer starts a tile only when all the others have nearly loaded their last. That costs no
// time, since the kernel ends with its slowest cluster, and that one never waits.
#pragma once

#include "common/ptx.cuh"

class WaveBarrier {
  public:
    // `arrivals` is a word that starts as zero. No result depends on it.
    DEVICE explicit WaveBarrier(uint32_t* arrivals, int clusters)
        : arrivals(arrivals), clusters(clusters) {}

    // Before a tile of which each cluster has one, unless it is of the last wave.
    DEVICE void wait(int steps) {
        if (steps < FEWEST_STEPS) return skip();
        // Beside another kernel, some clusters may not start before this one ends. So it gives up
        // for good after a share of a tile's time. To ask takes about as long as a step.
        for (int asked = 0; is_patient && wanted > 0 && atomic_load(arrivals) < wanted; ++asked)
            is_patient = asked < steps / 4;
        wanted += clusters, step_to_arrive = steps - SLACK;
    }

    // Before any other.
    DEVICE void skip() { step_to_arrive = -1; }

    DEVICE void after_step(int step) const {
        if (step == step_to_arrive) atomic_add(arrivals, 1);
    }

  private:
    // The cache holds a whole wave of shorter tiles.
    static constexpr int FEWEST_STEPS = 64;

    // So many steps hide the time that an arrival takes to be seen.
    static constexpr int SLACK = 8;
    static_assert(SLACK <= FEWEST_STEPS, "a tile must have the step in which it arrives");

    uint32_t* const arrivals;
    const uint32_t clusters;
    uint32_t wanted = 0;
    int step_to_arrive = -1;
    bool is_patient = true;
};
