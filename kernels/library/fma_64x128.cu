// f32, for a wide C.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<64, 128, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;

FMA_KERNEL(fma_64x128, /*STAGES=*/3, /*BLOCKS=*/2)
