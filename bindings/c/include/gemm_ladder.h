// gemm-ladder for C and C++: the matrix products of cuBLAS, with `ladder` for `cublas` and `LADDER_`
// for `CUBLAS_`. docs/c.md is the manual. Link with -lgemm_ladder.
//
// - Matrices are column-major. Pointers are to GPU memory, but by default for `alpha` and `beta`.
// - A product returns once its work is on the handle's stream, and can be captured in a CUDA graph.
// - A call that is refused leaves its output untouched, and ladderGetLastError() says why.

#ifndef GEMM_LADDER_H
#define GEMM_LADDER_H

// Generated from bindings/c/src: UPDATE_DOCS=1 cargo test -p gemm-ladder-c writes it again.

#include <stddef.h>
#include <stdint.h>

// What a cudaStream_t, or a CUstream, points to.
typedef struct CUstream_st CUstream_st;

typedef struct ladderContext ladderContext;

// What every call returns: one of LADDER_STATUS_*.
typedef int ladderStatus_t;

// Several threads may multiply with one at once, as long as none changes its settings and it has
// no workspace of the caller's.
typedef struct ladderContext *ladderHandle_t;

// The arithmetic of products of f32, f64 and the complex types: one of LADDER_PRECISION_*.
typedef int ladderPrecision_t;

// Where alpha and beta lie: one of LADDER_POINTER_MODE_*.
typedef int ladderPointerMode_t;

// What a product makes of a matrix: one of LADDER_OP_*.
typedef int ladderOperation_t;

// One of LADDER_R_* and LADDER_C_*, or the CUDA_R_* or CUDA_C_* of the same name.
typedef int ladderDataType_t;

// The type of the sums, of alpha and of beta, or of their parts: one of LADDER_COMPUTE_*.
typedef int ladderComputeType_t;

// One of LADDER_GEMM_*, which mean the same: the library chooses the kernel.
typedef int ladderGemmAlgo_t;

// Which way a bias runs: one of LADDER_BIAS_*.
typedef int ladderBiasMode_t;

// What is applied to each element last: one of LADDER_ACTIVATION_*. NaN stays NaN.
typedef int ladderActivation_t;

// The triangle that is stored, with the diagonal: one of LADDER_FILL_MODE_*.
typedef int ladderFillMode_t;

#define LADDER_OP_N 0

// The transpose.
#define LADDER_OP_T 1

// The conjugate transpose, which for a real type is the transpose.
#define LADDER_OP_C 2

#define LADDER_FILL_MODE_LOWER 0

#define LADDER_FILL_MODE_UPPER 1

#define LADDER_R_32F 0

#define LADDER_R_64F 1

#define LADDER_R_16F 2

#define LADDER_R_16BF 14

#define LADDER_C_32F 4

#define LADDER_C_64F 5

#define LADDER_COMPUTE_32F 68

#define LADDER_COMPUTE_64F 70

#define LADDER_GEMM_DEFAULT -1

#define LADDER_GEMM_DEFAULT_TENSOR_OP 99

// Fused multiply-adds, never TF32. The default.
#define LADDER_PRECISION_IEEE 0

// As accurate, on tensor cores.
#define LADDER_PRECISION_SPLIT 1

// Each f32 is rounded to 11 bits. Products of f64 stay at LADDER_PRECISION_IEEE.
#define LADDER_PRECISION_TF32 2

// They are read before the call returns. The default.
#define LADDER_POINTER_MODE_HOST 0

// They are in GPU memory, and are read when the product runs.
#define LADDER_POINTER_MODE_DEVICE 1

#define LADDER_STATUS_SUCCESS 0

// There is no driver or no GPU, or the handle is NULL.
#define LADDER_STATUS_NOT_INITIALIZED 1

// The GPU has no memory left for a handle or a kernel.
#define LADDER_STATUS_ALLOC_FAILED 3

#define LADDER_STATUS_INVALID_VALUE 7

// The card or its driver is too old.
#define LADDER_STATUS_ARCH_MISMATCH 8

// The driver reports a failure.
#define LADDER_STATUS_EXECUTION_FAILED 13

// A fault in the library.
#define LADDER_STATUS_INTERNAL_ERROR 14

// There is no kernel for these types.
#define LADDER_STATUS_NOT_SUPPORTED 15

// There is none, and its pointer is ignored.
#define LADDER_BIAS_NONE 0

