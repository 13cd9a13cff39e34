// f32, for small products with a short k.

#include "library/fma_multiply.cuh"

namespace {

using Multiply = FmaMultiply<32, 32, 32, /*WM, WN=*/16, 16, /*TM, TN=*/4, 4>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/6, /*BLOCKS=*/3>;

}  // namespace

FMA_KERNEL(fma_32x32)
