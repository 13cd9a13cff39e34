// f32, for a wide C.

#include "common/hopper.cuh"
#include "shapes/fma_tile.cuh"

namespace {

using Sums = FmaTile<64, 128, 32, /*WM, WN=*/32, 64, /*TM, TN=*/8, 8>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/3, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_64x128)