// It has m elements, and the i-th is added to all of row i, as in cuBLASLt.
#define LADDER_BIAS_PER_ROW 1

// It has n elements, and the j-th is added to all of column j.
#define LADDER_BIAS_PER_COLUMN 2

#define LADDER_ACTIVATION_NONE 0

#define LADDER_ACTIVATION_RELU 1

// With erf, which is PyTorch's default.
#define LADDER_ACTIVATION_GELU 2

// With tanh, which is cuBLASLt's.
#define LADDER_ACTIVATION_GELU_TANH 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a handle for the thread's current GPU, with the default stream and LADDER_PRECISION_IEEE.
// If that fails, `*handle` is NULL.
ladderStatus_t ladderCreate(ladderHandle_t *handle);

// Waits for the work in the handle's context, as cublasDestroy does, and frees the handle and its
// pool. Its stream may be gone already.
ladderStatus_t ladderDestroy(ladderHandle_t handle);

// Later products run on this stream of the handle's GPU. As in cuBLAS, this also goes back from a
// workspace of the caller's to the pool, since the last stream may still be using it.
ladderStatus_t ladderSetStream(ladderHandle_t handle, struct CUstream_st *stream);

ladderStatus_t ladderGetStream(ladderHandle_t handle, struct CUstream_st **stream);

// Later GEMMs, SYRKs and HERKs may use this precision. On a card or a size where it does not pay,
// they compute at LADDER_PRECISION_IEEE.
ladderStatus_t ladderSetPrecision(ladderHandle_t handle, ladderPrecision_t precision);

ladderStatus_t ladderGetPrecision(ladderHandle_t handle, ladderPrecision_t *precision);

// Later products take alpha and beta from there. On the device each must be aligned to its size, and
// may not lie in the output. A zero still keeps NaN in A, B or C from the result, but none of those
// may be NULL.
ladderStatus_t ladderSetPointerMode(ladderHandle_t handle, ladderPointerMode_t mode);

ladderStatus_t ladderGetPointerMode(ladderHandle_t handle, ladderPointerMode_t *mode);

// Later products use this GPU memory, of any alignment, and allocate nothing. One that wants more
// takes the fastest plan that fits. NULL goes back to the handle's stream-ordered pool, which keeps
// its memory until the handle is destroyed.
ladderStatus_t ladderSetWorkspace(ladderHandle_t handle, void *workspace, size_t bytes);

// The most workspace that a product on this handle has wanted so far, within the budget, also if it
// had to do with less.
ladderStatus_t ladderGetWorkspaceSize(ladderHandle_t handle, size_t *bytes);

// Later products take at most this many bytes of workspace, from the pool or of the caller's. The
// default is a sixteenth of the card's memory. The same budget gives the same bits.
ladderStatus_t ladderSetWorkspaceBudget(ladderHandle_t handle, size_t bytes);

ladderStatus_t ladderGetWorkspaceBudget(ladderHandle_t handle, size_t *bytes);

// Why the last call that failed on this thread did, such as "invalid argument `lda`: it is 3, but
// must be at least 4". It is empty if none has, and stays valid until the next one does.
const char *ladderGetLastError(void);

// A few words for a status, which stay valid.
const char *ladderGetStatusString(ladderStatus_t status);

// C = alpha * op(A) * op(B) + beta * C, where op(A) is m x k and op(B) is k x n. As in BLAS, beta = 0
// never reads C, and alpha = 0 never reads A or B. C may not overlap them.
ladderStatus_t ladderSgemm(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const float *alpha, const float *a, int64_t lda, const float *b, int64_t ldb, const float *beta, float *c, int64_t ldc);

ladderStatus_t ladderDgemm(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const double *alpha, const double *a, int64_t lda, const double *b, int64_t ldb, const double *beta, double *c, int64_t ldc);

// Of __half, as are alpha and beta. The sums are f32.
ladderStatus_t ladderHgemm(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);

// Of cuComplex, or any other pair of floats, as are alpha and beta. On the GPU it must be aligned to
// 8 bytes.
ladderStatus_t ladderCgemm(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);

// Of cuDoubleComplex, or any other pair of doubles. On the GPU it must be aligned to 16 bytes.
ladderStatus_t ladderZgemm(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc);

