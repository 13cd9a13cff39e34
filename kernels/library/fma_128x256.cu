// f32, with the tile of the top rungs.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<128, 256, 32, /*WM, WN=*/64, 64, /*TM, TN=*/16, 8>;

FMA_KERNEL(fma_128x256, /*STAGES=*/2, /*BLOCKS=*/1, /*REGISTERS=*/232)
