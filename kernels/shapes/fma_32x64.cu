// f32: the smallest tile whose lanes have 8x8 sums.

#include "shapes/fma_tile.cuh"

namespace {

using Sums = FmaTile<32, 64, 64, /*WM, WN=*/16, 32, /*TM, TN=*/8, 8>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/3, /*BLOCKS=*/2>;

}  // namespace

FMA_KERNEL(fma_32x64)
