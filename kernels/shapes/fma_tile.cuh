// The sums of a tile kernel for f32. A thread needs about 8x8 of them to keep ahead of its shared
// loads, which in a small tile would leave work for few threads. So the lanes of a warp share out k
// too: each group has all of the warp's sums over its own k, and shuffles add them up at the end.
//
//     lanes    0 1 4 5     8  9 12 13    16 17 20 21    24 25 28 29       a warp's tile of 16x32,
//              2 3 6 7    10 11 14 15    18 19 22 23    26 27 30 31       with 8x8 to a lane
//     k        0, 1        4, 5           2, 3           6, 7             of every eight
//
// Neighbouring lanes ask for the same quads, which shared memory serves in half the cycles. A lane
// with more than 8x8 sums has cycles to spare, and those run diagonally, as in
// common/warp_tile.cuh.
#pragma once

#include "common/outer_product.cuh"
#include "common/tile.cuh"
#include "shapes/copy_pipeline.cuh"
#include "shapes/float_box.cuh"

// With k as the row, as in rung 7. An operand that lies along k is transposed float by float.
template <int ROWS, int BK, int SIDE = (ROWS + 15) / 16 * 16>
struct TurnedTile : Tile<BK, SIDE, QUAD> {
    static constexpr int PITCH = SIDE + QUAD;

    template <int THREADS>
    using AlongK = LineCopy<THREADS, float, SIDE, BK, 1, PITCH, CACHE_LINE / 2, /*ALONG_K=*/true>;
    template <int THREADS>
    using AcrossK = LineCopy<THREADS, float, BK, SIDE, PITCH, 1, CACHE_LINE, /*ALONG_K=*/false>;

    DEVICE float* first() { return this->at[0]; }
};

// How LANES lanes share one side of a warp's tile, COUNT elements each: in quads as far as those
// go, and then in pairs.
//
//     0 0 0 0 1 1 1 1 0 0 0 0 1 1 1 1 0 0 1 1      two lanes with ten each
template <int COUNT, int LANES>
struct Side {
    static constexpr int IN_QUADS = COUNT / QUAD * QUAD;
    static_assert(COUNT % 2 == 0, "a lane's side is made of quads and a pair");

    // Where element i of this lane lies.
    static DEVICE int place(int lane, int i) {
        return i / QUAD * QUAD * LANES + lane * (i < IN_QUADS ? QUAD : 2) + i % QUAD;
    }

    // `quads` and `pairs` point to the lane's first of each.
    static DEVICE void load(float (&values)[COUNT], const float* quads, const float* pairs) {
#pragma unroll
        for (int i = 0; i < IN_QUADS; i += QUAD) load_quad(&values[i], quads + i * LANES);
        if constexpr (IN_QUADS < COUNT) {
            const float2 pair = *reinterpret_cast<const float2*>(pairs);
            values[IN_QUADS] = pair.x, values[IN_QUADS + 1] = pair.y;
        }
    }

    static DEVICE void store(float* line, int lane, const float (&values)[COUNT]) {
#pragma unroll
        for (int i = 0; i < IN_QUADS; i += QUAD) {
            *reinterpret_cast<float4*>(line + place(lane, i)) = {values[i], values[i + 1],
                                                                 values[i + 2], values[i + 3]};
        }
        if constexpr (IN_QUADS < COUNT) {
            *reinterpret_cast<float2*>(line + place(lane, IN_QUADS)) = {values[IN_QUADS],
                                                                        values[IN_QUADS + 1]};
        }
    }
};

// A block has ROWS x COLS sums and steps by DEPTH of k. A warp has WM x WN, and a lane TM x TN.
template <int ROWS, int COLS, int DEPTH, int WM, int WN, int TM, int TN>
struct FmaTile {
    using Element = float;
    static constexpr int BM = ROWS, BN = COLS, BK = DEPTH;
    static constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;

    struct Stage {
        TurnedTile<BM, BK> a;
        TurnedTile<BN, BK> b;
    };

    using Scratch = FloatBox<WM, WN>;

    float sums[TM][TN] = {};
    const Coord corner = warp_corner<BN, WM, WN>();

    template <typename Work>
    static DEVICE void with_orders(const PieceParams&, Work work) {
        work(Orders<ColMajor, ColMajor>());
    }

    // Adds the first `depth` of a stage's k, or some more. As in common/warp_tile.cuh, the
    // multiply-adds run one step behind the loads.
    DEVICE void multiply(const Stage& stage, int depth, Orders<ColMajor, ColMajor>) {
        const float* a = stage.a.at[0] + of_a.quads;
        const float* b = stage.b.at[0] + of_b.quads;
#pragma unroll 1
        for (int done = 0; done < min(BK, depth);
             done += TURN, a += TURN * PITCH_A, b += TURN * PITCH_B) {
#pragma unroll
            for (int step = 0; step < TURN / GROUPS; ++step) {
                const int k = step / EACH * OCTET + step % EACH;
                Fragments next;
                Across::load(next.b, b + k * PITCH_B, b + k * PITCH_B + of_b.pairs);
                Down::load(next.a, a + k * PITCH_A, a + k * PITCH_A + of_a.pairs);
                add_outer_product(sums, loaded.a, loaded.b);
                loaded = next;
            }
        }
    }

