// Splitting for a short k. Thin strips would be over before their loads had filled the memory's
// pipeline, so these are taller, and two blocks share an SM: one loads while the other cuts.

#include "library/splitter.cuh"

SPLITTING_KERNEL(split_short, /*ROWS=*/2 * SECTOR, /*THREADS=*/256, /*KEPT=*/64,
                 /*BLOCKS_PER_SM=*/2)
