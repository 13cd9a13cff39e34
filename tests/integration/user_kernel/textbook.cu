// A kernel as a textbook has it: raw pointers, whole tiles, one layout and no padding. Each warp
// passes its row of A through shared memory.

#include "common/launch.cuh"

#define TN 32

struct Shared {
    float a[4][TN], b[TN][TN];
};

template <Order A, Order B>
DEVICE void sgemm(Matrix<A> a, Matrix<B> b, Output c) {
    Shared& shared = shared_memory<Shared>();
    const int n = c.cols, k = a.cols, warp = threadIdx.x / TN, lane = threadIdx.x % TN;
    const int row = blockIdx.x / (n / TN) * 4 + warp, col = blockIdx.x % (n / TN) * TN + lane;
    float sum = 0.0f;
    for (int k0 = 0; k0 < k; k0 += TN) {
        for (int i = warp; i < TN; i += 4) shared.b[i][lane] = __ldg(&b.data[(k0 + i) * n + col]);
        __syncthreads();
        shared.a[warp][lane] = a.data[row * k + k0 + lane];
        __syncwarp();
        for (int i = 0; i < TN; ++i) sum += shared.a[warp][i] * shared.b[i][lane];
        __syncthreads();
    }
    c.store(row, col, sum);
}

SGEMM_RUNG(textbook, 4, TN, TN, 4 * TN, sizeof(Shared), 1)
ONLY_MULTIPLES_OF(4, TN, TN)
ONLY_LAYOUTS(NN)
ONLY_DENSE()
