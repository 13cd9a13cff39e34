// f32, for small products with a short k.

#include "shapes/fma_tile.cuh"

namespace {

using Sums = FmaTile<32, 32, 32, /*WM, WN=*/16, 16, /*TM, TN=*/4, 4>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/6, /*BLOCKS=*/3>;

}  // namespace

FMA_KERNEL(fma_32x32)
