// f16 and bf16, with the top rung's pair of blocks.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<128, 256, /*STAGES=*/4, /*BLOCKS=*/1, /*SHARERS=*/2>;

}  // namespace

WGMMA_KERNEL(wgmma_256x256)
