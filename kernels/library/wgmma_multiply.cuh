// The multiply for f16 and bf16 that TMA feeds, and the tile kernels that are made of it.
#pragma once

#include "library/wgmma_main_loop.cuh"

template <typename T, int BN>
struct WgmmaMultiply : TensorCoreAccumulators<BN>, AnyOrders {
    template <typename Stage, Order A, Order B>
    DEVICE void issue(const Stage& stage, int warp, bool is_first, Orders<A, B>) {
        start_product<T, A, transpose(B)>(this->acc, stage, warp, is_first);
    }
};

// Clusters are for products that are large enough to gain by the serpentine order too.
template <typename T, int BM, int BN, int STAGES, int BLOCKS, int CLUSTER = 1>
using WgmmaKernel =
    WgmmaMainLoop<PersistentScheduler<BM, BN, PER_LINE<T>, CLUSTER, /*SERPENTINE=*/(CLUSTER > 1)>,
                  WgmmaMultiply<T, BN>, TileEpilogue<T, BM, BN>, STAGES, BLOCKS>;

#define WGMMA_ENTRY(entry, T)                                    \
    ENTRY_POINT entry(const __grid_constant__ TileParams p,      \
                      const __grid_constant__ TensorMaps maps) { \
        Kernel<T>::run(p, maps);                                 \
    }

// Makes a tile kernel of the file's Kernel<T>, with an entry point for each type.
#define WGMMA_ENTRIES(name)                                            \
    DECLARE_TILE_GEOMETRY(name, Kernel<F16>, /*box_m=*/0, /*box_n=*/0) \
    WGMMA_ENTRY(name##_f16, F16)                                       \
    WGMMA_ENTRY(name##_bf16, BF16)

// The same for a WgmmaKernel, whose arguments come after the name.
#define WGMMA_KERNEL(name, ...)                 \
    template <typename T>                       \
    using Kernel = WgmmaKernel<T, __VA_ARGS__>; \
    WGMMA_ENTRIES(name)
