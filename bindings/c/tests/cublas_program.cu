// A program for cuBLAS that makes every call that the library shares with it. The test builds it as
// it is, and again with `ladder` for `cublas`. Its data are small integers, so both must print the
// same.

#include <cuComplex.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int M = 37, N = 29, K = 24, LD = 40, STRIDE = LD * LD, COUNT = 3;
constexpr int REALS = 2 * COUNT * STRIDE;

// Operands of T, each made of one or two of Real.
template <typename T, typename Real = T>
struct Operands {
    T *a = filled(), *b = filled(), *c = filled();

    static T* filled() {
        std::vector<Real> values(REALS);
        for (Real& value : values) value = float(rand() % 3 - 1);
        T* on_gpu;
        cudaMalloc(&on_gpu, REALS * sizeof(Real));
        cudaMemcpy(on_gpu, values.data(), REALS * sizeof(Real), cudaMemcpyHostToDevice);
        return on_gpu;
    }

    // A batch's pointers on the GPU, last matrix first.
    static T** listed(T* first) {
        T *pointers[COUNT], **on_gpu;
        for (int i = 0; i < COUNT; ++i) pointers[i] = first + (COUNT - 1 - i) * STRIDE;
        cudaMalloc(&on_gpu, sizeof pointers);
        cudaMemcpy(on_gpu, pointers, sizeof pointers, cudaMemcpyHostToDevice);
        return on_gpu;
    }

    void print(int line, cublasStatus_t status) const {
        std::vector<Real> values(REALS);
        cudaMemcpy(values.data(), c, REALS * sizeof(Real), cudaMemcpyDeviceToHost);
        double sum = 0;
        for (int i = 0; i < REALS; ++i) sum += (i + 1.0) * float(values[i]);
        printf("line %d: %s, %.0f\n", line, status == CUBLAS_STATUS_SUCCESS ? "done" : "refused",
               sum);
    }
};

// Two scalars, or a copy of them on the GPU if the handle takes them from there.
template <typename Scalar>
const Scalar* placed(cublasHandle_t handle, const Scalar (&values)[2]) {
    cublasPointerMode_t mode;
    cublasGetPointerMode(handle, &mode);
    if (mode == CUBLAS_POINTER_MODE_HOST) return values;
    Scalar* on_gpu;
    cudaMalloc(&on_gpu, sizeof values);
    cudaMemcpy(on_gpu, values, sizeof values, cudaMemcpyHostToDevice);
    return on_gpu;
}

// Makes a call on fresh operands x, with alpha = 2 and beta = -1 as Scalar.
#define TRY(T, Real, Scalar, call)                                       \
    {                                                                    \
        srand(__LINE__);                                                 \
        const Operands<T, Real> x;                                       \
        const Scalar values[2] = {Scalar{2.0f}, Scalar{-1.0f}};          \
        const Scalar *alpha = placed(handle, values), *beta = alpha + 1; \
        x.print(__LINE__, call);                                         \
    }

#define SHAPE handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, alpha
#define GEMM SHAPE, x.a, LD, x.b, LD, beta, x.c, LD
#define BATCH SHAPE, x.a, LD, STRIDE, x.b, LD, 0, beta, x.c, LD, STRIDE, COUNT
#define LISTED SHAPE, x.listed(x.a), LD, x.listed(x.b), LD, beta, x.listed(x.c), LD, COUNT
#define RANK_K(triangle, op) handle, triangle, op, M, K, alpha, x.a, LD, beta, x.c, LD
#define VECTORS alpha, x.a, LD, x.b, -2, beta, x.c, 3
#define GEMV handle, CUBLAS_OP_C, M, N, VECTORS
#define SYMV(triangle) handle, triangle, M, VECTORS

