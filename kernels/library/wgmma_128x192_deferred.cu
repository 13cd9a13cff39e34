// f16 and bf16, with the largest tile that can hide an activation behind the next one.

#include "common/hopper.cuh"
#include "library/deferred_epilogue.cuh"
#include "library/wgmma_multiply.cuh"

constexpr int BM = 128, BN = 192;

// The main loop would be there once for each layout, and the activations with it. This multiply
// looks the layout up in every step instead, which a step this long hides.
template <typename T>
struct Multiply : WgmmaMultiply<T, BN> {
    template <typename Work>
    static DEVICE void with_orders(const TileParams& p, Work work) {
        work(LateOrders{p});
    }

    template <typename Stage>
    DEVICE void issue(const Stage& stage, int warp, bool is_first, LateOrders late) {
        WgmmaMultiply<T, BN>& base = *this;
        AnyOrders::with_orders(late.p,
                               [&](auto orders) { base.issue(stage, warp, is_first, orders); });
    }
};

template <typename T>
using Kernel =
    WgmmaMainLoop<PersistentScheduler<BM, BN, PER_LINE<T>>, Multiply<T>, DeferredEpilogue<T, BN>,
                  /*STAGES=*/4, /*BLOCKS=*/1, /*REGISTERS=*/240>;

WGMMA_ENTRIES(wgmma_128x192_deferred)
