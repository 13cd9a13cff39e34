// f16 and bf16, for a tall C.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_128x64, 128, 64, /*STAGES=*/8, /*BLOCKS=*/1)
