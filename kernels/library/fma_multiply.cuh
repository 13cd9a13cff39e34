// The multiply for f32. A thread needs about 8x8 of them to keep ahead of its shared
// loads, which in a small tile would leave work for few threads. So the lanes of a warp share out k
// too: each group has all of the warp's accumulators over its part of k, and shuffles add them up
// at the end.
//
//     lanes    0 1 4 5     8  9 12 13    16 17 20 21    24 25 28 29       a warp's tile of 16x32,
//              2 3 6 7    10 11 14 15    18 19 22 23    26 27 30 31       with 8x8 to a lane
//     k        0, 1        4, 5           2, 3           6, 7             of every eight
//
// Neighbouring lanes ask for the same quads, which shared memory serves in half the cycles. A lane
// with more than 8x8 accumulators has cycles to spare, and those run diagonally, as in
// common/warp_tile.cuh.
#pragma once

#include "common/outer_product.cuh"
#include "common/tile.cuh"
#include "library/cp_async_main_loop.cuh"
#include "library/smem_epilogue.cuh"

// With k as the row, as in rung 7. An operand that lies along k is transposed float by float.
template <int ROWS, int BK, int SIDE = (ROWS + 15) / 16 * 16>
struct TransposedTile : Tile<BK, SIDE, QUAD> {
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

// A block has ROWS x COLS accumulators and steps by DEPTH of k. A warp has WM x WN, and a lane TM x
// TN.
template <int ROWS, int COLS, int DEPTH, int WM, int WN, int TM, int TN>
struct FmaMultiply : Orders<ColMajor, ColMajor> {
    using Element = float;
    static constexpr int BM = ROWS, BN = COLS, BK = DEPTH;
    static constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;

    struct Stage {
        TransposedTile<BM, BK> a;
        TransposedTile<BN, BK> b;
    };

    using Epilogue = SmemEpilogue<WM, WN>;

    float acc[TM][TN] = {};
    const Coord corner = warp_corner<BN, WM, WN>();

    // Adds the first `depth` of a stage's k, or some more. As in common/warp_tile.cuh, the
    // multiply-adds run one step behind the loads.
    DEVICE void add_stage(const Stage& stage, int depth, Orders<ColMajor, ColMajor>) {
        const float* a = stage.a.at[0] + of_a.quads;
        const float* b = stage.b.at[0] + of_b.quads;
#pragma unroll 1
        for (int done = 0; done < min(BK, depth);
             done += UNROLLED_K, a += UNROLLED_K * PITCH_A, b += UNROLLED_K * PITCH_B) {
#pragma unroll
            for (int step = 0; step < UNROLLED_K / GROUPS; ++step) {
                const int k = step / EACH * OCTET + step % EACH;
                Fragments next;
                Across::load(next.b, b + k * PITCH_B, b + k * PITCH_B + of_b.pairs);
                Down::load(next.a, a + k * PITCH_A, a + k * PITCH_A + of_a.pairs);
                add_outer_product(acc, loaded.a, loaded.b);
                loaded = next;
            }
        }
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue& epilogue,
                      const TensorMap& map) {
        add_outer_product(acc, loaded.a, loaded.b);
        // What follows from the lane is worked out here, and holds no registers during the loop.
        const LaneCoord coord(opaque(lane_id()));
        epilogue.wait_until_free(p, coord.lane);
        add_up(acc, Epilogue::op_before_staging(p), epilogue, coord);
        epilogue.store(p, map, work.layer,
                       {work.corner.row + corner.row, work.corner.col + corner.col}, coord.lane);
    }

