// f16 and bf16, with a pair of blocks whose tiles lie between the powers of two.

#include "common/hopper.cuh"
#include "shapes/wgmma_pipeline.cuh"

namespace {

using Kernel = WgmmaPipeline<192, 192, /*STAGES=*/3, /*BLOCKS=*/1, /*SHARERS=*/2>;

}  // namespace

WGMMA_KERNEL(wgmma_384x192)
