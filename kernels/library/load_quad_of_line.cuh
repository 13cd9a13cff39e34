// Loads 16 aligned bytes, and has the L2 cache fetch all of their line. That is for a block which
// reads one sector of each line while its neighbours read the others: memory serves a whole line
// sooner than its parts.
#pragma once

#include "common/prelude.cuh"

DEVICE float4 load_quad_of_line(const float* source) {
#ifdef __CUDACC__
    float4 quad;
    asm volatile("ld.global.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(quad.x), "=f"(quad.y), "=f"(quad.z), "=f"(quad.w)
                 : "l"(source));
    return quad;
#else
    return *reinterpret_cast<const float4*>(source);
#endif
}
