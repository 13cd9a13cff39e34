// f16 and bf16, for waves that fall between the powers of two.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_128x192, 128, 192, /*STAGES=*/4, /*BLOCKS=*/1)
