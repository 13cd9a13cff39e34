// GEMV where x runs along the lines: each element of y is the dot product of a line and x.
//
// A team goes along one line, in 16-byte loads from its first aligned element on. They pass the L1
// cache by, which leaves that to x.

#include "level2/params.cuh"

namespace {

constexpr int THREADS = 128, BLOCKS = 6, WARPS = THREADS / WARP_SIZE;

// The chunks that a thread has on their way at once.
constexpr int CHUNKS = 4;

// A complex one keeps the real and the imaginary parts of A apart until the end, so that nothing
// is negated or conjugated between the loads, where it would make the later ones wait.
template <typename Acc>
struct Dot {
    Acc sum = {};

    DEVICE void add(Acc a, Acc x) { sum = multiply_add(a, x, sum); }
    DEVICE Acc total(bool) const { return sum; }
};

template <typename Real>
struct Dot<Complex<Real>> {
    Complex<Real> by_re = {}, by_im = {};

    DEVICE void add(Complex<Real> a, Complex<Real> x) {
        by_re = multiply_add(a.re, x, by_re);
        by_im = multiply_add(a.im, x, by_im);
    }

    // As if x had been conjugated, if `conjugates`.
    DEVICE Complex<Real> total(bool conjugates) const {
        const Complex<Real> turned = conjugate_if(conjugates, by_im);
        return conjugate_if(conjugates, by_re) + Complex<Real>{-turned.im, turned.re};
    }
};

// Adds this thread's share of a line's aligned chunks. `x` starts where `line` does.
template <typename T, bool X_IN_CHUNKS>
DEVICE void add_chunks(Dot<AccumulatorOf<T>>& dot, Team team, const T* line, StridedVector x,
                       Span body) {
    constexpr int SIZE = Chunk<T>::SIZE;
    const int count = (body.end - body.begin) / SIZE;
    for (int64_t first = team.rank; first < count; first += CHUNKS * team.size) {
        const int left = count - first;
        const auto at = [&](int i) { return int(body.begin + (first + i * team.size) * SIZE); };
        Chunk<T> of_a[CHUNKS], of_x[CHUNKS] = {};
#pragma unroll
        for (int i = 0; i < CHUNKS; ++i) of_a[i] = load_chunk(line + at(i), i * team.size < left);
#pragma unroll
        for (int i = 0; i < CHUNKS; ++i) {
            if constexpr (X_IN_CHUNKS) {
                const auto* chunk =
                    reinterpret_cast<const Chunk<T>*>(static_cast<const T*>(x.first) + at(i));
                if (i * team.size < left) of_x[i] = *chunk;
            } else if (i * team.size < left) {
#pragma unroll
                for (int j = 0; j < SIZE; ++j) of_x[i].at[j] = x.at<T>(at(i) + j);
            }
        }
#pragma unroll
        for (int i = 0; i < CHUNKS * SIZE; ++i) {
            dot.add(widen(of_a[i / SIZE].at[i % SIZE]), widen(of_x[i / SIZE].at[i % SIZE]));
        }
    }
}

template <typename T>
DEVICE void gemv_dot(const MatVecParams& batch) {
    const MatVecParams p = batch.of_this_block();
    const MatrixTile tile(p, p.block_in_product());
    const Team team(p.team);
    const bool has_line = team.index < tile.lines;
    const int width = has_line ? tile.width : 0, ahead = team.rank * (CACHE_LINE / sizeof(T));
    const T* line = tile.line<T>(p, team.index);
    const StridedVector x = {&p.x.at<T>(tile.start), p.x.increment};
    const ChunkSplit split(line, width);
    if (blockIdx.x < p.wave && ahead < width) prefetch_line(line + ahead);
    pdl_wait();
    pdl_launch_dependents();

    Dot<AccumulatorOf<T>> dot;
    if (x.increment == 1 && skew_of(static_cast<const T*>(x.first)) == skew_of(line)) {
        add_chunks<T, true>(dot, team, line, x, split.body);
    } else {
        add_chunks<T, false>(dot, team, line, x, split.body);
    }
#pragma unroll 1
    for (int i = team.rank; i < width - (split.body.end - split.body.begin); i += team.size) {
        dot.add(widen(line[split.fringe(i)]), widen(x.at<T>(split.fringe(i))));
    }

    AccumulatorOf<T> sum = sum_over_lanes(dot.total(p.conjugates_dots), 1, team.size);
    if (team.size > WARP_SIZE) {
        auto& of_warps = shared_memory<AccumulatorOf<T>[WARPS]>();
        const int warp = thread_id() / WARP_SIZE;
        if (lane_id() == 0) of_warps[warp] = sum;
        sync_block();
        if (team.rank > 0) return;
        for (int i = 1; i < team.size / WARP_SIZE; ++i) sum = sum + of_warps[warp + i];
    }
    if (has_line && team.rank == 0) tile.put_dot<T>(p, team.index, sum);
}

}  // namespace

DECLARE_GEOMETRY(gemv_dot, /*tile_m=*/1, /*tile_n=*/CHUNKS * sizeof(float4), /*tile_k=*/1, THREADS,
                 sizeof(Complex<double>[WARPS]), BLOCKS, /*cluster=*/1,
                 /*uses_pdl=*/HOPPER_BUILD)
GEMV_ENTRIES(gemv_dot)
