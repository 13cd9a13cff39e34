// f32, for a tall C.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

namespace {

using Multiply = FmaMultiply<128, 64, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/3, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_128x64)
