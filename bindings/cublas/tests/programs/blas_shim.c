// Fortran's GEMM, SYRK and HERK over cuBLAS, to be preloaded under the reference testers.

#include <cuda_runtime.h>
#include <stdlib.h>

#include "stand_in.h"

// The testers' matrices have at most 66 x 65 elements.
enum { ROOM = 1 << 17 };

static void* handle;
static char* on_device;

// The inputs come back too, so that the testers see if they were changed.
static void copy(void* host[3], const size_t bytes[3], enum cudaMemcpyKind kind) {
    if (!handle && (cudaMalloc((void**)&on_device, 3 * ROOM) || cublasCreate_v2(&handle))) abort();
    for (int i = 0; i < 3; ++i) {
        void *here = host[i], *there = on_device + i * ROOM;
        const int is_upload = kind == cudaMemcpyHostToDevice;
        if (bytes[i] > ROOM ||
            cudaMemcpy(is_upload ? there : here, is_upload ? here : there, bytes[i], kind))
            abort();
    }
}

static int operation(char letter) {
    return letter == 'N' ? 0 : letter == 'T' ? 1 : 2;
}

#define GEMM(symbol, function, Type)                                                               \
    void symbol(char* transa, char* transb, int* m, int* n, int* k, Type* alpha, Type* a,          \
                int* lda, Type* b, int* ldb, Type* beta, Type* c, int* ldc) {                      \
        const int op_a = operation(*transa), op_b = operation(*transb);                            \
        void* host[] = {a, b, c};                                                                  \
        const size_t bytes[] = {sizeof(Type) * *lda * (op_a ? *m : *k),                            \
                                sizeof(Type) * *ldb * (op_b ? *k : *n), sizeof(Type) * *ldc * *n}; \
        copy(host, bytes, cudaMemcpyHostToDevice);                                                 \
        if (function(handle, op_a, op_b, *m, *n, *k, alpha, (Type*)on_device, *lda,                \
                     (Type*)(on_device + ROOM), *ldb, beta, (Type*)(on_device + 2 * ROOM), *ldc))  \
            abort();                                                                               \
        copy(host, bytes, cudaMemcpyDeviceToHost);                                                 \
    }

#define SYRK(symbol, function, Type)                                                     \
    int function(void*, int, int, int, int, void*, void*, int, void*, void*, int);       \
    void symbol(char* uplo, char* trans, int* n, int* k, void* alpha, Type* a, int* lda, \
                void* beta, Type* c, int* ldc) {                                         \
        const int op = operation(*trans);                                                \
        void* host[] = {a, a, c};                                                        \
        const size_t bytes[] = {sizeof(Type) * *lda * (op ? *n : *k), 0,                 \
                                sizeof(Type) * *ldc * *n};                               \
        copy(host, bytes, cudaMemcpyHostToDevice);                                       \
        if (function(handle, *uplo == 'U', op, *n, *k, alpha, on_device, *lda, beta,     \
                     on_device + 2 * ROOM, *ldc))                                        \
            abort();                                                                     \
        copy(host, bytes, cudaMemcpyDeviceToHost);                                       \
    }

GEMM(sgemm_, cublasSgemm_v2, float)
GEMM(dgemm_, cublasDgemm_v2, double)
GEMM(cgemm_, cublasCgemm_v2, C32)
GEMM(zgemm_, cublasZgemm_v2, C64)
SYRK(ssyrk_, cublasSsyrk_v2, float)
SYRK(dsyrk_, cublasDsyrk_v2, double)
SYRK(csyrk_, cublasCsyrk_v2, C32)
SYRK(zsyrk_, cublasZsyrk_v2, C64)
SYRK(cherk_, cublasCherk_v2, C32)
SYRK(zherk_, cublasZherk_v2, C64)
