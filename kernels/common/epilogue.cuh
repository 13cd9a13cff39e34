// The view of C, through which a finished sum becomes alpha * sum + beta * C.
#pragma once

#include "common/epilogue_op.cuh"
#include "common/matrix.cuh"

// Always row-major: the host turns a column-major product into its transpose.
struct Output : EpilogueOp<float> {
    float* data;
    int64_t ld;
    int rows, cols;

    DEVICE bool contains(int row, int col) const { return row < rows && col < cols; }

    // All that lies below and to the right of an element.
    DEVICE Output from(int row, int col) const {
        return {*this, data + row * ld + col, ld, rows - row, cols - col};
    }

    // Does nothing outside C. With beta = 0 it does not read C, which may hold NaN.
    DEVICE void store(int row, int col, float sum) const {
        !reads_c() ? write<false>(row, col, sum) : write<true>(row, col, sum);
    }

    // Stores a thread's sums at the top left, one float to an instruction.
    template <int ROW_GAP = QUAD, int COL_GAP = QUAD, int TM, int TN>
    DEVICE void store_floats(const float (&sums)[TM][TN]) const {
        !reads_c() ? write_patches<false, false, ROW_GAP, COL_GAP>(sums)
                   : write_patches<false, true, ROW_GAP, COL_GAP>(sums);
    }

    // Stores a thread's sums at the top left, as 4x4 patches that start ROW_GAP rows and COL_GAP
    // columns apart. Each row of a patch is one instruction where C allows. That is decided once
    // for all the patches: code that runs once a tile waits mostly for its own instructions.
    template <int ROW_GAP, int COL_GAP, int TM, int TN>
    DEVICE void store_patches(const float (&sums)[TM][TN]) const {
        constexpr int HEIGHT = (TM / QUAD - 1) * ROW_GAP + QUAD;
        constexpr int WIDTH = (TN / QUAD - 1) * COL_GAP + QUAD;
        if (quads_aligned(data, ld) && contains(HEIGHT - 1, WIDTH - 1)) {
            !reads_c() ? write_patches<true, false, ROW_GAP, COL_GAP>(sums)
                       : write_patches<true, true, ROW_GAP, COL_GAP>(sums);
        } else {
            store_floats<ROW_GAP, COL_GAP>(sums);
        }
    }

  private:
    template <bool READ>
    DEVICE void write(int row, int col, float sum) const {
        float* c = data + row * ld + col;
        if (contains(row, col)) *c = apply<READ>(sum, *c);
    }

    template <bool READ>
    DEVICE void write_quad(int row, int col, const float* sums) const {
        float4& c = *reinterpret_cast<float4*>(data + row * ld + col);
        const float4 old = READ ? c : float4{};
        c = {apply<READ>(sums[0], old.x), apply<READ>(sums[1], old.y), apply<READ>(sums[2], old.z),
             apply<READ>(sums[3], old.w)};
    }

    template <bool WHOLE, bool READ, int ROW_GAP, int COL_GAP, int TM, int TN>
    DEVICE void write_patches(const float (&sums)[TM][TN]) const {
#pragma unroll
        for (int i = 0; i < TM; ++i) {
#pragma unroll
            for (int j = 0; j < TN; j += WHOLE ? QUAD : 1) {
                const int row = i / QUAD * ROW_GAP + i % QUAD, col = j / QUAD * COL_GAP + j % QUAD;
                WHOLE ? write_quad<READ>(row, col, &sums[i][j]) : write<READ>(row, col, sums[i][j]);
            }
        }
    }
};
