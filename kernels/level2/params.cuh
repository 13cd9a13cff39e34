// A matrix times a vector, as the host describes it to every kernel of this folder.
//
// The kernels know no rows or columns, only lines: the runs that are contiguous in memory. An
// element at some position of some line can serve y in two ways.
//
//     dot:   y[line]     += element * x[position]
//     axpy:  y[position] += element * x[line]
//
// GEMV does one of them, by the layout and the transposition. SYMV does both, on one triangle.
//
//                strip 0   strip 1   strip 2
//               +---------+---------+------+
//       band 0  | ------> |         |      |     A block takes one tile. It leaves its dots in row
//               +---------+---------+------+     `strip` of one array of partial sums, and its
//       band 1  |         |         |      |     axpys in row `band` of another. finish.cu adds
//               +---------+---------+------+     them up.
#pragma once

#include "common/launch.cuh"
#include "level2/numbers.cuh"
#include "library/divisor.cuh"
#include "library/epilogue_params.cuh"

// Which positions of a line count. A triangle's diagonal is handled apart.
enum class HOST_TYPE LinePart : uint32_t { Whole, BeforeDiagonal, AfterDiagonal };

struct HOST_TYPE StridedVector {
    void* first;
    int64_t increment;

    template <typename T>
    DEVICE T& at(int index) const {
        return static_cast<T*>(first)[index * increment];
    }
};

// The lines of the whole matrix are distributed block-cyclically over `devices` in runs of `block`,
// and this launch has those of one.
struct HOST_TYPE BlockCyclic {
    Divisor block;
    int devices, device;

    // The number in the whole matrix of one of its lines.
    DEVICE int global(int line) const {
        return line + (block.divide(line).quotient * (devices - 1) + device) * block.value;
    }

    // How many of its lines come before this one of the whole matrix.
    DEVICE int before(int global) const {
        const auto [run, within] = block.divide(global);
        const int owner = run % devices;
        return run / devices * block.value + (owner > device    ? block.value
                                              : owner == device ? within
                                                                : 0);
    }
};

struct Span {
    int begin, end;

    DEVICE bool contains(int index) const { return begin <= index && index < end; }
    DEVICE bool is_empty() const { return begin >= end; }
};

// A launch of GEMV may take a batch of products, with as many blocks for each.
struct HOST_TYPE MatVecBatch {
    Matrices a, x, y;
    int64_t partials;  // Bytes from one product's to the next.
    Divisor blocks;
};

// y = alpha * A * x + beta * y.
struct HOST_TYPE MatVecParams {
    const void* a;
    int64_t ld;
    StridedVector x, y;
    void* dots;   // The partial sums: a row of `lines` for each strip,
    void* axpys;  // and of `length` for each band. Null if there are none.
    MatVecBatch batch;
    int lines, length;
    int band_lines;
    int strip_length, strips;
    int shift;  // The first strip is this much shorter, so that the others start on a cache line.
    uint32_t wave;  // The blocks that prefetch: those that can start before any has ended.
    int team;       // The threads that share a line, a power of two.
    int outputs;
    LinePart part;
    BlockCyclic distribution;
    bool conjugates_dots, conjugates_axpys;  // Whether they take the conjugate of each element.
    bool y_is_accumulator;                   // If not, it has the type of A.
    bool takes_dots;                         // Of a GEMV: if not, it takes axpys.
    EpilogueParams epilogue;                 // It takes y as a column.

    // This block's product of the batch, and its number among that product's blocks.
    DEVICE MatVecParams of_this_block() const {
        const int index = batch_index();
        const auto moved = [&](void* first) {
            return static_cast<char*>(first) + index * batch.partials;
        };
        MatVecParams one = *this;
        one.a = batch.a.at<void>(index);
        one.x.first = batch.x.at<void>(index);
        one.y.first = batch.y.at<void>(index);
        if (dots != nullptr) one.dots = moved(dots);
        if (axpys != nullptr) one.axpys = moved(axpys);
        return one;
    }
    DEVICE int batch_index() const { return batch.blocks.divide(blockIdx.x).quotient; }
    DEVICE unsigned block_in_product() const { return batch.blocks.divide(blockIdx.x).remainder; }

    template <typename T>
    DEVICE const T* line(int index) const {
        return static_cast<const T*>(a) + index * ld;
    }

    // The positions that count, in a line with this number in the whole matrix.
    DEVICE Span span(int global) const {
        return {part == LinePart::AfterDiagonal ? global + 1 : 0,
                part == LinePart::BeforeDiagonal ? global : length};
    }

    // A sum of conj(a) * x is the conjugate of the sum of a * conj(x). So x is conjugated on its
    // way in and the sum on its way out, and no element of A ever is.
    template <typename T>
    DEVICE AccumulatorOf<T> for_dot(T of_x) const {
        return conjugate_if(conjugates_dots, widen(of_x));
    }

    template <typename T>
    DEVICE AccumulatorOf<T> for_axpy(T of_x) const {
        return conjugate_if(conjugates_axpys, widen(of_x));
    }

