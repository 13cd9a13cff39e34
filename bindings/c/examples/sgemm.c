// Multiplies two 16384 x 16384 matrices 25 times, and checks 50 elements of the result on the CPU.
//
//     cargo build --release -p gemm-ladder-c
//     nvcc bindings/c/examples/sgemm.c -Ibindings/c/include -Ltarget/release -lgemm_ladder -o sgemm
//     LD_LIBRARY_PATH=target/release ./sgemm [SIDE [ieee|split]]

#define _POSIX_C_SOURCE 199309L

#include <cuda_runtime.h>
#include <gemm_ladder.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RUNS = 25, SPOTS = 50, LONGEST_SIDE = 1 << 20 };

// Of the sum of an element's terms' magnitudes. TF32 would be several times further off.
static const double TOLERANCE = 1e-6;

static void fail(const char* what) {
    fprintf(stderr, "error: %s\n", what);
    exit(1);
}

static void cuda(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

static void ladder(ladderStatus_t status) {
    if (status != LADDER_STATUS_SUCCESS) fail(ladderGetLastError());
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

static uint32_t draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 32;
}

static int by_size(const void* x, const void* y) {
    return (*(const double*)x > *(const double*)y) - (*(const double*)x < *(const double*)y);
}

// Uniform in [-1, 1), on the host and on the GPU.
static float* random_matrix(int64_t n, float** on_gpu) {
    cuda(cudaMalloc((void**)on_gpu, n * n * sizeof(float)));
    float* matrix = malloc(n * n * sizeof(float));
    if (!matrix) fail("the host is out of memory");
    for (int64_t i = 0; i < n * n; ++i) matrix[i] = (draw() >> 8) * 0x1p-23f - 1;
    cuda(cudaMemcpy(*on_gpu, matrix, n * n * sizeof(float), cudaMemcpyHostToDevice));
    return matrix;
}

// How many of some elements of C are wrong. Element (i, j) is at i + j * n.
static int spot_check(int64_t n, const float* a, const float* b, const float* c_on_gpu) {
    int wrong = 0;
    for (int spot = 0; spot < SPOTS; ++spot) {
        const int64_t i = draw() % n, j = draw() % n;
        double sum = 0, magnitude = 0;
        for (int64_t p = 0; p < n; ++p) {
            const double term = (double)a[i + p * n] * b[p + j * n];
            sum += term, magnitude += fabs(term);
        }
        float got;
        cuda(cudaMemcpy(&got, c_on_gpu + i + j * n, sizeof(got), cudaMemcpyDeviceToHost));
        wrong += !(fabs(got - sum) <= TOLERANCE * magnitude);
    }
    return wrong;
}

int main(int argc, char** argv) {
    char* rest = "";
    const int64_t n = argc > 1 ? strtoll(argv[1], &rest, 10) : 16384;
    const char* precision = argc > 2 ? argv[2] : "ieee";
    const int is_split = strcmp(precision, "split") == 0;
    if (argc > 3 || *rest || n < 1 || n > LONGEST_SIDE ||
        !(is_split || !strcmp(precision, "ieee"))) {
        fprintf(stderr, "usage: sgemm [SIDE [ieee|split]], with a side of 1 to %d\n", LONGEST_SIDE);
        return 2;
    }
    float *a, *b, *c;
    float *a_on_host = random_matrix(n, &a), *b_on_host = random_matrix(n, &b);
    cuda(cudaMalloc((void**)&c, n * n * sizeof(float)));
    cuda(cudaDeviceSynchronize());

    // The first run also makes the handle, loads the kernels and fills the pool of workspaces.
    double times[RUNS], start = milliseconds();
    ladderHandle_t handle;
    ladder(ladderCreate(&handle));
    ladder(ladderSetPrecision(handle, is_split ? LADDER_PRECISION_SPLIT : LADDER_PRECISION_IEEE));
    const float alpha = 1, beta = 0;
    for (int run = 0; run < RUNS; ++run, start = milliseconds()) {
        ladder(ladderSgemm(handle, LADDER_OP_N, LADDER_OP_N, n, n, n, &alpha, a, n, b, n, &beta, c,
                           n));
        cuda(cudaDeviceSynchronize());
        times[run] = milliseconds() - start;
    }
    ladder(ladderDestroy(handle));

    qsort(times + 1, RUNS - 1, sizeof(double), by_size);
    const double median = times[1 + (RUNS - 1) / 2];
    printf("%lld x %lld, precision %s\n", (long long)n, (long long)n, precision);
    printf("first run: %.3f ms\n", times[0]);
    printf("steady: %.3f ms, %.1f TFLOP/s (the median of %d runs, from %.3f to %.3f ms)\n", median,
           2e-9 * n * n * n / median, RUNS - 1, times[1], times[RUNS - 1]);
    const int wrong = spot_check(n, a_on_host, b_on_host, c);
    printf("spot check: %d of %d elements are right\n", SPOTS - wrong, SPOTS);

    cuda(cudaFree(a)), cuda(cudaFree(b)), cuda(cudaFree(c));
    free(a_on_host), free(b_on_host);
    return wrong > 0;
}
