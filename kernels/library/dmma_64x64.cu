// f64, for products of middle size and for narrow ones.

#include "common/hopper.cuh"
#include "library/dmma_multiply.cuh"

namespace {

using Multiply = DmmaMultiply<64, 64, 32, /*WM, WN=*/32, 32>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/3, /*BLOCKS=*/2, /*REGISTERS=*/216>;

}  // namespace

DMMA_KERNEL(dmma_64x64)
