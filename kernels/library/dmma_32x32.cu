// f64, for small products.

#include "library/dmma_multiply.cuh"

namespace {

using Multiply = DmmaMultiply<32, 32, 32, /*WM, WN=*/16, 16>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/4, /*BLOCKS=*/2>;

}  // namespace

DMMA_KERNEL(dmma_32x32)
