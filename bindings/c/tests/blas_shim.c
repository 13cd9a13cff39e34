// Fortran's BLAS symbols over the C library, to be preloaded under the reference testers. It checks
// no argument itself: the position that it gives XERBLA is that of the name in the library's
// message. When the program ends it says how many calls of each routine came through it.

#include <cuda_runtime.h>
#include <gemm_ladder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void xerbla_(const char* routine, const int* position, size_t length);

// The testers' matrices have at most 66 x 65 elements.
enum { OPERANDS = 3, ROOM = 1 << 17, MOST_ROUTINES = 18 };

static ladderHandle_t handle;
static char* on_device;

static struct Count {
    const char* routine;
    long computed, refused;
} counts[MOST_ROUTINES];

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "the shim failed: %s\n", what);
    exit(1);
}

static void cuda(cudaError_t status) {
    require(status == cudaSuccess, cudaGetErrorString(status));
}

__attribute__((destructor)) static void report(void) {
    for (int i = 0; i < MOST_ROUTINES && counts[i].routine; ++i) {
        fprintf(stderr, "shim: %s computed %ld refused %ld\n", counts[i].routine,
                counts[i].computed, counts[i].refused);
    }
}

static struct Count* begin(const char* routine) {
    if (!handle) {
        cuda(cudaMalloc((void**)&on_device, OPERANDS * ROOM));
        require(ladderCreate(&handle) == LADDER_STATUS_SUCCESS, ladderGetLastError());
    }
    struct Count* count = counts;
    while (count->routine && strcmp(count->routine, routine) != 0) ++count;
    count->routine = routine;
    return count;
}

// After a call with no operands, since those of a wrong call cannot be copied. The library looks at
// its pointers last. `names` are the routine's arguments, each between spaces.
static int is_refused(struct Count* count, ladderStatus_t status, const char* names) {
    char name[16];
    if (status == LADDER_STATUS_SUCCESS) return 0;
    require(status == LADDER_STATUS_INVALID_VALUE &&
                sscanf(ladderGetLastError(), "invalid argument `%15[a-z]", name) == 1,
            ladderGetLastError());
    if (strstr(ladderGetLastError(), "it is null")) return 0;
    char word[20];
    snprintf(word, sizeof(word), " %s ", name);
    const char* found = strstr(names, word);
    require(found != NULL, ladderGetLastError());
    int position = 0;
    for (; names <= found; ++names) position += *names == ' ';
    ++count->refused;
    xerbla_(count->routine, &position, strlen(count->routine));
    return 1;
}

// The inputs come back too, so that the testers see if they were changed.
static void copy(void* host[OPERANDS], const size_t bytes[OPERANDS], enum cudaMemcpyKind kind) {
    for (int i = 0; i < OPERANDS; ++i) {
        require(bytes[i] <= ROOM, "an operand is too large");
        void *here = host[i], *there = on_device + i * ROOM;
        const int is_upload = kind == cudaMemcpyHostToDevice;
        cuda(cudaMemcpy(is_upload ? there : here, is_upload ? here : there, bytes[i], kind));
    }
}

static size_t matrix(int rows, int cols, int ld) {
    return rows > 0 && cols > 0 ? (size_t)(cols - 1) * ld + rows : 0;
}

static size_t vector(int length, int increment) {
    return matrix(1, length, abs(increment));
}

// A letter's place among these, or else a code that the library must refuse.
static int code(const char* letter, const char* letters) {
    const char* found = strchr(letters, *letter & ~' ');
    return found && *found ? found - letters : -1;
}

// CALL(first, second, third) makes the call on three operands, which have so many elements.
#define THROUGH_LIBRARY(ROUTINE, ELEMENT, NAMES, CALL, first, second, third, of_first, of_second, \
                        of_third)                                                                 \
    struct Count* count = begin(ROUTINE);                                                         \
    if (is_refused(count, CALL(NULL, NULL, NULL), NAMES)) return;                                 \
    void* host[] = {first, second, third};                                                        \
    const size_t bytes[] = {ELEMENT * (of_first), ELEMENT * (of_second), ELEMENT * (of_third)};   \
    copy(host, bytes, cudaMemcpyHostToDevice);                                                    \
    const ladderStatus_t status =                                                                 \
        CALL((void*)on_device, (void*)(on_device + ROOM), (void*)(on_device + 2 * ROOM));         \
    require(status == LADDER_STATUS_SUCCESS, ladderGetLastError());                               \
    copy(host, bytes, cudaMemcpyDeviceToHost);                                                    \
    ++count->computed;

#define GEMM_CALL(a, b, c) \
    own(handle, op_a, op_b, *m, *n, *k, alpha, a, *lda, b, *ldb, beta, c, *ldc)
