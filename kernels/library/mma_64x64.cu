// f16 and bf16 at any alignment, for a long k that is not worth packing.

#include "library/mma_multiply.cuh"

template <typename T>
using Multiply = MmaMultiply<T, 64, 64, 128, /*WM, WN=*/32, 32>;

MMA_KERNEL(mma_64x64, /*STAGES=*/HOPPER_BUILD ? 4 : 2, /*BLOCKS=*/1, /*REGISTERS=*/0,
           /*PRODUCERS=*/512)
