// Splitting for a k whose strips do not fit into an SM's registers. Shared memory takes as much
// again, though that leaves less L1 cache for the loads that are on their way.

#include "common/hopper.cuh"
#include "library/splitting_kernel.cuh"

SPLITTING_KERNEL(split_long, /*KEPT=*/128, /*STASHES=*/true, /*BLOCKS_PER_SM=*/1)