    // What a line's element of the diagonal gives to y.
    template <typename T>
    DEVICE T diagonal(int index) const {
        const int global = distribution.global(index);
        return diagonal_add(conjugates_dots || conjugates_axpys, line<T>(index)[global],
                            x.at<T>(global), T{});
    }

    template <typename T>
    DEVICE void store(int index, AccumulatorOf<T> sum) const {
        if (!IS_HALF<T> || y_is_accumulator) {
            epilogue.update(y.at<AccumulatorOf<T>>(index), sum, batch_index(), {index, 0});
        } else {
            epilogue.update(y.at<T>(index), sum, batch_index(), {index, 0});
        }
    }
};

// Some threads that share a line.
struct Team {
    int size, index, rank;

    DEVICE explicit Team(int size)
        : size(size), index(thread_id() / size), rank(thread_id() & (size - 1)) {}

    // Of whole warps. The compiler then knows that all lanes have the same index.
    DEVICE Team(int size, int warp) : Team(size) { index = warp / (size / WARP_SIZE); }
};

// A run of elements, as whole aligned chunks between two fringes.
struct ChunkSplit {
    Span body;

    template <typename T>
    DEVICE ChunkSplit(const T* first, int length) {
        constexpr int SIZE = Chunk<T>::SIZE;
        const int head = min(-skew_of(first) & (SIZE - 1), length);
        body = {head, head + ((length - head) & -SIZE)};
    }

    // The position of element i of the fringes. Past their last, it is past the run too.
    DEVICE int fringe(int i) const { return i < body.begin ? i : i + (body.end - body.begin); }
};

// This block's part of the matrix.
struct MatrixTile {
    int band, first_line, lines;
    int strip, start, width;

    DEVICE explicit MatrixTile(const MatVecParams& p, unsigned block = blockIdx.x)
        : band(block / p.strips),
          first_line(band * p.band_lines),
          lines(min(p.band_lines, p.lines - first_line)),
          strip(block % p.strips),
          start(max(int64_t{strip} * p.strip_length - p.shift, int64_t{0})),
          width(min(p.strip_length - (strip == 0 ? p.shift : 0), p.length - start)) {}

    // Where the strip starts in one of its lines.
    template <typename T>
    DEVICE const T* line(const MatVecParams& p, int index) const {
        return p.line<T>(first_line) + start + index * p.ld;
    }

    // The positions of the strip that count in one of its lines.
    DEVICE Span span(const MatVecParams& p, int line) const {
        const Span all = p.span(p.distribution.global(first_line + line));
        return {max(all.begin - start, 0), min(all.end - start, width)};
    }

    // Whether its block may end at once. The lines of a triangle grow or shrink in step, so one of
    // its outer lines is its longest. The first block stays, to wait for the launch before.
    DEVICE bool is_idle(const MatVecParams& p) const {
        return blockIdx.x > 0 && span(p, 0).is_empty() && span(p, lines - 1).is_empty();
    }

    // While the launch before still runs, has the L2 cache fetch a cache line for each thread.
    template <typename T>
    DEVICE void prefetch(const MatVecParams& p) const {
        constexpr int SIZE = CACHE_LINE / sizeof(T);
        const int across = ceil_div(width, SIZE);
        const int index = thread_id() / across, at = thread_id() % across * SIZE;
        if (blockIdx.x < p.wave && index < lines && span(p, index).contains(at)) {
            prefetch_line(line<T>(p, index) + at);
        }
    }

    // These two go straight to y if the tile's sums are whole.
    template <typename T>
    DEVICE void put_dot(const MatVecParams& p, int line, AccumulatorOf<T> sum) const {
        sum = conjugate_if(p.conjugates_dots, sum);
        if (p.dots == nullptr) return p.store<T>(first_line + line, sum);
        static_cast<AccumulatorOf<T>*>(p.dots)[int64_t{strip} * p.lines + first_line + line] = sum;
    }

    template <typename T>
    DEVICE void put_axpy(const MatVecParams& p, int position, AccumulatorOf<T> sum) const {
        sum = conjugate_if(p.conjugates_axpys, sum);
        if (p.axpys == nullptr) return p.store<T>(start + position, sum);
        static_cast<AccumulatorOf<T>*>(p.axpys)[int64_t{band} * p.length + start + position] = sum;
    }
};

#define COMPLEX_ENTRIES(function)                                          \
    TEMPLATE_ENTRY(function##_c32, MatVecParams, function, Complex<float>) \
    TEMPLATE_ENTRY(function##_c64, MatVecParams, function, Complex<double>)

// Entry points such as symv_once_c64, for the file's function<T>(p).
#define GEMV_ENTRIES(function) \
    REAL_ENTRIES(function, MatVecParams, function) COMPLEX_ENTRIES(function)
#define SYMV_ENTRIES(function)                                     \
    TEMPLATE_ENTRY(function##_f32, MatVecParams, function, float)  \
    TEMPLATE_ENTRY(function##_f64, MatVecParams, function, double) \
    COMPLEX_ENTRIES(function)
