// f16 and bf16, for a wide C.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<64, 128, /*STAGES=*/8, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_64x128)
