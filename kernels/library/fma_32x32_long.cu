// f32, for a k of any length with no workspace.

#include "library/fma_multiply.cuh"
#include "library/long_multiply.cuh"

using Multiply = LongMultiply<FmaMultiply<32, 32, 32, /*WM, WN=*/16, 16, /*TM, TN=*/4, 4>>;

FMA_KERNEL(fma_32x32_long, /*STAGES=*/6, /*BLOCKS=*/2)
