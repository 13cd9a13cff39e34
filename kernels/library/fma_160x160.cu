// f32, for sides and waves that fall between the powers of two.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

using Multiply = FmaMultiply<160, 160, 32, /*WM, WN=*/40, 80, /*TM, TN=*/10, 10>;

FMA_KERNEL(fma_160x160, /*STAGES=*/2, /*BLOCKS=*/1, /*REGISTERS=*/224)
