// f16 and bf16 at any alignment, for small products.

#include "library/mma_multiply.cuh"

template <typename T>
using Multiply = MmaMultiply<T, 32, 32, 128, /*WM, WN=*/16, 16>;

MMA_KERNEL(mma_32x32, /*STAGES=*/4, /*BLOCKS=*/2, /*REGISTERS=*/0, /*PRODUCERS=*/256)
