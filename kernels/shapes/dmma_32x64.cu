// f64: the largest tile that every card can hold.

#include "shapes/dmma_tile.cuh"

namespace {

using Sums = DmmaTile<32, 64, 32, /*WM, WN=*/16, 32>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/3, /*BLOCKS=*/2>;

}  // namespace

DMMA_KERNEL(dmma_32x64)
