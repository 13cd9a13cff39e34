// f16 and bf16, with half the tile of the top rungs.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_128x128, 128, 128, /*STAGES=*/6, /*BLOCKS=*/1)
