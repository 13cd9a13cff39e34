// What one call costs the host under ladder-run, beside the same call of cuBLAS itself.
//
//     nvcc -O2 host_cost.c -lcublas -lcublasLt -o host_cost
//     ./host_cost                 lists the cases
//     ladder-run ./host_cost CASE prints the median seconds of both, as JSON
//
// The two take turns in bursts that fit the stream's queue, so the host never waits for the card.

#define _GNU_SOURCE
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 201, BURST = 16, WORKSPACE = 32 << 20, STEP = 256 };

// Each is a linear layer's product: the weight is transposed, and cuBLASLt also adds a bias.
static const struct Case {
    const char* name;
    int is_lt;
    cudaDataType type;
    int side;
    // Whether no two calls have the same addresses. Otherwise every other one has.
    int moves;
} cases[] = {
    {"cublasGemmEx, f32, 128³", 0, CUDA_R_32F, 128, 0},
    {"cublasLtMatmul, f32, 128³", 1, CUDA_R_32F, 128, 0},
    {"cublasGemmEx, bf16, 2048³", 0, CUDA_R_16BF, 2048, 0},
    {"cublasLtMatmul, bf16, 2048³", 1, CUDA_R_16BF, 2048, 0},
    {"cublasGemmEx, f32, 1024³", 0, CUDA_R_32F, 1024, 0},
    {"cublasLtMatmul, f32, 1024³", 1, CUDA_R_32F, 1024, 0},
    {"cublasGemmEx, f32, 2048³", 0, CUDA_R_32F, 2048, 0},
    {"cublasLtMatmul, f32, 2048³", 1, CUDA_R_32F, 2048, 0},
    {"cublasLtMatmul, f32, 2048³, at new addresses", 1, CUDA_R_32F, 2048, 1},
};

static void require(int status, const char* what) {
    if (status == 0) return;
    fprintf(stderr, "error: %s gives %d\n", what, status);
    exit(1);
}
#define REQUIRE(call) require(call, #call)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int is_less(const void* x, const void* y) {
    return (*(const double*)x > *(const double*)y) - (*(const double*)x < *(const double*)y);
}

// ladder-run leaves a lookup with a version alone.
static void* original(const char* name, const char* library) {
    char version[32];
    snprintf(version, sizeof(version), "%s.so.%d", library, CUBLAS_VER_MAJOR);
    void* function = dlvsym(dlopen(version, RTLD_LAZY), name, version);
    REQUIRE(function == NULL);
    return function;
}

static void measure(struct Case of) {
    const int n = of.side;
    const float one = 1, zero = 0;
    void *a, *b, *c, *workspace;
    void** matrices[] = {&a, &b, &c};
    for (int i = 0; i < 3; ++i) {
        REQUIRE(cudaMalloc(matrices[i], sizeof(float) * n * n + 2 * ROUNDS * BURST * STEP));
        REQUIRE(cudaMemset(*matrices[i], 0x3c, sizeof(float) * n * n));
    }
    REQUIRE(cudaMalloc(&workspace, WORKSPACE));
    cudaStream_t stream;
    cublasHandle_t handle;
    REQUIRE(cudaStreamCreate(&stream));
    REQUIRE(cublasCreate(&handle));
    REQUIRE(cublasSetStream(handle, stream));
    REQUIRE(cublasSetWorkspace(handle, workspace, WORKSPACE));

    cublasLtHandle_t lt = (cublasLtHandle_t)handle;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t best;
    const int transposed = CUBLAS_OP_T, epilogue = CUBLASLT_EPILOGUE_BIAS;
    int found;
    REQUIRE(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    REQUIRE(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, 4));
    REQUIRE(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4));
    REQUIRE(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &a, 8));
    for (int i = 0; i < 3; ++i) REQUIRE(cublasLtMatrixLayoutCreate(&layouts[i], of.type, n, n, n));
    REQUIRE(cublasLtMatmulPreferenceCreate(&preference));
    REQUIRE(cublasLtMatmulAlgoGetHeuristic(lt, product, layouts[0], layouts[1], layouts[2],
                                           layouts[2], preference, 1, &best, &found));

    __typeof__(cublasGemmEx)* gemms[] = {cublasGemmEx, original("cublasGemmEx", "libcublas")};
    __typeof__(cublasLtMatmul)* matmuls[] = {cublasLtMatmul,
                                             original("cublasLtMatmul", "libcublasLt")};
    static double seconds[2][ROUNDS];
    for (int turn = 0; turn < 2 * ROUNDS; ++turn) {
        const int which = turn % 2;
        const double start = now();
        for (int i = 0; i < BURST; ++i) {
            void* const first = a;
            a = b, b = first;
            c = (char*)c + of.moves * STEP;
            if (of.is_lt) {
                REQUIRE(matmuls[which](lt, product, &one, a, layouts[0], b, layouts[1], &zero, c,
                                       layouts[2], c, layouts[2], &best.algo, workspace, WORKSPACE,
                                       stream));
            } else {
                REQUIRE(gemms[which](handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, of.type, n,
                                     b, of.type, n, &zero, c, of.type, n, CUBLAS_COMPUTE_32F,
                                     CUBLAS_GEMM_DEFAULT));
            }
        }
        seconds[which][turn / 2] = (now() - start) / BURST;
        REQUIRE(cudaStreamSynchronize(stream));
    }
    for (int which = 0; which < 2; ++which) qsort(seconds[which], ROUNDS, sizeof(double), is_less);
    printf("{\"seconds\": %.4g, \"baseline_seconds\": %.4g}\n", seconds[0][ROUNDS / 2],
           seconds[1][ROUNDS / 2]);
}

int main(int count, char** arguments) {
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); ++i) {
        if (count == 1) {
            puts(cases[i].name);
        } else if (strcmp(arguments[1], cases[i].name) == 0) {
            measure(cases[i]);
            return 0;
        }
    }
    if (count > 1)
        fprintf(stderr, "error: there is no such case. With no argument this lists them\n");
    return count > 1 ? 2 : 0;
}