// A and B have one type. C has the same, or is f32 if they have 16 bits. alpha and beta are floats,
// or with LADDER_COMPUTE_64F doubles, and complex if the matrices are.
ladderStatus_t ladderGemmEx(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, ladderDataType_t type_a, int64_t lda, const void *b, ladderDataType_t type_b, int64_t ldb, const void *beta, void *c, ladderDataType_t type_c, int64_t ldc, ladderComputeType_t compute_type, ladderGemmAlgo_t algo);

// `count` GEMMs, whose matrices lie a stride of elements apart. A stride of 0 repeats an input.
// The matrices of C may interleave, but not overlap.
ladderStatus_t ladderSgemmStridedBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const float *alpha, const float *a, int64_t lda, int64_t stride_a, const float *b, int64_t ldb, int64_t stride_b, const float *beta, float *c, int64_t ldc, int64_t stride_c, int64_t count);

ladderStatus_t ladderDgemmStridedBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const double *alpha, const double *a, int64_t lda, int64_t stride_a, const double *b, int64_t ldb, int64_t stride_b, const double *beta, double *c, int64_t ldc, int64_t stride_c, int64_t count);

ladderStatus_t ladderHgemmStridedBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, int64_t stride_a, const void *b, int64_t ldb, int64_t stride_b, const void *beta, void *c, int64_t ldc, int64_t stride_c, int64_t count);

ladderStatus_t ladderCgemmStridedBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, int64_t stride_a, const void *b, int64_t ldb, int64_t stride_b, const void *beta, void *c, int64_t ldc, int64_t stride_c, int64_t count);

ladderStatus_t ladderZgemmStridedBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, int64_t stride_a, const void *b, int64_t ldb, int64_t stride_b, const void *beta, void *c, int64_t ldc, int64_t stride_c, int64_t count);

ladderStatus_t ladderGemmStridedBatchedEx(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, ladderDataType_t type_a, int64_t lda, int64_t stride_a, const void *b, ladderDataType_t type_b, int64_t ldb, int64_t stride_b, const void *beta, void *c, ladderDataType_t type_c, int64_t ldc, int64_t stride_c, int64_t count, ladderComputeType_t compute_type, ladderGemmAlgo_t algo);

// `count` GEMMs, where `a`, `b` and `c` are arrays in GPU memory with a pointer to each matrix. They
// are read when the product runs, so nothing checks their pointers: each must be aligned to an
// element, and no matrix of C may overlap any other matrix.
ladderStatus_t ladderSgemmBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const float *alpha, const float *const *a, int64_t lda, const float *const *b, int64_t ldb, const float *beta, float *const *c, int64_t ldc, int64_t count);

ladderStatus_t ladderDgemmBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const double *alpha, const double *const *a, int64_t lda, const double *const *b, int64_t ldb, const double *beta, double *const *c, int64_t ldc, int64_t count);

// `a`, `b` and `c` are arrays of pointers to __half.
ladderStatus_t ladderHgemmBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta, const void *c, int64_t ldc, int64_t count);

// `a`, `b` and `c` are arrays of pointers to cuComplex.
ladderStatus_t ladderCgemmBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta, const void *c, int64_t ldc, int64_t count);

// `a`, `b` and `c` are arrays of pointers to cuDoubleComplex.
ladderStatus_t ladderZgemmBatched(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta, const void *c, int64_t ldc, int64_t count);

ladderStatus_t ladderGemmBatchedEx(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *const *a, ladderDataType_t type_a, int64_t lda, const void *const *b, ladderDataType_t type_b, int64_t ldb, const void *beta, void *const *c, ladderDataType_t type_c, int64_t ldc, int64_t count, ladderComputeType_t compute_type, ladderGemmAlgo_t algo);

// D = activation(alpha * op(A) * op(B) + beta * C + bias) for `count` products, computed in the type
// of the sums and rounded once. Its arguments are those of ladderGemmStridedBatchedEx, with those from
// `d` to `activation` added. D and the bias have C's type, and a stride of 0 repeats C or the bias.
// D may be C itself, but may overlap nothing else. With a beta of 0 on the host, C may be NULL.
// A complex type takes no bias and no activation.
ladderStatus_t ladderGemmFusedEx(ladderHandle_t handle, ladderOperation_t transa, ladderOperation_t transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a, ladderDataType_t type_a, int64_t lda, int64_t stride_a, const void *b, ladderDataType_t type_b, int64_t ldb, int64_t stride_b, const void *beta, const void *c, ladderDataType_t type_c, int64_t ldc, int64_t stride_c, void *d, int64_t ldd, int64_t stride_d, const void *bias, ladderBiasMode_t bias_mode, int64_t stride_bias, ladderActivation_t activation, int64_t count, ladderComputeType_t compute_type, ladderGemmAlgo_t algo);

