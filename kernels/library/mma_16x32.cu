// f16 and bf16 at any alignment, for few rows.

#include "library/mma_multiply.cuh"

namespace {

template <typename T>
using Multiply = MmaMultiply<T, 16, 32, 256, /*WM, WN=*/16, 16>;
template <typename T>
using Kernel =
    CpAsyncMainLoop<Multiply<T>, /*STAGES=*/3, /*BLOCKS=*/2, /*REGISTERS=*/0, /*PRODUCERS=*/256>;

}  // namespace

MMA_KERNEL(mma_16x32)
