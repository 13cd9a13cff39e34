// f64, for small products.

#include "library/dmma_multiply.cuh"

using Multiply = DmmaMultiply<32, 32, 32, /*WM, WN=*/16, 16>;

DMMA_KERNEL(dmma_32x32, /*STAGES=*/4, /*BLOCKS=*/2)
