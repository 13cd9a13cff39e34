// As much of cuBLAS as the tests' programs in C use. On a GPU they link the real one.
#pragma once

typedef float _Complex C32;
typedef double _Complex C64;

int cublasCreate_v2(void** handle);

#define DECLARE_GEMM(name, Type)                                                           \
    int name(void* handle, int transa, int transb, int m, int n, int k, const Type* alpha, \
             const Type* a, int lda, const Type* b, int ldb, const Type* beta, Type* c, int ldc);
DECLARE_GEMM(cublasSgemm_v2, float)
DECLARE_GEMM(cublasDgemm_v2, double)
DECLARE_GEMM(cublasCgemm_v2, C32)
DECLARE_GEMM(cublasZgemm_v2, C64)