    DEVICE void store(const PieceParams& p, const Piece& piece, Scratch& box,
                      const TensorMap& map) {
        add_outer_product(sums, loaded.a, loaded.b);
        // What follows from the lane is worked out here, and holds no registers during the loop.
        const Seat seat(opaque(lane_id()));
        box.wait_until_vacant(p, seat.lane);
        add_up(sums, p.c_has_map ? float(p.alpha) : 1.0f, box, seat);
        box.send(p, map, piece.layer,
                 {piece.corner.row + corner.row, piece.corner.col + corner.col}, seat.lane);
    }

  private:
    static constexpr int LANES_M = WM / TM, LANES_N = WN / TN, LANES = LANES_M * LANES_N;
    static constexpr int GROUPS = WARP_SIZE / LANES, KEPT = TM / GROUPS;
    static constexpr int OCTET = 8, EACH = OCTET / GROUPS;
    static constexpr int TURN = std::min(BK, 8 * GROUPS);  // The k of one turn of the loop.
    static constexpr int PITCH_A = TurnedTile<BM, BK>::PITCH, PITCH_B = TurnedTile<BN, BK>::PITCH;
    static constexpr bool DIAGONAL = GROUPS == 1 && TM * TN > 64;
    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(LANES_M >= 2 && LANES_N >= 2 && GROUPS >= 1, "a group has from 2x2 to 32 lanes");
    static_assert(TM % GROUPS == 0, "the groups must share out a lane's rows evenly");
    static_assert(BK % TURN == 0, "BK must be whole turns of the loop");

    using Down = Side<TM, LANES_M>;
    using Across = Side<TN, LANES_N>;

    struct Fragments {
        float a[TM], b[TN];
    };

    // A lane's group, and its place among the group's lanes.
    struct Seat {
        unsigned lane, group;
        int m, n;

        DEVICE explicit Seat(unsigned lane) : lane(lane), group(lane / LANES) {
            const unsigned own = lane % LANES;
            if constexpr (DIAGONAL) {
                m = (own / LANES_N + own % LANES_N) % LANES_M, n = own % LANES_N;
            } else {
                m = own / (2 * LANES_N) * 2 + own / 2 % 2,
                n = own % (2 * LANES_N) / 4 * 2 + own % 2;
            }
        }
    };

    // Where a lane's first quad lies in a tile, and how far after that its pair.
    struct Firsts {
        int quads, pairs;
    };

    // A group starts on its own bits reversed, so that those which load together meet in no bank.
    template <typename Own>
    static DEVICE Firsts firsts(int pitch, int of_warp, int lane) {
        const unsigned group = Seat(lane_id()).group;
        const int start = (group % 2 * 4 + (group & 2) + group / 4) * pitch + of_warp;
        return {opaque(start + Own::place(lane, 0)),
                Own::place(lane, Own::IN_QUADS) - Own::place(lane, 0)};
    }

    // In each round a lane hands half of its rows to another group, and gets that group's share of
    // the half that it keeps.
    template <int LEFT>
    static DEVICE void add_up(const float (&rows)[LEFT][TN], float scale, Scratch& box, Seat seat) {
        if constexpr (LEFT == KEPT) {
#pragma unroll
            for (int i = 0; i < KEPT; ++i) {
                float scaled[TN];
#pragma unroll
                for (int j = 0; j < TN; ++j) scaled[j] = scale * rows[i][j];
                Across::store(box.at[Down::place(seat.m, seat.group * KEPT + i)], seat.n, scaled);
            }
        } else {
            constexpr int HALF = LEFT / 2, APART = WARP_SIZE * HALF / TM;
            const bool keeps_lower = seat.lane & APART;
            float kept[HALF][TN];
#pragma unroll
            for (int i = 0; i < HALF; ++i) {
#pragma unroll
                for (int j = 0; j < TN; ++j) {
                    const float upper = rows[i][j], lower = rows[HALF + i][j];
                    kept[i][j] = (keeps_lower ? lower : upper) +
                                 __shfl_xor_sync(~0u, keeps_lower ? upper : lower, APART);
                }
            }
            add_up(kept, scale, box, seat);
        }
    }

    const Firsts of_a = firsts<Down>(PITCH_A, corner.row, Seat(lane_id()).m);
    const Firsts of_b = firsts<Across>(PITCH_B, corner.col, Seat(lane_id()).n);
    Fragments loaded = {};
};

// Makes a tile kernel of the file's Kernel, a CopyPipeline. Only Hopper has TMA to store a box.
#define FMA_KERNEL(name)                                                            \
    DECLARE_TILE_GEOMETRY(name, Kernel, HOPPER_BUILD ? Kernel::Scratch::HEIGHT : 0, \
                          Kernel::Scratch::LENGTH)                                  \
    COPY_ENTRY(name##_f32, Kernel)
