// f32, for the smallest products and for few rows.

#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<16, 32, 64, /*WM, WN=*/8, 16, /*TM, TN=*/4, 4>;

FMA_KERNEL(fma_16x32, /*STAGES=*/4, /*BLOCKS=*/3)
