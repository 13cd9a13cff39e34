// The epilogue of the wgmma main loop for an output of f32, straight from the registers. That
// leaves all of shared memory to the stages.
#pragma once

#include "common/tile.cuh"
#include "library/fragment_epilogue.cuh"

// tile_epilogue.cuh says when each member is called. The bias comes early if there are registers
// for it.
template <int BN, bool FETCHES_EARLY = true>
class RegisterEpilogue {
    static constexpr int N = BN / MMA_N, HALF = MMA_M / 2;

  public:
    struct Boxes {};
    static constexpr bool OVERLAPS = false;

    DEVICE RegisterEpilogue(Boxes&, const TileParams& p, const TensorMap&) : p(p) {}

    DEVICE void begin(Coord place, int layer) {
        prefetch_c<float, N>(p, place, layer);
        if constexpr (FETCHES_EARLY) bias.fetch(p, place, layer);
    }
    DEVICE void during_last_step(Coord, int) {}

    DEVICE void store(Fragment (&acc)[N], Coord place, int layer) {
        if constexpr (!FETCHES_EARLY) bias.fetch(p, place, layer);
        // What follows from the lane is worked out here, and holds no registers in the main loop.
        const unsigned lane = opaque(lane_id());
        float* first = p.layer<float>(layer) + place.row * p.ldc + place.col;
        const int rows = p.m - place.row, cols = p.n - place.col;
        // The four lanes of a row fill a sector with their pairs, if that is aligned.
        const bool is_aligned =
            reinterpret_cast<uintptr_t>(first) % (SECTOR * sizeof(float)) == 0 &&
            p.ldc % SECTOR == 0;
        const bool is_whole = is_aligned && rows >= MMA_M && cols >= BN;
        // The usual cases have stores of their own, since a far jump misses the instruction cache.
        const EpilogueParams& e = p.epilogue;
        const bool adds_bias = e.only_adds_bias && e.activation == ActivationCode::None;
        if (is_whole && (e.is_identity || adds_bias)) {
            if (adds_bias) {
                typename FragmentBias<float, N>::Terms terms;
                terms.take(bias), terms.add_to(acc);
            }
            return store_pairs(acc, first, lane);
        }
        if (rows <= 0) return;
        apply_epilogue(p, acc, place, layer, bias);
        is_whole ? store_pairs(acc, first, lane) : store_rows(acc, first, rows, cols, lane);
    }

    DEVICE void finish() {}

  private:
    DEVICE void store_pairs(const Fragment (&acc)[N], float* first, unsigned lane) const {
        first += lane / 4 * p.ldc + lane % 4 * 2;
#pragma unroll
        for (int i = 0; i < 2 * N; ++i) {
            const int half = i / N, j = i % N;
            *reinterpret_cast<float2*>(first + half * HALF * p.ldc + j * MMA_N) = {
                acc[j][2 * half], acc[j][2 * half + 1]};
        }
    }

    // The lanes trade 8 rows by 32 columns at a time, until each has one column of them.
    DEVICE void store_rows(Fragment (&acc)[N], float* first, int rows, int cols,
                           unsigned lane) const {
        const int own = lane / 8 * MMA_N + lane % 4 * 2 + lane / 4 % 2;
#pragma unroll 1
        for (int left = 0; left < BN; left += WARP_SIZE) {
            const int col = left + own;
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                float x[HALF];
#pragma unroll
                for (int i = 0; i < HALF; ++i) x[i] = acc[i / 2][2 * half + i % 2];
                trade<1>(x, lane), trade<2>(x, lane), trade<4>(x, lane);
#pragma unroll
                for (int i = 0; i < HALF; ++i) {
                    const int row = half * HALF + i;
                    if (row < rows && col < cols) first[row * p.ldc + col] = x[i];
                }
            }
            sync_warp();
            rotate<4 * N, WARP_SIZE / 2>(reinterpret_cast<float*>(acc));
        }
    }

    // Swaps this bit of an element's index with that of its lane's row.
    template <int BIT>
    static DEVICE void trade(float (&x)[HALF], unsigned lane) {
        const bool is_set = lane / 4 & BIT;
#pragma unroll
        for (int i = 0; i < HALF; ++i) {
            if (i & BIT) continue;
            const float other = __shfl_xor_sync(~0u, is_set ? x[i] : x[i + BIT], 4 * BIT);
            x[i] = is_set ? other : x[i], x[i + BIT] = is_set ? x[i + BIT] : other;
        }
    }

    const TileParams& p;
    FragmentBias<float, N> bias;
};