#define GEMM(symbol, ROUTINE, function, ELEMENT)                                                  \
    void symbol(char* transa, char* transb, int* m, int* n, int* k, void* alpha, void* a,         \
                int* lda, void* b, int* ldb, void* beta, void* c, int* ldc) {                     \
        __typeof__(function)* own = function;                                                     \
        const int op_a = code(transa, "NTC"), op_b = code(transb, "NTC");                         \
        THROUGH_LIBRARY(ROUTINE, ELEMENT, " transa transb m n k alpha a lda b ldb beta c ldc ",   \
                        GEMM_CALL, a, b, c, op_a ? matrix(*k, *m, *lda) : matrix(*m, *k, *lda),   \
                        op_b ? matrix(*n, *k, *ldb) : matrix(*k, *n, *ldb), matrix(*m, *n, *ldc)) \
    }

#define SYRK_CALL(a, unused, c) \
    own(handle, code(uplo, "LU"), op, *n, *k, alpha, a, *lda, beta, c, *ldc)
#define SYRK(symbol, ROUTINE, function, ELEMENT)                                                   \
    void symbol(char* uplo, char* trans, int* n, int* k, void* alpha, void* a, int* lda,           \
                void* beta, void* c, int* ldc) {                                                   \
        __typeof__(function)* own = function;                                                      \
        const int op = code(trans, "NTC");                                                         \
        THROUGH_LIBRARY(ROUTINE, ELEMENT, " uplo trans n k alpha a lda beta c ldc ", SYRK_CALL, a, \
                        a, c, op ? matrix(*k, *n, *lda) : matrix(*n, *k, *lda), 0,                 \
                        matrix(*n, *n, *ldc))                                                      \
    }

#define GEMV_CALL(a, x, y) own(handle, op, *m, *n, alpha, a, *lda, x, *incx, beta, y, *incy)
#define GEMV(symbol, ROUTINE, function, ELEMENT)                                                   \
    void symbol(char* trans, int* m, int* n, void* alpha, void* a, int* lda, void* x, int* incx,   \
                void* beta, void* y, int* incy) {                                                  \
        __typeof__(function)* own = function;                                                      \
        const int op = code(trans, "NTC");                                                         \
        THROUGH_LIBRARY(ROUTINE, ELEMENT, " trans m n alpha a lda x incx beta y incy ", GEMV_CALL, \
                        a, x, y, matrix(*m, *n, *lda), vector(op ? *m : *n, *incx),                \
                        vector(op ? *n : *m, *incy))                                               \
    }

#define SYMV_CALL(a, x, y) \
    own(handle, code(uplo, "LU"), *n, alpha, a, *lda, x, *incx, beta, y, *incy)
#define SYMV(symbol, ROUTINE, function, ELEMENT)                                                   \
    void symbol(char* uplo, int* n, void* alpha, void* a, int* lda, void* x, int* incx,            \
                void* beta, void* y, int* incy) {                                                  \
        __typeof__(function)* own = function;                                                      \
        THROUGH_LIBRARY(ROUTINE, ELEMENT, " uplo n alpha a lda x incx beta y incy ", SYMV_CALL, a, \
                        x, y, matrix(*n, *n, *lda), vector(*n, *incx), vector(*n, *incy))          \
    }

GEMM(sgemm_, "SGEMM ", ladderSgemm, 4)
GEMM(dgemm_, "DGEMM ", ladderDgemm, 8)
GEMM(cgemm_, "CGEMM ", ladderCgemm, 8)
GEMM(zgemm_, "ZGEMM ", ladderZgemm, 16)
SYRK(ssyrk_, "SSYRK ", ladderSsyrk, 4)
SYRK(dsyrk_, "DSYRK ", ladderDsyrk, 8)
SYRK(csyrk_, "CSYRK ", ladderCsyrk, 8)
SYRK(zsyrk_, "ZSYRK ", ladderZsyrk, 16)
SYRK(cherk_, "CHERK ", ladderCherk, 8)
SYRK(zherk_, "ZHERK ", ladderZherk, 16)
GEMV(sgemv_, "SGEMV ", ladderSgemv, 4)
GEMV(dgemv_, "DGEMV ", ladderDgemv, 8)
GEMV(cgemv_, "CGEMV ", ladderCgemv, 8)
GEMV(zgemv_, "ZGEMV ", ladderZgemv, 16)
SYMV(ssymv_, "SSYMV ", ladderSsymv, 4)
SYMV(dsymv_, "DSYMV ", ladderDsymv, 8)
SYMV(chemv_, "CHEMV ", ladderChemv, 8)
SYMV(zhemv_, "ZHEMV ", ladderZhemv, 16)
