// f32: the smallest tile whose lanes have 8x8 accumulators.

#include "library/fma_multiply.cuh"

namespace {

using Multiply = FmaMultiply<32, 64, 64, /*WM, WN=*/16, 32, /*TM, TN=*/8, 8>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/3, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_32x64)
