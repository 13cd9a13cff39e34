// The epilogue of the rung `wgmma-persistent`: a warp's results leave through shared memory and
// TMA, a box at a time, while the tensor cores are already at the next tile.
//
//     sums  --round-->  registers  --stmatrix-->  a box of 16 lines  --TMA-->  C
//           once a tile             once a step
#pragma once

#include "common/half_launch.cuh"
#include "common/swizzled.cuh"

// 16 swizzled lines: 64 columns of a 16-bit C, or 32 of an f32 one.
struct Box {
    alignas(PATTERN_BYTES) uint8_t bytes[MMA_M * LINE_BYTES];
};

// TMA reads one while the warp fills the other.
using Boxes = Box[2];

// For a product of T, or with T = float for one whose C is always f32. With other Params than a
// rung's, C is a batch of layers. Unless it KEEPS them in registers, the results leave at once.
template <typename T, int BN, typename Params = HalfParams, bool KEEPS = true>
class Outbox {
  public:
    DEVICE Outbox(Boxes& boxes, const Params& p, const TensorMap& map)
        : boxes(boxes), p(p), map(map) {}

    // Takes the finished sums that belong at `place` in C, after which they may be overwritten.
    DEVICE void take(Fragment (&sums)[BN / MMA_N], Coord place, int place_layer = 0) {
        while (KEEPS && sent < BOXES) send_next();
        corner = place, layer = place_layer;
        output().scale(sums, place);
        // There are too few registers to keep floats, so those leave at once.
        if (p.c_is_f32 || std::is_same_v<T, float>) return send_floats(sums);
#pragma unroll
        for (int j = 0; j < BN / MMA_N; ++j) {
            kept[j / 2][j % 2 * 2] = to_pair<T>(sums[j][0], sums[j][1]);
            kept[j / 2][j % 2 * 2 + 1] = to_pair<T>(sums[j][2], sums[j][3]);
        }
        sent = 0, first_turn ^= BOXES % 2;
#pragma unroll
        for (int i = 0; i < (KEEPS ? 0 : BOXES); ++i) send_next();
    }

    // Sends off one more box of what it has kept, if any is left.
    DEVICE void send_next() {
        if (sent == BOXES) return;
        Box& box = vacant(first_turn + sent);
        // Registers can be indexed by constants only.
#pragma unroll
        for (int i = 0; i < BOXES; ++i) {
            if (i != sent) continue;
#pragma unroll
            for (int j = 0; j < SQUARES; ++j) {
                const uint32_t at = swizzle(lane_id() % MMA_M, 2 * j + lane_id() / MMA_M);
                stmatrix(shared_address(&box) + at, kept[i * SQUARES + j]);
            }
        }
        send<T>(box, sent++ * PANEL);
    }

    // Sends off the rest. Shared memory must not go to another block before TMA has read it.
    DEVICE void finish() {
        while (KEEPS && sent < BOXES) send_next();
        if (lane_id() == 0) tma_store_wait<0>();
    }

  private:
    // A square is 16x16 results, which one stmatrix stores.
    static constexpr int BOXES = BN / PANEL, SQUARES = PANEL / MMA_M;
    static constexpr bool HAS_LAYERS = !std::is_same_v<Params, HalfParams>;

    // The wider the tile, the fewer registers are left to carry rows in.
    static constexpr int ROWS_AT_ONCE = !HAS_LAYERS ? 1 : BN < 192 ? 8 : 4;

    DEVICE HalfOutput<T> output() const {
        if constexpr (HAS_LAYERS) {
            return p.template output<T>(layer);
        } else {
            return p.template output<T>();
        }
    }

    // The box for this turn, once TMA has read what it held two turns ago.
    DEVICE Box& vacant(int turn) const {
        if (lane_id() == 0) tma_store_wait<1>();
        sync_warp();
        return boxes[turn % 2];
    }

    template <typename Element>
    DEVICE void send(const Box& box, int col) const {
        fence_shared_writes();
        sync_warp();
        if (!p.c_has_map) {
            carry<Element>(box, corner.col + col);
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
    DEVICE void carry(const Box& box, int left) const {
        constexpr int WIDTH = LINE_BYTES / sizeof(Element), PER_CHUNK = WIDTH / CHUNKS_PER_LINE;
        constexpr int EACH = WIDTH / WARP_SIZE;
        const int rows = min(MMA_M, p.m - corner.row), cols = min(WIDTH, p.n - left);
        Element* line = static_cast<Element*>(output().data) + corner.row * p.ldc + left;
#pragma unroll 1
        for (int top = 0; top < rows; top += ROWS_AT_ONCE) {
            Element held[ROWS_AT_ONCE][EACH];
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE * EACH; ++i) {
                const unsigned col = i % EACH * WARP_SIZE + lane_id();
                const uint8_t* chunk = box.bytes + swizzle(top + i / EACH, col / PER_CHUNK);
                held[i / EACH][i % EACH] = reinterpret_cast<const Element*>(chunk)[col % PER_CHUNK];
            }
#pragma unroll
            for (int i = 0; i < ROWS_AT_ONCE; ++i, line += p.ldc) {
#pragma unroll
                for (int j = 0; j < EACH; ++j) {
                    const int col = j * WARP_SIZE + lane_id();
                    if (top + i < rows && col < cols) line[col] = held[i][j];
                }
            }
        }
    }

    DEVICE void send_floats(const Fragment (&sums)[BN / MMA_N]) const {
        constexpr int WIDTH = LINE_BYTES / sizeof(float);
#pragma unroll
        for (int i = 0; i < BN / WIDTH; ++i) {
            Box& box = vacant(i);
#pragma unroll
            for (int j = 0; j < WIDTH / MMA_N; ++j) {
                const Fragment& fragment = sums[i * WIDTH / MMA_N + j];
                const int row = lane_id() / 4, col = j * MMA_N + lane_id() % 4 * 2;
                uint8_t* upper = box.bytes + swizzle(row, col / QUAD) + col % QUAD * sizeof(float);
                *reinterpret_cast<float2*>(upper) = {fragment[0], fragment[1]};
                *reinterpret_cast<float2*>(upper + PATTERN_BYTES) = {fragment[2], fragment[3]};
            }
            send<float>(box, i * WIDTH);
        }
    }

    Boxes& boxes;
    const Params& p;
    const TensorMap& map;
    Pair kept[BOXES * SQUARES][4];
    Coord corner = {};
    int layer = 0;
    int sent = BOXES;
    int first_turn = 0;  // The two boxes go on taking turns from one tile into the next.
};
