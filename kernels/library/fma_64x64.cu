// f32: the largest tile that every card can hold.

#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<64, 64, 64, /*WM, WN=*/32, 32, /*TM, TN=*/8, 8>;

FMA_KERNEL(fma_64x64, /*STAGES=*/2, /*BLOCKS=*/2)
