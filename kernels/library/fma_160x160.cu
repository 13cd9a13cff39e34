// f32, for sides and waves that fall between the powers of two.

#include "common/hopper.cuh"
#include "library/fma_multiply.cuh"

namespace {

using Multiply = FmaMultiply<160, 160, 32, /*WM, WN=*/40, 80, /*TM, TN=*/10, 10>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/2, /*BLOCKS=*/1, /*REGISTERS=*/224>;

}  // namespace

FMA_KERNEL(fma_160x160)
