// f64, for products of middle size and for narrow ones.

#include "common/hopper.cuh"
#include "shapes/dmma_tile.cuh"

namespace {

using Sums = DmmaTile<64, 64, 32, /*WM, WN=*/32, 32>;
using Kernel = CopyPipeline<Sums, /*STAGES=*/3, /*BLOCKS=*/2, /*REGISTERS=*/216>;

}  // namespace

DMMA_KERNEL(dmma_64x64)
