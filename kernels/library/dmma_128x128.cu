// f64, for large products. Those are bound by power, so TMA copies and the instruction is the
// deepest.

#include "common/hopper.cuh"
#include "library/dmma_multiply.cuh"

using Multiply = DmmaMultiply<128, 128, 32, /*WM, WN=*/64, 32, /*STEPS=*/4>;
using Kernel = CpAsyncMainLoop<Multiply, /*STAGES=*/3, /*BLOCKS=*/1, /*REGISTERS=*/232>;

DECLARE_TILE_GEOMETRY(dmma_128x128, Kernel, /*box_m=*/0, /*box_n=*/0)

ENTRY_POINT dmma_128x128_f64(const __grid_constant__ TileParams p,
                             const __grid_constant__ TensorMaps maps) {
    Kernel::run(p, maps.c, maps);
}
