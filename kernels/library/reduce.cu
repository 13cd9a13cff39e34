// Ends a split-k product: adds up the partial sums, and applies the epilogue. The order of the
// additions is fixed, so the result has the same bits every time. A few splits at a time join a
// total in f64, so the error does not grow with their number.
//
// With one split, it is the fused epilogue of a rung that has none.

#include "common/launch.cuh"
#include "library/epilogue_params.cuh"

struct HOST_TYPE ReduceParams {
    const void* partials;  // For each matrix and split, m dense rows of `chunks` times 16 bytes.
    Matrices c;
    int64_t ldc;
    int m, n, batch;
    int chunks, k_splits;
    int team_bits;     // A team of 2 ^ this many lanes shares out the splits of one chunk.
    bool pdl_trigger;  // As in TileParams.
    bool adds_in_f64;  // For an f32 C: whether every addition is in f64.
    EpilogueParams epilogue;
    const uint32_t* is_done;  // As in TileParams.
};

namespace {

constexpr int THREADS = 128;

// The splits that a lane loads before it waits for one.
constexpr int AT_ONCE = 8;

template <typename T>
DEVICE void reduce(const ReduceParams& p) {
    using Acc = AccumulatorOf<T>;
    constexpr int SIZE = Chunk<Acc>::SIZE;
    const unsigned team = 1 << p.team_bits, per_warp = WARP_SIZE >> p.team_bits;
    const unsigned warp = blockIdx.x * (THREADS / WARP_SIZE) + thread_id() / WARP_SIZE;
    const unsigned index = warp * per_warp + lane_id() % per_warp, rank = lane_id() / per_warp;
    const unsigned layer = p.m * p.chunks, batch_index = index / layer, within = index % layer;
    const int row = within / p.chunks, col = within % p.chunks * SIZE;
    const int k_splits = int(batch_index) < p.batch ? p.k_splits : 0;
    const auto* first =
        static_cast<const Chunk<Acc>*>(p.partials) + batch_index * p.k_splits * layer + within;
    pdl_wait();
    if (std::is_same_v<T, double> && p.is_done != nullptr && *p.is_done) return;
    if (p.pdl_trigger) pdl_launch_dependents();

    // A layer's bias travels beside the sums. After them it would be a second trip to memory.
    const EpilogueParams& e = p.epilogue;
    const bool adds_bias = e.only_adds_bias && e.activation == ActivationCode::None;
    T terms[SIZE] = {};
    if (adds_bias && k_splits > 0) {
        const T* bias = e.bias.at<T>(batch_index, {row, col});
#pragma unroll
        for (int i = 0; i < SIZE; ++i) {
            if (col + i < p.n) terms[i] = bias[i * e.bias.across];
        }
    }

    const bool has_wide_sums = std::is_same_v<T, float> && p.adds_in_f64;
    Total<Acc> wide[SIZE] = {};
#pragma unroll 1
    for (int split = rank; split < k_splits; split += AT_ONCE * team) {
        Chunk<Acc> parts[AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            if (split + i * int(team) < k_splits) parts[i] = first[(split + i * team) * layer];
        }
        if (has_wide_sums) {
            // The conversions are slow, so none is spent on a split that is not there.
#pragma unroll
            for (int i = 1; i < AT_ONCE; ++i) {
                if (split + i * int(team) >= p.k_splits) break;
#pragma unroll
                for (int j = 0; j < SIZE; ++j) wide[j].add(parts[i].at[j]);
            }
        } else {
#pragma unroll
            for (int i = SIZE; i < AT_ONCE * SIZE; ++i)
                parts[0].at[i % SIZE] += parts[i / SIZE].at[i % SIZE];
        }
#pragma unroll
        for (int j = 0; j < SIZE; ++j) wide[j].add(parts[0].at[j]);
    }
    int apart = per_warp;
#pragma unroll 1
    for (; has_wide_sums && apart < WARP_SIZE; apart *= 2) {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) wide[i].value += __shfl_xor_sync(~0u, wide[i].value, apart);
    }
    Chunk<Acc> total;
#pragma unroll
    for (int i = 0; i < SIZE; ++i) total.at[i] = wide[i].rounded();
    for (; apart < WARP_SIZE; apart *= 2) {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) total.at[i] += __shfl_xor_sync(~0u, total.at[i], apart);
    }
    if (rank > 0 || k_splits == 0) return;
    T* c = p.c.at<T>(batch_index) + row * p.ldc + col;
    if (adds_bias) {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) total.at[i] += widen(terms[i]);
    } else if (!e.is_identity) {
        e.apply<T>(total.at, p.n - col, batch_index, {row, col}, /*apart=*/{0, 1});
    }
    struct alignas(SIZE * sizeof(T)) Results {
        T at[SIZE];
    } results;
#pragma unroll
    for (int i = 0; i < SIZE; ++i) results.at[i] = narrow<T>(total.at[i]);
    // One by one, each store would write a part of every sector.
    if (col + SIZE <= p.n && reinterpret_cast<uintptr_t>(c) % sizeof(results) == 0) {
        *reinterpret_cast<Results*>(c) = results;
        return;
    }
#pragma unroll
    for (int i = 0; i < SIZE; ++i) {
        if (col + i < p.n) c[i] = results.at[i];
    }
}

}  // namespace

DECLARE_GEOMETRY(reduce, /*tile_m=*/1, /*tile_n=*/THREADS, AT_ONCE, THREADS, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/1, /*cluster=*/1, /*uses_pdl=*/HOPPER_BUILD)
REAL_ENTRIES(reduce, ReduceParams, reduce)
