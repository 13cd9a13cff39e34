// f32, with half the tile of the top rungs.

#include "common/hopper.cuh"
#include "shapes/fma_tile.cuh"

namespace {

using Sums = FmaTile<128, 128, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/4, /*BLOCKS=*/1>;

}  // namespace

FMA_KERNEL(fma_128x128)
