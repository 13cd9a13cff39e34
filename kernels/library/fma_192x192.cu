// f32: the largest tile, with the fewest loads for each multiply-add.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

namespace {

using Multiply = FmaMultiply<192, 192, 16, /*WM, WN=*/48, 96, /*TM, TN=*/12, 12>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/3, /*BLOCKS=*/1, /*REGISTERS=*/232>;

}  // namespace

FMA_KERNEL(fma_192x192)
