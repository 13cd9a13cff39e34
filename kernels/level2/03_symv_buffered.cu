// SYMV rung 3: double buffering.
//
// A warp of rung 2 loads a line, waits for it, and has nothing on its way while it multiplies and
// adds up. Here it has registers for two lines, and asks for the next before it uses this one.
//
// Watch in Nsight Compute: fewer stalls on the long scoreboard.

#include "level2/triangle.cuh"

namespace {

constexpr int THREADS = 256, BLOCKS = 2;

// Of a line, for each lane.
constexpr int CHUNKS = 4;

template <typename T>
DEVICE void symv_buffered(const MatVecParams& p) {
    const MatrixTile tile(p);
    if (tile.is_idle(p)) return;
    TriangleLane<T, THREADS, CHUNKS> lane(p, tile);
    tile.prefetch<T>(p);
    pdl_wait();
    pdl_launch_dependents();

    auto even = lane.load(lane.whole.begin);
    lane.load_x();
#pragma unroll 1
    for (int index = lane.whole.begin; index < lane.whole.end; index += 2 * lane.teams) {
        const auto odd = lane.load(index + lane.teams);
        lane.use(even, index);
        even = lane.load(index + 2 * lane.teams);
        lane.use(odd, index + lane.teams, index + lane.teams < lane.whole.end);
    }
    lane.use_crossed_lines();
    lane.put_sums();
}

}  // namespace

DECLARE_GEOMETRY(symv_buffered, /*tile_m=*/1, /*tile_n=*/CHUNKS * sizeof(float4), /*tile_k=*/1,
                 THREADS, TRIANGLE_SHARED_BYTES, BLOCKS, /*cluster=*/1,
                 /*uses_pdl=*/HOPPER_BUILD)
SYMV_ENTRIES(symv_buffered)
