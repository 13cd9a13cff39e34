// An epilogue that hides the activation behind the next tile's wgmmas. A GELU takes two turns of
// the special function unit, which for a whole tile is as long as four steps of k. TileEpilogue has
// the tensor cores wait for that. This one keeps a second set of accumulators instead, and works
// through them a box at a time, in three steps for each:
//
//     acc  --alpha, C-->  held  --bias, half the activation-->  --the other half-->  --TMA-->  D
//          once a tile
//
// A warpgroup has only the time of the other's step. With more to do, the tensor cores wait after
// all.
#pragma once

#include "common/tma_store_epilogue.cuh"
#include "library/fragment_epilogue.cuh"

// As TileEpilogue, for a tile whose accumulators fit into the registers twice.
template <typename T, int BN>
class DeferredEpilogue {
  public:
    static constexpr bool OVERLAPS = true;

    DEVICE DeferredEpilogue(StoreBoxes& boxes, const TileParams& p, const TensorMap& map)
        : p(p), stores(boxes, p, map) {}

    DEVICE void begin(Coord place, int place_layer) {
        prefetch_c<T, BN / MMA_N>(p, place, place_layer);
    }

    // A short k leaves some boxes over.
    DEVICE void during_last_step(Coord place, int place_layer) {
        store_the_rest();
        corner = place, layer = place_layer;
        bias.fetch(p, corner, layer);
    }

    DEVICE void store(Fragment (&acc)[BN / MMA_N], Coord place, int place_layer) {
        add_terms<T, BN / MMA_N>(p, acc, place, place_layer, /*bias=*/nullptr);
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            (i < PER_BOX ? box[i] : waiting[i - PER_BOX]) = acc[i / 4][i % 4];
        steps_left = STEPS * COUNT / PER_BOX;
    }

    DEVICE void store_next_box() {
        if (steps_left > 0) take_step();
    }

    DEVICE void finish() {
        store_the_rest();
        stores.finish();
    }

  private:
    // A lane's values, in the tile and in one box.
    static constexpr int COUNT = BN / MMA_N * 4, PER_BOX = PANEL / MMA_N * 4, HALF = PER_BOX / 2;
    static constexpr unsigned STEPS = 3;
    static_assert(COUNT == 3 * PER_BOX, "a tile must be three boxes wide");

    DEVICE void take_step() {
        auto& fragments = reinterpret_cast<Fragment(&)[PANEL / MMA_N]>(box);
        const unsigned still_to_come = --steps_left % STEPS;
        if (still_to_come == 2) {
            if (p.epilogue.bias.exists()) bias.add(p, 1.0f, fragments);
            activate<HALF, HALF>(p.epilogue.activation, box);
        } else if (still_to_come == 1) {
            if (steps_left > STEPS) bias.fetch(p, {corner.row, corner.col + PANEL}, layer);
            activate<HALF, HALF>(p.epilogue.activation, box + HALF);
        } else {
            stores.store(fragments, corner, layer);
            corner.col += PANEL;
#pragma unroll
            for (int i = 0; i < PER_BOX; ++i)
                box[i] = steps_left > STEPS ? waiting[i] : waiting[PER_BOX + i];
        }
    }

    DEVICE void store_the_rest() {
#pragma unroll 1
        while (steps_left > 0) take_step();
    }

    const TileParams& p;
    TmaStoreEpilogue<T, PANEL, TileParams, /*DEFERS=*/false> stores;
    FragmentBias<T, PANEL / MMA_N> bias;
    float box[PER_BOX], waiting[2 * PER_BOX];  // The one at work, and the two after it.
    Coord corner = {};
    int layer = 0;
    unsigned steps_left = 0;
};
