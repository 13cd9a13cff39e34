// f32, for widths that a tile of 64 would pad by an eighth or more.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<64, 56, 64, /*WM, WN=*/16, 56, /*TM, TN=*/8, 14>;

FMA_KERNEL(fma_64x56, /*STAGES=*/2, /*BLOCKS=*/2, /*REGISTERS=*/216)
