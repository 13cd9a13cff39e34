// f32 at precision `split`, for large products: the multiplies of rungs 16 and 17, and that of wide
// parts, in one launch. The guard says which of them has the work (library/split.cuh).

#include "common/hopper.cuh"
#include "library/wide_multiply.cuh"

constexpr int BM = 128, BN = 128;

template <typename Part, int RUN>
struct ThreeProducts : SplitAccumulators<Part, BM, BN, RUN> {
    using Base = SplitAccumulators<Part, BM, BN, RUN>;

    // The small products go first, while the sum and what is cut from it are small too.
    DEVICE void issue(const typename Base::Stage& stage, int /*warp*/, bool /*is_first*/,
                      typename Base::AlongK) {
        const auto [a, b] = this->parts_of(stage);
        wgmma_fence();
        this->multiply(a.hi, b.lo, /*accumulate=*/false);
        this->multiply(a.lo, b.hi);
        this->multiply(a.hi, b.hi);
        wgmma_commit();
    }
};

template <typename Part, typename Multiply>
using KernelOf = WgmmaMainLoop<StreamKScheduler<BM, BN, PER_LINE<Part>, /*CLUSTER=*/2>, Multiply,
                               RegisterEpilogue<BN, !std::is_same_v<Multiply, WideMultiply>>,
                               /*STAGES=*/7, /*BLOCKS=*/1, /*REGISTERS=*/240>;
using Kernel = KernelOf<F16, ThreeProducts<F16, /*RUN=*/4>>;

DECLARE_GEOMETRY(split_parts_128x128, BM, BN, SPLIT_K, Kernel::THREADS, sizeof(Kernel::Shared),
                 /*blocks_per_sm=*/1, Kernel::CLUSTER, /*uses_pdl=*/1)

// In `p`, A and B are the parts, of which either kind has as many.
ENTRY_POINT split_parts_128x128(const __grid_constant__ TileParams p,
                                const __grid_constant__ TensorMaps fp16,
                                const __grid_constant__ SplitParams split,
                                const __grid_constant__ TensorMaps tf32) {
    // The three lay out shared memory alike.
    Kernel::set_up(p, fp16);
    pdl_wait();
    const SplitPath path = split.path();
    if (path < split.least || path > split.most) return;
    // The compiler puts the last of these first. Code that lies further on starts some microseconds
    // later.
    if (path == Tf32Parts) {
        KernelOf<TF32, ThreeProducts<TF32, /*RUN=*/8>>::work(p, tf32, split);
    } else if (path == WideParts) {
        KernelOf<F16, WideMultiply>::work(p, fp16, split);
    } else {
        Kernel::work(p, fp16, split);
    }
}
