// f16 and bf16: the largest tile, which reads the least for each multiply-add.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_192x192, 192, 192, /*STAGES=*/3, /*BLOCKS=*/1)
