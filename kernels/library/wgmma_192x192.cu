// f16 and bf16: the largest tile, which reads the least for each multiply-add.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

namespace {

template <typename T>
using Kernel = WgmmaKernel<T, 192, 192, /*STAGES=*/3, /*BLOCKS=*/1>;

}  // namespace

WGMMA_KERNEL(wgmma_192x192)