// C = alpha * op(A) * op(A)^T + beta * C in the triangle `uplo` of C, where op(A) is n x k. The other
// triangle is neither read nor written. Otherwise the rules are those of a GEMM.
ladderStatus_t ladderSsyrk(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const float *alpha, const float *a, int64_t lda, const float *beta, float *c, int64_t ldc);

ladderStatus_t ladderDsyrk(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const double *alpha, const double *a, int64_t lda, const double *beta, double *c, int64_t ldc);

// Nothing is conjugated, so as in BLAS `trans` may not be LADDER_OP_C.
ladderStatus_t ladderCsyrk(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *beta, void *c, int64_t ldc);

ladderStatus_t ladderZsyrk(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda, const void *beta, void *c, int64_t ldc);

// A SYRK of any type, with the arguments of cublasCsyrkEx. C has the type of A, or is f32 if that has
// 16 bits. alpha and beta have the type of A, or for 16 bits are floats.
ladderStatus_t ladderSyrkEx(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const void *alpha, const void *a, ladderDataType_t type_a, int64_t lda, const void *beta, void *c, ladderDataType_t type_c, int64_t ldc);

// C = alpha * op(A) * op(A)^H + beta * C in the triangle `uplo`, with a real alpha and beta. As in BLAS,
// `trans` may not be LADDER_OP_T, and the imaginary parts of C's diagonal count as 0 and are set to 0.
ladderStatus_t ladderCherk(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const float *alpha, const void *a, int64_t lda, const float *beta, void *c, int64_t ldc);

ladderStatus_t ladderZherk(ladderHandle_t handle, ladderFillMode_t uplo, ladderOperation_t trans, int64_t n, int64_t k, const double *alpha, const void *a, int64_t lda, const double *beta, void *c, int64_t ldc);

// y = alpha * op(A) * x + beta * y, where A is m x n. As in BLAS, a negative increment takes a vector
// in reverse, and y is left alone if m or n is 0. It may not overlap A or x.
ladderStatus_t ladderSgemv(ladderHandle_t handle, ladderOperation_t trans, int64_t m, int64_t n, const float *alpha, const float *a, int64_t lda, const float *x, int64_t incx, const float *beta, float *y, int64_t incy);

ladderStatus_t ladderDgemv(ladderHandle_t handle, ladderOperation_t trans, int64_t m, int64_t n, const double *alpha, const double *a, int64_t lda, const double *x, int64_t incx, const double *beta, double *y, int64_t incy);

// Of cuComplex, or any other pair of floats. On the GPU it must be aligned to 8 bytes.
ladderStatus_t ladderCgemv(ladderHandle_t handle, ladderOperation_t trans, int64_t m, int64_t n, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);

// Of cuDoubleComplex, or any other pair of doubles. On the GPU it must be aligned to 16 bytes.
ladderStatus_t ladderZgemv(ladderHandle_t handle, ladderOperation_t trans, int64_t m, int64_t n, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);

// y = alpha * A * x + beta * y for a symmetric A, of which only the triangle `uplo` is read.
ladderStatus_t ladderSsymv(ladderHandle_t handle, ladderFillMode_t uplo, int64_t n, const float *alpha, const float *a, int64_t lda, const float *x, int64_t incx, const float *beta, float *y, int64_t incy);

ladderStatus_t ladderDsymv(ladderHandle_t handle, ladderFillMode_t uplo, int64_t n, const double *alpha, const double *a, int64_t lda, const double *x, int64_t incx, const double *beta, double *y, int64_t incy);

ladderStatus_t ladderCsymv(ladderHandle_t handle, ladderFillMode_t uplo, int64_t n, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);

ladderStatus_t ladderZsymv(ladderHandle_t handle, ladderFillMode_t uplo, int64_t n, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);

// The same for a Hermitian A, whose diagonal's imaginary parts are never read.
ladderStatus_t ladderChemv(ladderHandle_t handle, ladderFillMode_t uplo, int64_t n, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);

ladderStatus_t ladderZhemv(ladderHandle_t handle, ladderFillMode_t uplo, int64_t n, const void *alpha, const void *a, int64_t lda, const void *x, int64_t incx, const void *beta, void *y, int64_t incy);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GEMM_LADDER_H */
