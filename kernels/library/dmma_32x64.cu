// f64: the largest tile that every card can hold.

#include "library/dmma_multiply.cuh"

using Multiply = DmmaMultiply<32, 64, 32, /*WM, WN=*/16, 32>;

DMMA_KERNEL(dmma_32x64, /*STAGES=*/3, /*BLOCKS=*/2)
