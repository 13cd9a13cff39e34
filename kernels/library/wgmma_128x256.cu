// f16 and bf16, with the tile of the top rungs.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_128x256, 128, 256, /*STAGES=*/4, /*BLOCKS=*/1)
