// SYMV rung 2: read each element once.
//
// Rung 1 reads an element for y[line], and again for y[position]. Here a block owns a tile of the
// triangle, and uses each element for both while it has it. An element of y then has a part in many
// blocks: they leave their partial sums in the workspace, and finish.cu adds those in a fixed
// order.
//
// Watch in Nsight Compute: the bytes from DRAM fall by half.

#include "level2/triangle.cuh"

namespace {

constexpr int THREADS = 256, BLOCKS = 2;

// Of a line, for each lane.
constexpr int CHUNKS = 4;

template <typename T>
DEVICE void symv_once(const MatVecParams& p) {
    const MatrixTile tile(p);
    if (tile.is_idle(p)) return;
    TriangleLane<T, THREADS, CHUNKS> lane(p, tile);
    tile.prefetch<T>(p);
    pdl_wait();
    pdl_launch_dependents();

    lane.load_x();
#pragma unroll 1
    for (int index = lane.whole.begin; index < lane.whole.end; index += lane.teams) {
        lane.use(lane.load(index), index);
    }
    lane.use_crossed_lines();
    lane.put_sums();
}

}  // namespace

DECLARE_GEOMETRY(symv_once, /*tile_m=*/1, /*tile_n=*/CHUNKS * sizeof(float4), /*tile_k=*/1, THREADS,
                 TRIANGLE_SHARED_BYTES, BLOCKS, /*cluster=*/1, /*uses_pdl=*/HOPPER_BUILD)
SYMV_ENTRIES(symv_once)