  private:
    static constexpr int LANES_M = WM / TM, LANES_N = WN / TN, LANES = LANES_M * LANES_N;
    static constexpr int GROUPS = WARP_SIZE / LANES, KEPT = TM / GROUPS;
    static constexpr int OCTET = 8, EACH = OCTET / GROUPS;
    static constexpr int UNROLLED_K = std::min(BK, 8 * GROUPS);  // The k of one turn of the loop.
    static constexpr int PITCH_A = TransposedTile<BM, BK>::PITCH,
                         PITCH_B = TransposedTile<BN, BK>::PITCH;
    static constexpr bool DIAGONAL = GROUPS == 1 && TM * TN > 64;
    static_assert(BM % WM == 0 && BN % WN == 0, "the warp tiles must cover the block's tile");
    static_assert(LANES_M >= 2 && LANES_N >= 2 && GROUPS >= 1, "a group has from 2x2 to 32 lanes");
    static_assert(TM % GROUPS == 0, "the groups must share out a lane's rows evenly");
    static_assert(BK % UNROLLED_K == 0, "BK must be whole turns of the loop");

    using Down = Side<TM, LANES_M>;
    using Across = Side<TN, LANES_N>;

    struct Fragments {
        float a[TM], b[TN];
    };

    // A lane's group, and its place among the group's lanes.
    struct LaneCoord {
        unsigned lane, group;
        int m, n;

        DEVICE explicit LaneCoord(unsigned lane) : lane(lane), group(lane / LANES) {
            const unsigned in_group = lane % LANES;
            if constexpr (DIAGONAL) {
                m = (in_group / LANES_N + in_group % LANES_N) % LANES_M, n = in_group % LANES_N;
            } else {
                m = in_group / (2 * LANES_N) * 2 + in_group / 2 % 2,
                n = in_group % (2 * LANES_N) / 4 * 2 + in_group % 2;
            }
        }
    };

    // Where a lane's first quad lies in a tile, and how far after that its pair.
    struct Offsets {
        int quads, pairs;
    };

    // A group starts at the k that is its number with the bits reversed, so that those which load
    // together meet in no bank.
    template <typename LaneSide>
    static DEVICE Offsets offsets(int pitch, int of_warp, int lane) {
        const unsigned group = LaneCoord(lane_id()).group;
        const int start = (group % 2 * 4 + (group & 2) + group / 4) * pitch + of_warp;
        return {opaque(start + LaneSide::place(lane, 0)),
                LaneSide::place(lane, LaneSide::IN_QUADS) - LaneSide::place(lane, 0)};
    }

    // In each round a lane hands half of its rows to another group, and gets that group's share of
    // the half that it keeps.
    template <int LEFT>
    static DEVICE void add_up(const float (&rows)[LEFT][TN], EpilogueOp<float> op,
                              Epilogue& epilogue, LaneCoord coord) {
        if constexpr (LEFT == KEPT) {
#pragma unroll
            for (int i = 0; i < KEPT; ++i) {
                float scaled[TN];
#pragma unroll
                for (int j = 0; j < TN; ++j) scaled[j] = op.apply<false>(rows[i][j]);
                Across::store(epilogue.at[Down::place(coord.m, coord.group * KEPT + i)], coord.n,
                              scaled);
            }
        } else {
            constexpr int HALF = LEFT / 2, APART = WARP_SIZE * HALF / TM;
            const bool keeps_lower = coord.lane & APART;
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
            add_up(kept, op, epilogue, coord);
        }
    }

    const Offsets of_a = offsets<Down>(PITCH_A, corner.row, LaneCoord(lane_id()).m);
    const Offsets of_b = offsets<Across>(PITCH_B, corner.col, LaneCoord(lane_id()).n);
    Fragments loaded = {};
};

// Makes a tile kernel of the file's Multiply. After the name come CpAsyncMainLoop's arguments. Only
// Hopper has TMA to store a box.
#define FMA_KERNEL(name, ...)                                                        \
    using Kernel = CpAsyncMainLoop<Multiply, __VA_ARGS__>;                           \
    DECLARE_TILE_GEOMETRY(name, Kernel, HOPPER_BUILD ? Kernel::Epilogue::HEIGHT : 0, \
                          Kernel::Epilogue::LENGTH)                                  \
    COPY_ENTRY(name##_f32, Kernel)
