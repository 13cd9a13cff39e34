// f64, for small products.

#include "shapes/dmma_tile.cuh"

namespace {

using Sums = DmmaTile<32, 32, 32, /*WM, WN=*/16, 16>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/4, /*BLOCKS=*/2>;

}  // namespace

DMMA_KERNEL(dmma_32x32)
