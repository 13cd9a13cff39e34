// f16 and bf16 at any alignment, for few rows.

#include "library/mma_multiply.cuh"

template <typename T>
using Multiply = MmaMultiply<T, 16, 32, 256, /*WM, WN=*/16, 16>;

MMA_KERNEL(mma_16x32, /*STAGES=*/3, /*BLOCKS=*/2, /*REGISTERS=*/0, /*PRODUCERS=*/256)
