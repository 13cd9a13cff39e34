// The view of C for a product of T. C holds T or f32, and takes a warp's fragments at a time.
#pragma once

#include "common/epilogue_op.cuh"
#include "common/matrix.cuh"
#include "common/tensor.cuh"

// Always row-major: the host turns a column-major product into its transpose.
template <typename T>
struct HalfOutput : EpilogueOp<float> {
    void* data;
    int64_t ld;
    int rows, cols;
    bool is_f32;

    // Stores alpha * acc + beta * C for a warp's row of fragments, which starts at `corner`.
    template <int N>
    DEVICE void store(Fragment (&acc)[N], Coord corner) const {
        scale(acc, corner);
        is_f32 ? put(acc, lane_view<float>(corner)) : put(acc, lane_view<T>(corner));
    }

    // Turns the accumulators into alpha * acc + beta * C. With beta = 0 it does not read C.
    template <int N>
    DEVICE void scale(Fragment (&acc)[N], Coord corner) const {
        // First, so that the usual case takes one jump: each misses the instruction cache.
        if (is_identity()) return;
        if (reads_c()) {
            is_f32 ? add(acc, lane_view<float>(corner)) : add(acc, lane_view<T>(corner));
        } else {
            for_each_pair(acc, [&](int, int, float& x, float& y) {
                x = apply<false>(x), y = apply<false>(y);
            });
        }
    }

  private:
    // C from a lane's first element on.
    template <typename Element>
    struct LaneView {
        Element* data;
        int64_t ld;
        int rows, cols;

        DEVICE bool contains(int row, int col) const { return row < rows && col < cols; }
        DEVICE Element* address(int row, int col) const { return data + row * ld + col; }
    };

    template <typename Element>
    DEVICE LaneView<Element> lane_view(Coord corner) const {
        const int row = corner.row + lane_id() / 4, col = corner.col + lane_id() % 4 * 2;
        return {static_cast<Element*>(data) + row * ld + col, ld, rows - row, cols - col};
    }

    // Calls visit(row, col, first, second) on each of a lane's pairs of neighbouring accumulators.
    template <int N, typename Visit>
    static DEVICE void for_each_pair(Fragment (&acc)[N], Visit visit) {
#pragma unroll
        for (int block = 0; block < 2; ++block) {
#pragma unroll
            for (int j = 0; j < N; ++j) {
                float* pair = &acc[j][block * 2];
                visit(block * MMA_M / 2, j * MMA_N, pair[0], pair[1]);
            }
        }
    }

    template <int N, typename Element>
    DEVICE void add(Fragment (&acc)[N], LaneView<Element> c) const {
        for_each_pair(acc, [&](int row, int col, float& x, float& y) {
            x = apply<true>(x, c.contains(row, col) ? to_float(*c.address(row, col)) : 0.0f);
            y = apply<true>(y,
                            c.contains(row, col + 1) ? to_float(*c.address(row, col + 1)) : 0.0f);
        });
    }

    // A pair is one instruction where C allows, which is decided once for all of them.
    template <int N, typename Element>
    static DEVICE void put(Fragment (&acc)[N], LaneView<Element> c) {
        const auto address = reinterpret_cast<uintptr_t>(c.data);
        const bool aligned = address % (2 * sizeof(Element)) == 0 && c.ld % 2 == 0;
        if (aligned && c.contains(MMA_M / 2, (N - 1) * MMA_N + 1)) {
            for_each_pair(
                acc, [&](int row, int col, float x, float y) { set(c.address(row, col), x, y); });
        } else {
            for_each_pair(acc, [&](int row, int col, float x, float y) {
                if (c.contains(row, col)) *c.address(row, col) = from_float<Element>(x);
                if (c.contains(row, col + 1)) *c.address(row, col + 1) = from_float<Element>(y);
            });
        }
    }

    static DEVICE void set(float* at, float x, float y) { *reinterpret_cast<float2*>(at) = {x, y}; }

    template <typename Narrow>
    static DEVICE void set(Narrow* at, float x, float y) {
        *reinterpret_cast<Pair*>(at) = to_pair<Narrow>(x, y);
    }
};
