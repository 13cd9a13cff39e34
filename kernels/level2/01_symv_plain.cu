// SYMV rung 1: the plain form.
//
// A block owns 32 elements of y, and reads all that they depend on. Only one triangle is stored, so
// half of that lies along their own lines, and the other half across all the others:
//
//     | \             |
//     |===\           |  <- along: a warp for each of the block's lines
//     |   ||\         |
//     |   ||  \       |     across: a lane for each of its positions
//
// Both reads are coalesced, but every element is read twice, by two different blocks.
//
// Watch in Nsight Compute: the bytes from DRAM are those of the whole matrix.

#include "level2/params.cuh"

namespace {

constexpr int OUTPUTS = WARP_SIZE, THREADS = OUTPUTS * WARP_SIZE;

// Padded, so that a warp can read down a column with no bank conflicts.
template <typename T>
using Axpys = T[OUTPUTS][WARP_SIZE + 1];

template <typename T>
DEVICE void symv_plain(const MatVecParams& p) {
    const int first = blockIdx.x * OUTPUTS, warp = thread_id() / WARP_SIZE;

    T axpy = {};
    if (const int position = first + lane_id(); position < p.length) {
        // The lines that hold a position are those that the line of that number does not reach.
        const Span lines =
            p.part == LinePart::BeforeDiagonal ? Span{position + 1, p.lines} : Span{0, position};
#pragma unroll 4
        for (int line = max(lines.begin - lane_id() - 1, 0) + warp; line < lines.end;
             line += OUTPUTS) {
            if (line < lines.begin) continue;
            axpy = multiply_add(p.line<T>(line)[position], p.for_axpy(p.x.at<T>(line)), axpy);
        }
    }
    Axpys<T>& axpys = shared_memory<Axpys<T>>();
    axpys[lane_id()][warp] = conjugate_if(p.conjugates_axpys, axpy);
    sync_block();

    const int line = first + warp;
    if (line >= p.lines) return;
    const Span span = p.span(line);
    T dot = {};
#pragma unroll 4
    for (int position = span.begin + lane_id(); position < span.end; position += WARP_SIZE) {
        dot = multiply_add(p.line<T>(line)[position], p.for_dot(p.x.at<T>(position)), dot);
    }
    const T sum = sum_over_lanes(conjugate_if(p.conjugates_dots, dot) + axpys[warp][lane_id()]);
    if (lane_id() == 0) p.store<T>(line, sum + p.diagonal<T>(line));
}

}  // namespace

DECLARE_GEOMETRY(symv_plain, OUTPUTS, /*tile_n=*/1, /*tile_k=*/1, THREADS,
                 sizeof(Axpys<Complex<double>>), /*blocks_per_sm=*/1)
SYMV_ENTRIES(symv_plain)
