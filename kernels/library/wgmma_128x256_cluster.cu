// f16 and bf16: the largest products, in clusters of two blocks that share each tile of B.

#include "common/hopper.cuh"
#include "library/wgmma_multiply.cuh"

WGMMA_KERNEL(wgmma_128x256_cluster, 128, 256, /*STAGES=*/4, /*BLOCKS=*/1, /*CLUSTER=*/2)
