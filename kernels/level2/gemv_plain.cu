// GEMV with no partial sums, for a call that has no room for them: a block owns 32 elements of y,
// and reads all that they depend on. It is slower than the other two, and far slower if y is short.
//
// A warp goes along a line either way. For dots that line is one element of y, and for axpys each
// of its lanes has one.

#include "level2/params.cuh"

namespace {

constexpr int OUTPUTS = WARP_SIZE, SHARES = WARP_SIZE, THREADS = OUTPUTS * SHARES;

// The terms that a thread adds up before they join its total.
constexpr int RUN = 4;

// Padded, so that a warp can go down a column with no bank conflicts.
template <typename Acc>
using Shares = Total<Acc>[SHARES][OUTPUTS + 1];

template <typename T>
DEVICE void gemv_plain(const MatVecParams& batch) {
    using Acc = AccumulatorOf<T>;
    const MatVecParams p = batch.of_this_block();
    const int warp = thread_id() / WARP_SIZE, first = p.block_in_product() * OUTPUTS;
    const int output = p.takes_dots ? warp : lane_id(), share = p.takes_dots ? lane_id() : warp;
    const int terms = output >= p.outputs - first ? 0 : p.takes_dots ? p.length : p.lines;
    const T* a = p.line<T>(0) + (int64_t{first} + output) * (p.takes_dots ? p.ld : 1);
    const int64_t stride = p.takes_dots ? 1 : p.ld;

    // A GEMV conjugates for both uses or for neither.
    Total<Acc> total = {};
#pragma unroll 1
    for (int64_t start = share; start < terms; start += RUN * SHARES) {
        Acc sum = {};
#pragma unroll
        for (int i = 0; i < RUN; ++i) {
            const int64_t term = start + i * SHARES;
            if (term >= terms) continue;
            sum = multiply_add(widen(a[term * stride]), p.for_dot(p.x.at<T>(term)), sum);
        }
        total.add(sum);
    }
    Shares<Acc>& shares = shared_memory<Shares<Acc>>();
    shares[share][output] = total;
    sync_block();

    if (warp > 0 || lane_id() >= p.outputs - first) return;
    total = {};
#pragma unroll 4
    for (int other = 0; other < SHARES; ++other) total.add(shares[other][lane_id()]);
    p.store<T>(first + lane_id(), conjugate_if(p.conjugates_dots, total.rounded()));
}

}  // namespace

DECLARE_GEOMETRY(gemv_plain, OUTPUTS, /*tile_n=*/1, /*tile_k=*/1, THREADS,
                 sizeof(Shares<Complex<double>>), /*blocks_per_sm=*/1)
GEMV_ENTRIES(gemv_plain)
