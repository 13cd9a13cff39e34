// Splitting for a k whose strips take all of an SM's registers.

#include "common/hopper.cuh"
#include "library/splitting_kernel.cuh"

SPLITTING_KERNEL(split, /*KEPT=*/128, /*STASHES=*/false, /*BLOCKS_PER_SM=*/1)
