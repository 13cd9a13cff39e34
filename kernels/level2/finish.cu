// Ends a product whose tiles have left partial sums: y = alpha * (their sum) + beta * y. The order
// of the additions is fixed, so the result has the same bits every time.
//
// A block takes 32 elements of y, one to a lane, and its warps share out the rows of partial sums.

#include "level2/params.cuh"

namespace {

constexpr int WARPS = 16, THREADS = WARPS * WARP_SIZE;

// The rows that a lane loads before it waits for one.
constexpr int AT_ONCE = 4;

template <typename Acc>
DEVICE void add_rows(Total<Acc>& total, const void* partials, int columns, int column, Span rows) {
    const Acc* first = static_cast<const Acc*>(partials) + column;
    for (int row = rows.begin + thread_id() / WARP_SIZE; row < rows.end; row += AT_ONCE * WARPS) {
        Acc parts[AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            if (row + i * WARPS < rows.end) parts[i] = first[int64_t{row + i * WARPS} * columns];
        }
#pragma unroll
        for (int i = 1; i < AT_ONCE; ++i) parts[0] = parts[0] + parts[i];
        total.add(parts[0]);
    }
}

// The runs of `size` that some of `span` lies in. A tile with none of the triangle wrote nothing.
DEVICE Span runs(Span span, int size, unsigned shift = 0) {
    return span.is_empty()
               ? Span{0, 0}
               : Span{int((span.begin + shift) / size), int((span.end - 1 + shift) / size + 1)};
}

// This thread's share of an element of A * x.
template <typename T>
DEVICE Total<AccumulatorOf<T>> share(const MatVecParams& p, int index) {
    using Acc = AccumulatorOf<T>;
    const Span line = {p.distribution.before(index),
                       p.distribution.before(index + 1)};  // Its line, if that is here.
    const Span lines = {p.part == LinePart::BeforeDiagonal ? line.end : 0,
                        p.part == LinePart::AfterDiagonal ? line.begin : p.lines};
    const bool has_dots = p.dots != nullptr && !line.is_empty();
    const Span bands = p.axpys != nullptr ? runs(lines, p.band_lines) : Span{0, 0};
    const Span strips = has_dots ? runs(p.span(index), p.strip_length, p.shift) : Span{0, 0};

    Acc diagonal = {};
    if constexpr (std::is_same_v<T, Acc>) {
        if (has_dots && p.part != LinePart::Whole && thread_id() / WARP_SIZE == WARPS - 1) {
            diagonal = p.diagonal<T>(line.begin);
        }
    }
    Total<Acc> total = {};
    add_rows(total, p.axpys, p.length, index, bands);
    add_rows(total, p.dots, p.lines, line.begin, strips);
    total.add(diagonal);
    return total;
}

template <typename T>
DEVICE void finish(const MatVecParams& batch) {
    const MatVecParams p = batch.of_this_block();
    auto& shares = shared_memory<Total<AccumulatorOf<T>>[WARPS][WARP_SIZE]>();
    const int index = p.block_in_product() * WARP_SIZE + lane_id(), warp = thread_id() / WARP_SIZE;
    pdl_wait();
    pdl_launch_dependents();

    if (index < p.outputs) shares[warp][lane_id()] = share<T>(p, index);
    sync_block();
    if (warp > 0 || index >= p.outputs) return;
    Total<AccumulatorOf<T>> total = shares[0][lane_id()];
#pragma unroll
    for (int other = 1; other < WARPS; ++other) total.add(shares[other][lane_id()]);
    p.store<T>(index, total.rounded());
}

}  // namespace

DECLARE_GEOMETRY(finish, /*tile_m=*/WARP_SIZE, /*tile_n=*/1, /*tile_k=*/1, THREADS,
                 sizeof(Complex<double>[THREADS]), /*blocks_per_sm=*/2, /*cluster=*/1,
                 /*uses_pdl=*/HOPPER_BUILD)
GEMV_ENTRIES(finish)
