// f16 and bf16, with the tile of the top rungs.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<128, 256, /*STAGES=*/4, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_128x256)
