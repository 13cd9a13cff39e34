// f16 and bf16, for a wide C.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_64x128, 64, 128, /*STAGES=*/8, /*BLOCKS=*/1)
