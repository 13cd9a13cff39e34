// f32 at precision `split`, for small products, and a C of few columns.

#include "common/hopper.cuh"
#include "library/cutting_main_loop.cuh"

CUTTING_KERNEL(split_wgmma_128x64, 128, 64, /*STAGES=*/5, /*PART_STAGES=*/3)
