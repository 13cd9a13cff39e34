// The wgmma main loop as a modular product needs it (library/modular.cuh). Its batch has a matrix
// for each modulus of each product, and it counts k in pairs of residues.
#pragma once

#include "library/int8.cuh"
#include "library/modular.cuh"
#include "library/wave_barrier.cuh"
#include "library/wgmma_main_loop.cuh"

template <int BM, int BN, int CLUSTER>
struct ModularScheduler
    : PersistentScheduler<BM, BN, RESIDUE_LINE / 2, CLUSTER, /*SERPENTINE=*/true> {
    struct Pace : WaveBarrier {
        DEVICE explicit Pace(const ModularParams& of)
            : WaveBarrier(&of.guard->waves, gridDim.x / CLUSTER) {}

        DEVICE void before_tile(const WorkTile& work) {
            blockIdx.x % CLUSTER != 0 ? skip() : wait(work.steps);
        }
    };
};

// The multiply stores its residues itself, since they have no epilogue yet.
struct NoEpilogue {
    struct Boxes {};
    static constexpr bool OVERLAPS = false;

    DEVICE NoEpilogue(Boxes&, const TileParams&, const TensorMap&) {}
    DEVICE void begin(Coord, int) {}
    DEVICE void during_last_step(Coord, int) {}
    template <typename Accumulators>
    void store(Accumulators&, Coord, int) = delete;
    DEVICE void finish() {}
};

// Stores a warp's residues: a word for each fragment, and in it a byte for each sum. They go past
// the L2 cache, which has better use for A and B.
template <int N>
DEVICE void store_residues(const uint32_t (&words)[N], const ModularParams& p, const WorkTile& work,
                           int warp) {
    const Coord place = {work.corner.row + warp * MMA_M, work.corner.col};
    uint4* patches = p.patch(work.layer, place);
#pragma unroll
    for (int j = 0; j < N; j += 4) {
        if (place.row >= p.a.rows || j * MMA_N >= p.b.rows - place.col) break;
        __stcs(patches + j / 4 * WARP_SIZE,
               (uint4{words[j], words[j + 1], words[j + 2], words[j + 3]}));
    }
}

// Makes a rung of the file's dgemm(p, maps, modular), which runs only if the guard holds.
#define DGEMM_MODULAR_RUNG(name, ...)                                         \
    DECLARE_GEOMETRY(dgemm_##name, __VA_ARGS__)                               \
    MARK_AS(modular, name)                                                    \
    ENTRY_POINT dgemm_##name(const __grid_constant__ TileParams p,            \
                             const __grid_constant__ TensorMaps maps,         \
                             const __grid_constant__ ModularParams modular) { \
        pdl_wait();                                                           \
        if (modular.guard->holds) dgemm(p, maps, modular);                    \
    }
