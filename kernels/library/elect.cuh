// Picks one lane of a warp that calls together, on Hopper only. Behind a test of the thread's
// index, the compiler cannot tell that one lane is left, and puts a loop around each TMA copy.
#pragma once

#include "common/ptx.cuh"

DEVICE bool is_elected() {
#ifdef __CUDACC__
    uint32_t elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(elected));
    return elected;
#else
    return lane_id() == 0;
#endif
}
