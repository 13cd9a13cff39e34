// The epilogue of the wgmma main loop: the fused arithmetic in a warp's registers, and then the
// stores of the rung `wgmma-persistent`.
#pragma once

#include "common/tma_store_epilogue.cuh"
#include "library/fragment_epilogue.cuh"

// For an output of T or f32. A tile of over 128 rows has no registers to defer its stores in.
// FROM_REGISTERS passes shared memory by where the output is aligned, and so fills whole sectors.
template <typename T, int BM, int BN, bool FROM_REGISTERS = false>
class TileEpilogue {
    using Stores = TmaStoreEpilogue<T, BN, TileParams, /*DEFERS=*/BM <= 128>;

  public:
    static constexpr bool OVERLAPS = Stores::OVERLAPS;

    DEVICE TileEpilogue(StoreBoxes& boxes, const TileParams& p, const TensorMap& map)
        : p(p), stores(boxes, p, map) {}

    // Before a work tile's first step, and once its last has been issued.
    DEVICE void begin(Coord place, int layer) {
        prefetch_c<T, BN / MMA_N>(p, place, layer);
        if constexpr (!FETCHES_LATE) bias.fetch(p, place, layer);
    }
    DEVICE void during_last_step(Coord place, int layer) {
        if constexpr (FETCHES_LATE) bias.fetch(p, place, layer);
    }

    // Takes the accumulators that belong at `place`, after which they may be overwritten.
    DEVICE void store(Fragment (&acc)[BN / MMA_N], Coord place, int layer) {
        apply_epilogue(p, acc, place, layer, bias);
        if (FROM_REGISTERS && p.c_has_map) return p.output<T>(layer).store(acc, place);
        stores.store(acc, place, layer);
    }

    DEVICE void store_next_box() { stores.store_next_box(); }
    DEVICE void finish() { stores.finish(); }

  private:
    // The wide tiles, and those of f32, have no registers to hold the bias through their main loop.
    // What is left of them after that takes long enough to hide it.
    static constexpr bool FETCHES_LATE = BN > 128 || std::is_same_v<T, float>;

    const TileParams& p;
    Stores stores;
    FragmentBias<T, BN / MMA_N> bias;
};
