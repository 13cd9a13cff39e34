// f64, for products of middle size and for narrow ones.

#include "common/hopper.cuh"
#include "library/dmma_multiply.cuh"

using Multiply = DmmaMultiply<64, 64, 32, /*WM, WN=*/32, 32>;

DMMA_KERNEL(dmma_64x64, /*STAGES=*/3, /*BLOCKS=*/2, /*REGISTERS=*/216)
