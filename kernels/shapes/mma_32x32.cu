// f16 and bf16 at any alignment, for small products.

#include "shapes/mma_tile.cuh"

namespace {

template <typename T>
using Sums = MmaTile<T, 32, 32, 128, /*WM, WN=*/16, 16>;
template <typename T>
using Kernel =
    CopyPipeline<Sums<T>, /*STAGES=*/4, /*BLOCKS=*/2, /*REGISTERS=*/0, /*PRODUCERS=*/256>;

}  // namespace

MMA_KERNEL(mma_32x32)
