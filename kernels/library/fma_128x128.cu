// f32, with half the tile of the top rungs.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<128, 128, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;

FMA_KERNEL(fma_128x128, /*STAGES=*/4, /*BLOCKS=*/1)
