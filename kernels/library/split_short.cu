// Splitting for a k whose strips fit into half the registers. Two blocks share an SM: one loads
// while the other cuts.

#include "common/hopper.cuh"
#include "library/splitting_kernel.cuh"

SPLITTING_KERNEL(split_short, /*KEPT=*/64, /*STASHES=*/false, /*BLOCKS_PER_SM=*/2)
