// f64, for large products.

#include "common/hopper.cuh"
#include "library/dmma_multiply.cuh"

using Multiply = DmmaMultiply<128, 128, 32, /*WM, WN=*/64, 32>;

DMMA_KERNEL(dmma_128x128, /*STAGES=*/3, /*BLOCKS=*/1, /*REGISTERS=*/232)
