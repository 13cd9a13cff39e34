// f32 at precision `split`, for every card from the A100 up.

#include "library/split_mma_multiply.cuh"

using Kernel = CpAsyncMainLoop<SplitMmaMultiply<64, 64, /*WM, WN=*/32, 32>, /*STAGES=*/3,
                               /*BLOCKS=*/2, /*REGISTERS=*/0, /*PRODUCERS=*/64>;

DECLARE_TILE_GEOMETRY(split_mma_64x64, Kernel, /*box_m=*/0, /*box_n=*/0)
COPY_ENTRY(split_mma_64x64_f32, Kernel)
