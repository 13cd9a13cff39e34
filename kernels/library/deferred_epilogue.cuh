// An epilogue that hides the activation behind the next tile's wgmmas. A GELU takes two turns of
// the special function unit, which for a whole tile is as long as four steps of k. TileEpilogue has
// the tensor cores wait for that. This one keeps a second set of accumulators instead:
//
//     acc  --alpha, bias, C-->  held  --activation, rounding-->  a box  --TMA-->  D
//           once a tile               every other step
//
// The two warpgroups take their boxes in alternate steps. Each then has the unit to itself, while
// the other keeps the tensor cores busy.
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

    DEVICE void begin(Coord, int) { has_turn = warp_id() < WARPGROUP_SIZE / WARP_SIZE; }

    // A short k leaves some boxes over.
    DEVICE void during_last_step(Coord place, int place_layer) {
        store_the_rest();
        bias.fetch(p, place, place_layer);
    }

    DEVICE void store(Fragment (&acc)[BN / MMA_N], Coord place, int place_layer) {
        if (!p.epilogue.is_identity) add_terms(p, acc, place, place_layer, bias);
#pragma unroll
        for (int i = 0; i < COUNT; ++i) held[i] = acc[i / 4][i % 4];
        corner = place, layer = place_layer, boxes_left = COUNT / PER_BOX;
    }

    DEVICE void store_next_box() {
        if (has_turn && boxes_left > 0) store_box();
        has_turn = !has_turn;
    }

    DEVICE void finish() {
        store_the_rest();
        stores.finish();
    }

  private:
    // A lane's values, in the tile and in one box.
    static constexpr int COUNT = BN / MMA_N * 4, PER_BOX = PANEL / MMA_N * 4;

    // The first one held. The others then move up.
    DEVICE void store_box() {
        activate<PER_BOX, PER_BOX>(p.epilogue.activation, held);
        stores.store(reinterpret_cast<Fragment(&)[PANEL / MMA_N]>(held), corner, layer);
        corner.col += PANEL, --boxes_left;
#pragma unroll
        for (int i = PER_BOX; i < COUNT; ++i) held[i - PER_BOX] = held[i];
    }

    DEVICE void store_the_rest() {
#pragma unroll 1
        while (boxes_left > 0) store_box();
    }

    const TileParams& p;
    TmaStoreEpilogue<T, PANEL, TileParams, /*DEFERS=*/false> stores;
    FragmentBias<T, BN / MMA_N> bias;
    float held[COUNT];
    Coord corner = {};
    int layer = 0;
    int boxes_left = 0;
    bool has_turn = false;
};
