// The plain path of a split product, with the bits of the plain FP32 rungs.

#include "common/hopper.cuh"
#include "library/split_plain.cuh"

PLAIN_KERNEL(split_plain, /*BM, BN=*/128, 256, /*TM, TN=*/16, 8, /*HAS_TOTALS=*/false)
