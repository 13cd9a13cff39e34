// f32: the largest tile that every card can hold.

#include "library/fma_multiply.cuh"

namespace {

using Multiply = FmaMultiply<64, 64, 64, /*WM, WN=*/32, 32, /*TM, TN=*/8, 8>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/2, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_64x64)
