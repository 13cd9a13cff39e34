// f16 and bf16: the smallest tile that wgmma takes from swizzled panels.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_64x64, 64, 64, /*STAGES=*/6, /*BLOCKS=*/2)