void try_all(cublasHandle_t handle) {
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER, upper = CUBLAS_FILL_MODE_UPPER;
    using Z = cuDoubleComplex;

    TRY(float, float, float, cublasSgemm(GEMM))
    TRY(double, double, double, cublasDgemm(GEMM))
    TRY(__half, __half, __half, cublasHgemm(GEMM))
    TRY(float, float, float, cublasSgemmStridedBatched(BATCH))
    TRY(double, double, double, cublasDgemmStridedBatched(BATCH))
    TRY(__half, __half, __half, cublasHgemmStridedBatched(BATCH))
    TRY(__nv_bfloat16, __nv_bfloat16, float,
        cublasGemmEx(SHAPE, x.a, CUDA_R_16BF, LD, x.b, CUDA_R_16BF, LD, beta, x.c, CUDA_R_16BF, LD,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT))
    TRY(__half, __half, float,
        cublasGemmStridedBatchedEx(SHAPE, x.a, CUDA_R_16F, LD, STRIDE, x.b, CUDA_R_16F, LD, 0, beta,
                                   x.c, CUDA_R_16F, LD, STRIDE, COUNT, CUBLAS_COMPUTE_32F,
                                   CUBLAS_GEMM_DEFAULT_TENSOR_OP))
    TRY(float, float, float, cublasSgemmBatched(LISTED))
    TRY(double, double, double, cublasDgemmBatched(LISTED))
    TRY(__half, __half, __half, cublasHgemmBatched(LISTED))
    TRY(__half, __half, float,
        cublasGemmBatchedEx(SHAPE, (void**)x.listed(x.a), CUDA_R_16F, LD, (void**)x.listed(x.b),
                            CUDA_R_16F, LD, beta, (void**)x.listed(x.c), CUDA_R_16F, LD, COUNT,
                            CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT))
    TRY(cuComplex, float, cuComplex, cublasCgemm(GEMM))
    TRY(Z, double, Z, cublasZgemm(GEMM))
    TRY(cuComplex, float, cuComplex, cublasCgemmStridedBatched(BATCH))
    TRY(Z, double, Z, cublasZgemmStridedBatched(BATCH))
    TRY(cuComplex, float, cuComplex, cublasCgemmBatched(LISTED))
    TRY(Z, double, Z, cublasZgemmBatched(LISTED))
    TRY(Z, double, Z,
        cublasGemmEx(handle, CUBLAS_OP_C, CUBLAS_OP_C, M, N, K, alpha, x.a, CUDA_C_64F, LD, x.b,
                     CUDA_C_64F, LD, beta, x.c, CUDA_C_64F, LD, CUBLAS_COMPUTE_64F,
                     CUBLAS_GEMM_DEFAULT))
    TRY(float, float, float, cublasSsyrk(RANK_K(lower, CUBLAS_OP_N)))
    TRY(double, double, double, cublasDsyrk(RANK_K(upper, CUBLAS_OP_T)))
    TRY(cuComplex, float, cuComplex, cublasCsyrk(RANK_K(lower, CUBLAS_OP_T)))
    TRY(Z, double, Z, cublasZsyrk(RANK_K(upper, CUBLAS_OP_N)))
    TRY(cuComplex, float, float, cublasCherk(RANK_K(upper, CUBLAS_OP_C)))
    TRY(Z, double, double, cublasZherk(RANK_K(lower, CUBLAS_OP_N)))
    TRY(float, float, float, cublasSgemv(GEMV))
    TRY(double, double, double, cublasDgemv(GEMV))
    TRY(cuComplex, float, cuComplex, cublasCgemv(GEMV))
    TRY(Z, double, Z, cublasZgemv(GEMV))
    TRY(float, float, float, cublasSsymv(SYMV(lower)))
    TRY(double, double, double, cublasDsymv(SYMV(upper)))
    TRY(cuComplex, float, cuComplex, cublasCsymv(SYMV(lower)))
    TRY(Z, double, Z, cublasZsymv(SYMV(upper)))
    TRY(cuComplex, float, cuComplex, cublasChemv(SYMV(upper)))
    TRY(Z, double, Z, cublasZhemv(SYMV(lower)))
}

int main() {
    cublasHandle_t handle;
    cudaStream_t stream, same;
    void* workspace;
    cudaStreamCreate(&stream);
    cudaMalloc(&workspace, 32 << 20);
    if (cublasCreate(&handle) || cublasSetStream(handle, stream) ||
        cublasGetStream(handle, &same) || cublasSetWorkspace(handle, workspace, 32 << 20) ||
        same != stream) {
        return 1;
    }
    try_all(handle);
    if (cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE)) return 1;
    try_all(handle);

    cudaStreamDestroy(stream);
    return cublasDestroy(handle);
}
