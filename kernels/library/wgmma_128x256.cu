// f16 and bf16, with the tile of the top rungs.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

namespace {

template <typename T>
using Kernel = WgmmaKernel<T, 128, 256, /*STAGES=*/4, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_128x256)
