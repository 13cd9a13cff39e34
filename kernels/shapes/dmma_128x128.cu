// f64, for large products.

#include "common/hopper.cuh"
#include "shapes/dmma_tile.cuh"

namespace {

using Sums = DmmaTile<128, 128, 32, /*WM, WN=*/64, 32>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/3, /*BLOCKS=*/1, /*REGISTERS=*/232>;

}  // namespace

DMMA_KERNEL(dmma_128x128)
