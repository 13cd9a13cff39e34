// f64, for large products.

#include "common/hopper.cuh"
#include "library/dmma_multiply.cuh"

namespace {

using Multiply = DmmaMultiply<128, 128, 32, /*WM, WN=*/64, 32>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/3, /*BLOCKS=*/1, /*REGISTERS=*/232>;

}  // namespace

DMMA_KERNEL(dmma_128x128)
