// f32: the smallest tile whose lanes have 8x8 accumulators.

#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<32, 64, 64, /*WM, WN=*/16, 32, /*TM, TN=*/8, 8>;

FMA_KERNEL(fma_32x64, /*STAGES=*/3, /*BLOCKS=*/2)
