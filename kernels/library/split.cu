// Splitting for a long k. A block has all of an SM's registers, so that the least is read twice.

#include "common/hopper.cuh"
#include "library/splitter.cuh"

SPLITTING_KERNEL(split, /*KEPT=*/128, /*BLOCKS_PER_SM=*/1)
