// Splitting for a long k. The strips are as thin as can be, and a block has all of an SM's
// registers, so that the least is read twice.

#include "library/splitter.cuh"

SPLITTING_KERNEL(split, /*ROWS=*/SECTOR, /*THREADS=*/256, /*KEPT=*/128, /*BLOCKS_PER_SM=*/1)
