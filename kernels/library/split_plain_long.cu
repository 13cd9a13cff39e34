// The plain path of a split product with a long k. The smaller tile leaves registers for totals.

#include "common/hopper.cuh"
#include "library/split_plain.cuh"

PLAIN_KERNEL(split_plain_long, /*BM, BN=*/64, 128, /*TM, TN=*/8, 4, /*HAS_TOTALS=*/true)
