// f32 at precision `split`, for batches, and for products that are too tall or too narrow for a
// pass.

#include "common/hopper.cuh"
#include "library/cutting_main_loop.cuh"

CUTTING_KERNEL(split_wgmma_128x128, 128, 128, /*STAGES=*/3, /*PART_STAGES=*/2)
