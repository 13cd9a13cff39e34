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
        if constexpr (SPREADS) spread_bias();
    }
    DEVICE void during_last_step(Coord place, int layer) {
        if constexpr (FETCHES_LATE) bias.fetch(p, place, layer);
    }

    // Takes the accumulators that belong at `place`, after which they may be overwritten.
    DEVICE void store(Fragment (&acc)[BN / MMA_N], Coord place, int layer) {
        if constexpr (SPREADS) {
            if (is_spread) {
#pragma unroll
                for (int i = 0; i < BN / 2; ++i) acc[i / 4][i % 4] += terms[i / 4 * 2 + i % 2];
            }
            if (__builtin_expect(has_more, false)) {
                if (!is_spread) add_terms(p, acc, place, layer, bias);
                activate_fragments<T>(p.epilogue.activation, acc);
            }
        } else {
            apply_epilogue(p, acc, place, layer, bias);
        }
        stores.store(acc, place, layer);
    }

    DEVICE void store_next_box() { stores.store_next_box(); }
    DEVICE void finish() { stores.finish(); }

  private:
    // The wide tiles, and those of f32, have no registers to hold the bias through their main loop.
    // What is left of them after that takes long enough to hide it.
    static constexpr bool FETCHES_LATE = BN > 128 || std::is_same_v<T, float>;

    // A narrow tile has registers for all of a lane's bias, and may be all that a small product has
    // time for. So a block hands its first tile's round while it waits for the first stage.
    static constexpr bool SPREADS = !FETCHES_LATE && BN <= PANEL;

    DEVICE void spread_bias() {
        const EpilogueParams& e = p.epilogue;
        is_spread =
            is_first && !e.is_identity && !e.has_scalars && e.bias.exists() && e.bias.across != 0;
        has_more = is_spread ? e.activation != ActivationCode::None : !e.is_identity;
        if (is_spread) bias.spread(p, terms);
        is_first = false;
    }

    const TileParams& p;
    Stores stores;
    FragmentBias<T, BN / MMA_N> bias;
    float terms[BN / 4] = {};
    bool is_first = true, is_spread, has_more;
};
