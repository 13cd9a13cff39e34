// Two instructions of the special function unit. CUDA's own functions put three more around each,
// for the sake of subnormal numbers. These take those for zero, and are off by 2 units in the last
// place at most. The emulator rounds correctly instead, so its last bits may differ from a GPU's.
#pragma once

#include "common/prelude.cuh"

DEVICE float approximate_exp2(float x) {
#ifdef __CUDACC__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return exp2f(x);
#endif
}

DEVICE float approximate_reciprocal(float x) {
#ifdef __CUDACC__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1.0f / x;
#endif
}
