// Ends a complex or triangular product, whose sums a real kernel has computed: applies the
// epilogue, and puts each into its triangle of the output, or into both. With no sums it only
// scales C.

#include "common/launch.cuh"
#include "library/structure.cuh"

struct HOST_TYPE PlaceParams {
    Matrices sums, d;  // The sums are a block of the product, and D is all of the output.
    int64_t sums_ld, ld;
    int top, left, rows, cols;  // Of that block.
    bool is_in_place;           // Whether it is a block of D, which lacks only its mirror image.
    StructureParams structure;
    EpilogueParams epilogue;
};

namespace {

constexpr int SIDE = 32, THREADS = 128;
constexpr int ROWS_AT_ONCE = THREADS / SIDE, EACH = SIDE / ROWS_AT_ONCE;

// A tile goes through shared memory, so that the stores of its image are coalesced too.
template <typename Acc>
using Shared = Acc[SIDE][SIDE + 1];

template <typename T>
DEVICE void place(const PlaceParams& p) {
    using Acc = AccumulatorOf<T>;
    const unsigned across = ceil_div(p.cols, SIDE), tiles = ceil_div(p.rows, SIDE) * across;
    const unsigned batch_index = blockIdx.x / tiles, number = blockIdx.x % tiles;
    const int top = number / across * SIDE, left = number % across * SIDE;
    const int rows = min(SIDE, p.rows - top), cols = min(SIDE, p.cols - left);
    const auto in_d = [&](int row, int col) {
        return Coord{p.top + top + row, p.left + left + col};
    };
    pdl_wait();
    if (!p.structure.needs_sum(in_d(rows - 1, 0))) return;

    const int x = thread_id() % SIDE, y = thread_id() / SIDE;
    Acc sums[EACH] = {};
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
        const int row = y + i * ROWS_AT_ONCE;
        if (p.sums.data == nullptr || row >= rows || x >= cols ||
            !p.structure.needs_sum(in_d(row, x)))
            continue;
        const int64_t index = (top + row) * p.sums_ld + left + x;
        sums[i] = p.is_in_place ? widen(p.sums.at<T>(batch_index)[index])
                                : p.sums.at<Acc>(batch_index)[index];
    }
    Shared<Acc>& tile = shared_memory<Shared<Acc>>();
#pragma unroll
    for (int i = 0; i < EACH; ++i) tile[y + i * ROWS_AT_ONCE][x] = sums[i];
    sync_block();

    T* d = p.d.at<T>(batch_index);
    // In place, only a Hermitian diagonal changes below its image.
    const bool writes_sums = p.is_in_place
                                 ? p.structure.is_hermitian && p.top + top == p.left + left
                                 : p.structure.writes_sums();
    // Most tiles lie wholly inside, and off the diagonal. With no epilogue those are only copied.
    const Coord corner = in_d(0, 0);
    const bool conjugates = p.structure.is_hermitian && p.structure.fill == FillCode::Mirrored;
    if (p.epilogue.is_identity && rows == SIDE && cols == SIDE && corner.row - corner.col >= SIDE) {
#pragma unroll
        for (int line = y; line < y + SIDE; line += ROWS_AT_ONCE) {
            if (writes_sums)
                d[(corner.row + line) * p.ld + corner.col + x] = narrow<T>(tile[line][x]);
            if (p.structure.writes_images())
                d[(corner.col + line) * p.ld + corner.row + x] =
                    narrow<T>(conjugate_if(conjugates, tile[x][line]));
        }
        return;
    }
#pragma unroll 1
    for (int i = writes_sums ? 0 : EACH; i < (p.structure.writes_images() ? 2 * EACH : EACH); ++i) {
        const bool as_image = i >= EACH;
        const int line = y + i % EACH * ROWS_AT_ONCE, row = as_image ? x : line,
                  col = as_image ? line : x;
        if (row < rows && col < cols)
            p.structure.store(p.epilogue, d, p.ld, batch_index, in_d(row, col), tile[row][col],
                              as_image);
    }
}

}  // namespace

DECLARE_GEOMETRY(place, SIDE, SIDE, /*tile_k=*/1, THREADS, sizeof(Shared<Complex<double>>),
                 /*blocks_per_sm=*/8, /*cluster=*/1, /*uses_pdl=*/HOPPER_BUILD)

#define PLACE_ENTRY(entry, T) TEMPLATE_ENTRY(entry, PlaceParams, place, T)
EVERY_TYPE(PLACE_ENTRY, place)
