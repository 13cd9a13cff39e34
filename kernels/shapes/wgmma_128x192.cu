// f16 and bf16, for waves that fall between the powers of two.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<128, 192, /*STAGES=*/4, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_128x192)
