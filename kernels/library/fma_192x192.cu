// f32: the largest tile, with the fewest loads for each multiply-add.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<192, 192, 16, /*WM, WN=*/48, 96, /*TM, TN=*/12, 12>;

FMA_KERNEL(fma_192x192, /*STAGES=*/3, /*BLOCKS=*/1, /*REGISTERS=*/232)
