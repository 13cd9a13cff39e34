// f32, for a tall C.

#include "common/hopper.cuh"
#include "shapes/fma_tile.cuh"

namespace {

using Sums = FmaTile<128, 64, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/3, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_128x64)
