// The epilogue of the rung `wgmma-persistent`: a warp's results leave through shared memory and
// TMA, a box at a time, while the tensor cores are already at the next tile.
//
//     acc   --round-->  registers  --stmatrix-->  a box of 16 lines  --TMA-->  C
//           once a tile             once a step
#pragma once

#include "common/half_launch.cuh"
#include "common/swizzled.cuh"

// 16 swizzled lines: 64 columns of a 16-bit C, or 32 of an f32 one.
struct StoreBox {
    alignas(PATTERN_BYTES) uint8_t bytes[MMA_M * LINE_BYTES];
};

// TMA reads one while the warp fills the other.
using StoreBoxes = StoreBox[2];

// For a product of T, or with T = float for one whose C is always f32. With other Params than a
// half rung's, C is a batch of layers. If it DEFERS, 16-bit results wait in registers for
// store_next_box(). Otherwise they are stored at once.
template <typename T, int BN, typename Params = HalfParams, bool DEFERS = true>
class TmaStoreEpilogue {
  public:
    static constexpr bool OVERLAPS = DEFERS && !std::is_same_v<T, float>;

    DEVICE TmaStoreEpilogue(StoreBoxes& boxes, const Params& p, const TensorMap& map)
        : boxes(boxes), p(p), map(map) {}

    // Takes the accumulators that belong at `place` in C, after which they may be overwritten.
    DEVICE void store(Fragment (&acc)[BN / MMA_N], Coord place, int place_layer = 0) {
        while (DEFERS && stored < BOXES) store_next_box();
        corner = place, layer = place_layer;
        output().scale(acc, place);
        // There are too few registers to hold floats, so those are stored at once.
        if (p.c_is_f32 || std::is_same_v<T, float>) return store_floats(acc);
#pragma unroll
        for (int j = 0; j < BN / MMA_N; ++j) {
            pending[j / 2][j % 2 * 2] = to_pair<T>(acc[j][0], acc[j][1]);
            pending[j / 2][j % 2 * 2 + 1] = to_pair<T>(acc[j][2], acc[j][3]);
        }
        stored = 0, first_box ^= BOXES % 2;
#pragma unroll
        for (int i = 0; i < (DEFERS ? 0 : BOXES); ++i) store_next_box();
    }

    // Stores one more box of the pending results, if any is left.
    DEVICE void store_next_box() {
        if (stored == BOXES) return;
        StoreBox& box = free_box(first_box + stored);
        // Registers can be indexed by constants only.
#pragma unroll
        for (int i = 0; i < BOXES; ++i) {
            if (i != stored) continue;
#pragma unroll
            for (int j = 0; j < SQUARES; ++j) {
                const uint32_t at = swizzle(lane_id() % MMA_M, 2 * j + lane_id() / MMA_M);
                stmatrix(shared_address(&box) + at, pending[i * SQUARES + j]);
            }
        }
        store_box<T>(box, stored++ * PANEL);
    }

    // Stores the rest. Shared memory must not go to another block before TMA has read it.
    DEVICE void finish() {
        while (DEFERS && stored < BOXES) store_next_box();
        if (lane_id() == 0) tma_store_wait<0>();
    }

  private:
    // A square is 16x16 results, which one stmatrix stores.
    static constexpr int BOXES = BN / PANEL, SQUARES = PANEL / MMA_M;
    static constexpr bool HAS_LAYERS = !std::is_same_v<Params, HalfParams>;

    // The wider the tile, the fewer registers are left to copy rows through.
    static constexpr int ROWS_AT_ONCE = !HAS_LAYERS ? 1 : BN < 192 ? 8 : 4;

    DEVICE HalfOutput<T> output() const {
        if constexpr (HAS_LAYERS) {
            return p.template output<T>(layer);
        } else {
            return p.template output<T>();
        }
    }

    // The next box to fill, once TMA has read what it held before.
    DEVICE StoreBox& free_box(int index) const {
        if (lane_id() == 0) tma_store_wait<1>();
        sync_warp();
        return boxes[index % 2];
    }

    template <typename Element>
    DEVICE void store_box(const StoreBox& box, int col) const {
        fence_shared_writes();
        sync_warp();
        if (!p.c_has_map) {
            copy_out<Element>(box, corner.col + col);
        } else if (lane_id() == 0) {
            HAS_LAYERS ? tma_store(map, layer, corner.row, corner.col + col, shared_address(&box))
                       : tma_store(map, corner.row, corner.col + col, shared_address(&box));
            tma_store_commit();
        }
        // Shows the compiler that the lanes are together again. Or else it gives each lane its own
        // copy of the main loop's counters and descriptors.
        sync_warp();
    }

    // Does TMA's work for a C whose rows do not start and end on 16 bytes.
    template <typename Element>
    DEVICE void copy_out(const StoreBox& box, int left) const {
        constexpr int WIDTH = LINE_BYTES / sizeof(Element), PER_CHUNK = WIDTH / CHUNKS_PER_LINE;
        constexpr int EACH = WIDTH / WARP_SIZE;
        const int rows = min(MMA_M, p.m - corner.row), cols = min(WIDTH, p.n - left);
        Element* line = static_cast<Element*>(output().data) + corner.row * p.ldc + left;
#pragma unroll 1
        for (int top = 0; top < rows; top += ROWS_AT_ONCE) {
            Element values[ROWS_AT_ONCE][EACH];
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE * EACH; ++i) {
                const unsigned col = i % EACH * WARP_SIZE + lane_id();
                const uint8_t* chunk = box.bytes + swizzle(top + i / EACH, col / PER_CHUNK);
                values[i / EACH][i % EACH] =
                    reinterpret_cast<const Element*>(chunk)[col % PER_CHUNK];
            }
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE; ++i, line += p.ldc) {
#pragma unroll
                for (int j = 0; j < EACH; ++j) {
                    const int col = j * WARP_SIZE + lane_id();
                    if (top + i < rows && col < cols) line[col] = values[i][j];
                }
            }
        }
    }

    DEVICE void store_floats(const Fragment (&acc)[BN / MMA_N]) const {
        constexpr int WIDTH = LINE_BYTES / sizeof(float);
#pragma unroll
        for (int i = 0; i < BN / WIDTH; ++i) {
            StoreBox& box = free_box(i);
#pragma unroll
            for (int j = 0; j < WIDTH / MMA_N; ++j) {
                const Fragment& fragment = acc[i * WIDTH / MMA_N + j];
                const int row = lane_id() / 4, col = j * MMA_N + lane_id() % 4 * 2;
                uint8_t* upper = box.bytes + swizzle(row, col / QUAD) + col % QUAD * sizeof(float);
                *reinterpret_cast<float2*>(upper) = {fragment[0], fragment[1]};
                *reinterpret_cast<float2*>(upper + PATTERN_BYTES) = {fragment[2], fragment[3]};
            }
            store_box<float>(box, i * WIDTH);
        }
    }

    StoreBoxes& boxes;
    const Params& p;
    const TensorMap& map;
    Pair pending[BOXES * SQUARES][4];
    Coord corner = {};
    int layer = 0;
    int stored = BOXES;
    int first_box = 0;  // The two boxes go on alternating from one tile into the next.
};
