// f16 and bf16: the largest tile, which reads the least for each multiply-add.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<192, 192, /*STAGES=*/3, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_192x192)
