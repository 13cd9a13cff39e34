// f32, for a tall C.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<128, 64, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;

FMA_KERNEL(fma_128x64, /*STAGES=*/3, /*BLOCKS=*/2)
