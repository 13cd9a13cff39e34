// f16 and bf16 at any alignment, for few rows.

#include "shapes/mma_tile.cuh"

namespace {

template <typename T>
using Sums = MmaTile<T, 16, 32, 256, /*WM, WN=*/16, 16>;
template <typename T>
using Kernel =
    CopyPipeline<Sums<T>, /*STAGES=*/3, /*BLOCKS=*/2, /*REGISTERS=*/0, /*PRODUCERS=*/256>;

}  // namespace

MMA_KERNEL(mma_16x32)
