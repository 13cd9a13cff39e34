// The view of C, through which a finished sum becomes alpha * sum + beta * C.
#pragma once

#include "common/matrix.cuh"

// Always row-major: the host turns a column-major product into its transpose.
struct Output {
    float* data;
    int64_t ld;
    int rows, cols;
    float alpha, beta;

    DEVICE bool contains(int row, int col) const { return row < rows && col < cols; }

    // Does nothing outside C. With beta = 0 it does not read C, which may hold NaN.
    DEVICE void store(int row, int col, float sum) const {
        if (!contains(row, col)) return;
        float& c = data[row * ld + col];
        c = beta == 0.0f ? alpha * sum : blend(sum, c);
    }

    // All that lies below and to the right of an element.
    DEVICE Output from(int row, int col) const {
        return {data + row * ld + col, ld, rows - row, cols - col, alpha, beta};
    }

    // Stores a thread's sums at the top left, as 4x4 patches that start ROW_GAP rows and COL_GAP
    // columns apart. Each row of a patch is one instruction where C allows. That is decided once
    // for all the patches: code that runs once a tile waits mostly for its own instructions.
    template <int ROW_GAP, int COL_GAP, int TM, int TN>
    DEVICE void store_patches(const float (&sums)[TM][TN]) const {
        const auto down = [](int i) { return i / QUAD * ROW_GAP + i % QUAD; };
        const auto right = [](int j) { return j / QUAD * COL_GAP + j % QUAD; };
        const auto for_each_quad = [&](auto write) {
#pragma unroll
            for (int i = 0; i < TM; ++i) {
#pragma unroll
                for (int j = 0; j < TN; j += QUAD) write(down(i), right(j), &sums[i][j]);
            }
        };

        if (!quads_aligned(data, ld) || !contains(down(TM - 1), right(TN - 1))) {
            for_each_quad([&](int row, int col, const float* s) {
                for (int i = 0; i < QUAD; ++i) store(row, col + i, s[i]);
            });
        } else if (beta == 0.0f) {
            for_each_quad([&](int row, int col, const float* s) {
                quad(row, col) = {alpha * s[0], alpha * s[1], alpha * s[2], alpha * s[3]};
            });
        } else {
            for_each_quad([&](int row, int col, const float* s) {
                const float4 old = quad(row, col);
                quad(row, col) = {blend(s[0], old.x), blend(s[1], old.y), blend(s[2], old.z),
                                  blend(s[3], old.w)};
            });
        }
    }

  private:
    DEVICE float blend(float sum, float old) const { return fmaf(alpha, sum, beta * old); }

    DEVICE float4& quad(int row, int col) const {
        return *reinterpret_cast<float4*>(data + row * ld + col);
    }
};
