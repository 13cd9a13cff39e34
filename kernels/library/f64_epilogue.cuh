// The epilogue on a warp's fragments of f64, straight from the registers.
#pragma once

#include "library/tile_params.cuh"

// `place` is where the first fragment belongs. A pair is one instruction where C allows, which is
// decided once for all of them.
template <int M, int N>
DEVICE void store_f64(const TileParams& p, const double (&acc)[M][N][4], Coord place, int layer) {
    const auto for_each_pair = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < 2 * M; ++i) {
#pragma unroll
            for (int j = 0; j < N; ++j) visit(i * 8, j * MMA_N, &acc[i / 2][j][i % 2 * 2]);
        }
    };
    const int top = place.row + lane_id() / 4, left = place.col + lane_id() % 4 * 2;
    double* c = p.layer<double>(layer) + top * p.ldc + left;
    const int rows = p.m - top, cols = p.n - left;
    const bool aligned = reinterpret_cast<uintptr_t>(c) % sizeof(double2) == 0 && p.ldc % 2 == 0;
    if (p.epilogue.only_scales && aligned && cols % 2 == 0) {
        const EpilogueOp<double> op = {p.epilogue.alpha[0], 0.0};
        for_each_pair([&](int row, int col, const double* pair) {
            if (row >= rows || col >= cols) return;
            *reinterpret_cast<double2*>(c + row * p.ldc + col) = {op.apply<false>(pair[0]),
                                                                  op.apply<false>(pair[1])};
        });
        return;
    }
    // A lane's columns take turns at the front of its registers, so this code is there once.
    constexpr int DOWN = 2 * M, ACROSS = 2 * N;
    double columns[ACROSS][DOWN];
    for_each_pair([&](int row, int col, const double* pair) {
        columns[col / 4][row / 8] = pair[0], columns[col / 4 + 1][row / 8] = pair[1];
    });
#pragma unroll 1
    for (int j = 0; j < ACROSS; ++j) {
        const int col = j / 2 * MMA_N + j % 2;
        if (col >= cols || rows <= 0) break;
        const int count = ceil_div(rows, 8);
        p.epilogue.apply<double>(columns[0], count, layer, {top, left + col}, /*apart=*/{8, 0});
#pragma unroll
        for (int i = 0; i < DOWN; ++i) {
            if (i < count) c[i * 8 * p.ldc + col] = columns[0][i];
        }
        rotate<ACROSS * DOWN, DOWN>(reinterpret_cast<double*>(columns));
    }
}
