// f16 and bf16, with half the tile of the top rungs.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<128, 128, /*STAGES=*/6, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_128x128)
