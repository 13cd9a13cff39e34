// The view of C for a product of T. C holds T or f32, and takes a warp's fragments at a time.
#pragma once

#include "common/matrix.cuh"
#include "common/tensor.cuh"

// Always row-major: the host turns a column-major product into its transpose.
template <typename T>
struct HalfOutput {
    void* data;
    int64_t ld;
    int rows, cols;
    float alpha, beta;
    bool is_f32;

    // Stores alpha * sums + beta * C for a warp's row of fragments, which starts at `corner`.
    template <int N>
    DEVICE void store(Fragment (&sums)[N], Coord corner) const {
        scale(sums, corner);
        is_f32 ? put(sums, mine<float>(corner)) : put(sums, mine<T>(corner));
    }

    // Turns the sums into alpha * sums + beta * C. With beta = 0 it does not read C.
    template <int N>
    DEVICE void scale(Fragment (&sums)[N], Coord corner) const {
        if (beta != 0.0f) {
            is_f32 ? add(sums, mine<float>(corner)) : add(sums, mine<T>(corner));
        } else if (alpha != 1.0f) {
            for_each_pair(sums, [&](int, int, float& x, float& y) { x *= alpha, y *= alpha; });
        }
    }

  private:
    // C from a lane's first element on.
    template <typename Element>
    struct Part {
        Element* data;
        int64_t ld;
        int rows, cols;

        DEVICE bool contains(int row, int col) const { return row < rows && col < cols; }
        DEVICE Element* address(int row, int col) const { return data + row * ld + col; }
    };

    template <typename Element>
    DEVICE Part<Element> mine(Coord corner) const {
        const int row = corner.row + lane_id() / 4, col = corner.col + lane_id() % 4 * 2;
        return {static_cast<Element*>(data) + row * ld + col, ld, rows - row, cols - col};
    }

    // Calls visit(row, col, first, second) on each of a lane's pairs of neighbouring sums.
    template <int N, typename Visit>
    static DEVICE void for_each_pair(Fragment (&sums)[N], Visit visit) {
#pragma unroll
        for (int block = 0; block < 2; ++block) {
#pragma unroll
            for (int j = 0; j < N; ++j) {
                float* pair = &sums[j][block * 2];
                visit(block * MMA_M / 2, j * MMA_N, pair[0], pair[1]);
            }
        }
    }

    template <int N, typename Element>
    DEVICE void add(Fragment (&sums)[N], Part<Element> c) const {
        for_each_pair(sums, [&](int row, int col, float& x, float& y) {
            x = fmaf(alpha, x, c.contains(row, col) ? beta * to_float(*c.address(row, col)) : 0.0f);
            y = fmaf(alpha, y,
                     c.contains(row, col + 1) ? beta * to_float(*c.address(row, col + 1)) : 0.0f);
        });
    }

    // A pair is one instruction where C allows, which is decided once for all of them.
    template <int N, typename Element>
    static DEVICE void put(Fragment (&sums)[N], Part<Element> c) {
        const auto address = reinterpret_cast<uintptr_t>(c.data);
        const bool aligned = address % (2 * sizeof(Element)) == 0 && c.ld % 2 == 0;
        if (aligned && c.contains(MMA_M / 2, (N - 1) * MMA_N + 1)) {
            for_each_pair(
                sums, [&](int row, int col, float x, float y) { set(c.address(row, col), x, y); });
        } else {
            for_each_pair(sums, [&](int row, int col, float x, float y) {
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
