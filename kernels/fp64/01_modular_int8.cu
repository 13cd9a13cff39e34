// The rung for f64: past the FP64 unit, on integers.
//
// The tensor cores multiply INT8 thirty times as fast as f64, and their sums are exact. So passes
// before this kernel scale A and B to integers of up to 54 bits, and take those modulo 14 coprime
// numbers that each fit a byte. The product of two residues is the residue of the product. Fourteen
// exact products therefore fix every sum, which a last pass rebuilds (library/modular.cuh).
//
// Parts, as in rung 17, would need a product for each pair of them. Residues never mix.
//
// Watch in Nsight Compute: IGMMA replaces DMMA, and the FP64 pipe is idle.

#include "common/hopper.cuh"
#include "library/modular_main_loop.cuh"

namespace {

constexpr int BM = 128, BN = 256;
constexpr int STAGES = 4;
constexpr int CLUSTER = 2;

using AlongK = Orders<RowMajor, RowMajor>;

// Montgomery's reduction, in two instructions. The low word of t * m is x + 2^23 * m, which is
// positive. So its high word, times 2^32, is -x modulo m. The weights of the last pass undo that
// factor. With m = 256 it is x's last byte.
__device__ __forceinline__ uint32_t residue(int32_t x, const Modulus& m) {
    const uint32_t t = uint32_t(x) * m.inverse + (1u << 23);
    return uint64_t{t} * m.value >> 32;
}

struct Multiply : TensorCoreAccumulators<BN, IntFragment>, AlongK {
    // A wgmma takes 32 bytes of each line: 16 halves, in which `describe` counts, or 32 residues.
    __device__ __forceinline__ void issue(const SwizzledStage<BM, BN, PANEL>& stage, int warp,
                                          bool is_first, AlongK) {
        const uint32_t a = stage.a.panel(warp * MMA_M / PANEL), b = stage.b.panel(0);
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < PANEL; k += MMA_K) {
            wgmma_int8(acc, describe<RowMajor>(a, k), describe<RowMajor>(b, k),
                       /*accumulate=*/k > 0 || !is_first);
        }
        wgmma_commit();
    }

    // Only a sum's residue matters, so a byte leaves in the place of four.
    template <typename Store>
    __device__ __forceinline__ void finish(const WorkTile& work, int warp, Store,
                                           const ModularParams& modular) {
        const Modulus m = modular.modulus_of(work.batch_index);
        uint32_t words[BN / MMA_N] = {};
#pragma unroll
        for (int i = 0; i < BN / 2; ++i)
            words[i / 4] += residue(acc[i / 4].at[i % 4], m) << i % 4 * 8;
        store_residues(words, modular, work, warp);
    }
};

using Kernel = WgmmaMainLoop<ModularScheduler<BM, BN, CLUSTER>, Multiply, NoEpilogue, STAGES>;

__device__ __forceinline__ void dgemm(const TileParams& p, const TensorMaps& maps,
                                      const ModularParams& modular) {
    Kernel::run(p, maps, modular);
}

}  // namespace

DGEMM_MODULAR_RUNG(modular_int8, BM, BN, RESIDUE_LINE, Kernel::THREADS, sizeof(Kernel::Shared),
                   /*blocks_per_sm=*/1, CLUSTER, /*uses_pdl=*/1)
