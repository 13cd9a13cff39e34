// Ping-pong: the consumer warpgroups start their wgmmas one after the other. Left alone they fall
// into step, and then all add up at the same time, while the tensor cores stand still.
//
//     warpgroup 0   [ wgmmas ][ adds ]  [ wgmmas ][ adds ]
//     warpgroup 1             [ wgmmas ][ adds ]  [ wgmmas ][ adds ]
//
// With a lead, the first of two warpgroups keeps that many steps ahead. Each then has its epilogue
// while the other takes those steps alone.
//
//     warpgroup 0   [ 0 ][ 1 ][ 2 ]     [ 3 ]     [ epilogue ][ 0 ][ 1 ][ 2 ]
//     warpgroup 1                  [ 0 ]     [ 1 ][ 2 ][ 3 ][ epilogue ]     [ 0 ]
#pragma once

#include "common/ptx.cuh"

constexpr int NO_PING_PONG = -1;

// With GROUPS = 1 there is nobody to wait for.
template <int GROUPS, int LEAD = 0>
class PingPong {
  public:
    DEVICE explicit PingPong(int warp) : group(warp * WARP_SIZE / WARPGROUP_SIZE) {
        if (group == GROUPS - 1) pass();
    }

    // Whether it is to wait and to pass in this one of a tile's steps.
    DEVICE bool takes_turn(int step, int steps) const {
        if (GROUPS != 2 || LEAD == 0) return true;
        return unsigned(step - (group == 0 ? LEAD : 0)) < unsigned(max(steps - LEAD, 0));
    }

    DEVICE void wait() const {
        if constexpr (GROUPS > 1) named_barrier_wait(FIRST_BARRIER + group, THREADS);
    }

    DEVICE void pass() const {
        if constexpr (GROUPS > 1)
            named_barrier_arrive(FIRST_BARRIER + (group + 1) % GROUPS, THREADS);
    }

    // Takes the turn that was passed on last.
    DEVICE void finish() const {
        if (group == 0) wait();
    }

  private:
    static constexpr int FIRST_BARRIER = 1;
    static constexpr int THREADS = 2 * WARPGROUP_SIZE;  // Those that pass, and those that wait.

    const unsigned group;
};
