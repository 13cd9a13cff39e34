// f16 and bf16 at any alignment, for a k of any length with no workspace.

#include "library/long_multiply.cuh"
#include "library/mma_multiply.cuh"

template <typename T>
using Multiply = LongMultiply<MmaMultiply<T, 64, 64, 128, /*WM, WN=*/32, 32>>;

MMA_KERNEL(mma_64x64_long, /*STAGES=*/HOPPER_BUILD ? 4 : 2, /*BLOCKS=*/1, /*REGISTERS=*/0,
           /*PRODUCERS=*/256)
