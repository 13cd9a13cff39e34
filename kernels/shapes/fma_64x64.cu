// f32: the largest tile that every card can hold.

#include "shapes/fma_tile.cuh"

namespace {

using Sums = FmaTile<64, 64, 64, /*WM, WN=*/32, 32, /*TM, TN=*/8, 8>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/2, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_64x64)
