// f32, for small products with a short k.

#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<32, 32, 32, /*WM, WN=*/16, 16, /*TM, TN=*/4, 4>;

FMA_KERNEL(fma_32x32, /*STAGES=*/6, /*BLOCKS=*/3)
