// f16 and bf16, for a tall C.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<128, 64, /*STAGES=*/8, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_128x64)
