// The epilogue of the wgmma main loop: the fused arithmetic in a warp's registers, and then the
// stores of the rung `wgmma-persistent`.
#pragma once

#include "common/tma_store_epilogue.cuh"
#include "library/fragment_epilogue.cuh"

// For an output of T or f32. A tile of over 128 rows has no registers to defer its stores in.
template <typename T, int BM, int BN>
class TileEpilogue {
    using Stores = TmaStoreEpilogue<T, BN, TileParams, /*DEFERS=*/BM <= 128>;

  public:
    using Boxes = StoreBoxes;
    static constexpr bool OVERLAPS = Stores::OVERLAPS;

    DEVICE TileEpilogue(StoreBoxes& boxes, const TileParams& p, const TensorMap& map)
        : p(p), stores(boxes, p, map) {}

    // Before a work tile's first step, and once its last has been issued.
    DEVICE void begin(Coord place, int layer) {
        prefetch_c<T, BN / MMA_N>(p, place, layer);
        if constexpr (!FETCHES_LATE) bias.fetch(p, place, layer);
        if (takes_terms_early()) terms.take(bias);
    }
    DEVICE void during_last_step(Coord place, int layer) {
        if constexpr (FETCHES_LATE) bias.fetch(p, place, layer);
    }

    // Takes the accumulators that belong at `place`, after which they may be overwritten.
    DEVICE void store(Fragment (&acc)[BN / MMA_N], Coord place, int layer) {
        const EpilogueParams& e = p.epilogue;
        if (has_terms()) {
            if (!takes_terms_early()) terms.take(bias);
            terms.add_to(acc);
        }
        // One jump passes all the rest: each misses the instruction cache.
        if ((e.activation != ActivationCode::None) | !(has_terms() | e.is_identity)) {
            if (!has_terms()) add_terms(p, acc, place, layer, bias);
            activate_fragments<T>(e.activation, acc);
        }
        stores.store(acc, place, layer);
        is_first = false;
    }

    DEVICE void store_next_box() { stores.store_next_box(); }
    DEVICE void finish() { stores.finish(); }

  private:
    // The wide tiles, and those of f32, have no registers to hold the bias through their main loop.
    // What is left of them after that takes long enough to hide it.
    static constexpr bool FETCHES_LATE = BN > 128 || std::is_same_v<T, float>;

    // A narrow tile has registers for its terms throughout, and may be all that a small product has
    // time for. So a block takes its first tile's while it waits for the first stage.
    static constexpr bool IS_NARROW = !FETCHES_LATE && BN <= PANEL;

    // Whether a layer's bias goes the short way.
    DEVICE bool has_terms() const { return IS_HALF<T> & p.epilogue.only_adds_bias & !p.c_is_f32; }
    DEVICE bool takes_terms_early() const { return IS_NARROW && is_first && has_terms(); }

    const TileParams& p;
    Stores stores;
    FragmentBias<T, BN / MMA_N> bias;
    typename FragmentBias<T, BN / MMA_N>::Terms terms;
    bool is_first = true;
};
