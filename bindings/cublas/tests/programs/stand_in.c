// A cuBLAS and cuBLASLt of the release RELEASE, for a machine with no GPU. Its memory is the
// host's. It computes plain products of all but 16 bits, and refuses the handles of any other copy.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum { F32 = 0, F64 = 1, F16 = 2, C32 = 4, C64 = 5 };
enum { OP_T = 1, OP_C = 2, LOWER = 0, UPPER = 1, FULL = 2 };

typedef struct {
    const void* maker;
    void* stream;
    int pointer_mode, math_mode, sms;
} Handle;

static const char this_copy;

int cublasCreate_v2(Handle** handle) {
    *handle = calloc(1, sizeof(Handle));
    (*handle)->maker = &this_copy;
    return SUCCESS;
}

int cublasLtCreate(Handle** handle) {
    *handle = calloc(1, sizeof(Handle));
    (*handle)->maker = &this_copy;
    return SUCCESS;
}

int cublasGetProperty(int which, int* value) {
    *value = which == 0 ? RELEASE : 0;
    return SUCCESS;
}

#define SETTING(setter, getter, Type, field)      \
    int setter(Handle* handle, Type value) {      \
        handle->field = value;                    \
        return SUCCESS;                           \
    }                                             \
    int getter(Handle* handle, Type* value) {     \
        if (handle->maker != &this_copy) abort(); \
        *value = handle->field;                   \
        return SUCCESS;                           \
    }
SETTING(cublasSetStream_v2, cublasGetStream_v2, void*, stream)
SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, int, pointer_mode)
SETTING(cublasSetMathMode, cublasGetMathMode, int, math_mode)
SETTING(cublasSetSmCountTarget, cublasGetSmCountTarget, int, sms)

typedef const void* In;

typedef struct {
    In first;
    int64_t ld, stride;
    int is_listed;
} Matrices;

typedef double _Complex Number;

static void* place(int type, Matrices of, int64_t index, int64_t row, int64_t col) {
    const char* first = of.is_listed ? ((const char* const*)of.first)[index] : of.first;
    const int size = type == C64 ? 16 : type == F32 ? 4 : 8;
    return (char*)first + (index * of.stride + row + col * of.ld) * size;
}

static Number load(int type, In at) {
    if (type == C64 || type == C32) return type == C64 ? *(Number*)at : *(float _Complex*)at;
    return type == F64 ? *(const double*)at : *(const float*)at;
}

static void store(int type, void* at, Number value) {
    if (type == F32) *(float*)at = value;
    if (type == F64) *(double*)at = value;
    if (type == C32) *(float _Complex*)at = value;
    if (type == C64) *(Number*)at = value;
}

// An element of op(matrix).
static Number term(int type, Matrices of, int op, int64_t index, int64_t row, int64_t col) {
    const Number value = load(type, place(type, of, index, op ? col : row, op ? row : col));
    return op == OP_C ? __builtin_conj(value) : value;
}

// One triangle with a conjugate is a HERK, whose scalars and diagonal are real.
static int gemm(Handle* handle, int type, int fill, int transa, int transb, int64_t m, int64_t n,
                int64_t k, int64_t count, In alpha, In beta, Matrices a, Matrices b, Matrices c,
                Matrices d) {
    if (!handle || handle->maker != &this_copy) return NOT_INITIALIZED;
    if (transa > 2 || transb > 2 || m < 0 || n < 0 || k < 0 || count < 0 || !alpha || !beta ||
        a.ld < (transa ? k : m) || b.ld < (transb ? n : k) || d.ld < m) {
        return INVALID_VALUE;
    }
    if (type != F32 && type != F64 && type != C32 && type != C64) return NOT_SUPPORTED;
    const int is_herk = fill != FULL && (transa == OP_C || transb == OP_C);
    const int scale = is_herk && type >= C32 ? type - C32 : type;
    for (int64_t index = 0; index < count; ++index) {
        for (int64_t element = 0; element < m * n; ++element) {
            const int64_t i = element % m, j = element / m;
            if ((fill == LOWER && i < j) || (fill == UPPER && i > j)) continue;
            Number sum = 0;
            for (int64_t l = 0; l < k; ++l) {
                sum += term(type, a, transa, index, i, l) * term(type, b, transb, index, l, j);
                if (type == F32 || type == C32) sum = (float _Complex)sum;
            }
            sum *= load(scale, alpha);
            if (load(scale, beta) != 0) sum += load(scale, beta) * term(type, c, 0, index, i, j);
            store(type, place(type, d, index, i, j), is_herk && i == j ? __real__ sum : sum);
        }
    }
    return SUCCESS;
}

// clang-format off
#define START(I) Handle *handle, int transa, int transb, I m, I n, I k, In alpha
#define BODY(type, count, is_listed, sa, sb, sc) { \
    const Matrices of_a = {a, lda, sa, is_listed}, of_b = {b, ldb, sb, is_listed}, of_c = {c, ldc, sc, is_listed}; \
    return gemm(handle, type, FULL, transa, transb, m, n, k, count, alpha, beta, of_a, of_b, of_c, of_c); \
}
#define TYPED(plain, prefix, suffix, I, type) \
    int plain##suffix(START(I), In a, I lda, In b, I ldb, In beta, In c, I ldc) \
        BODY(type, 1, 0, 0, 0, 0) \
    int prefix##Batched##suffix(START(I), In a, I lda, In b, I ldb, In beta, In c, I ldc, I count) \
        BODY(type, count, 1, 0, 0, 0) \
    int prefix##StridedBatched##suffix(START(I), In a, I lda, int64_t sa, In b, I ldb, int64_t sb, \
                                       In beta, In c, I ldc, int64_t sc, I count) \
        BODY(type, count, 0, sa, sb, sc)
#define RANK_K(name, I, type, transpose) \
    int name(Handle* handle, int uplo, int trans, I n, I k, In alpha, In a, I lda, In beta, In c, I ldc) { \
        if ((uplo != LOWER && uplo != UPPER) || (type >= C32 && trans && trans != transpose)) return INVALID_VALUE; \
        const Matrices of_a = {a, lda, 0, 0}, of_c = {c, ldc, 0, 0}; \
        return gemm(handle, type, uplo, trans, trans ? 0 : transpose, n, n, k, 1, alpha, beta, of_a, of_a, of_c, of_c); \
    }
#define EX(I) START(I), In a, int ta, I lda, In b, int tb, I ldb, In beta, In c, int tc, I ldc
#define SAME (ta == tb && ta == tc ? ta : -1)
#define ALL(suffix, I) \
    TYPED(cublasSgemm_v2, cublasSgemm, suffix, I, F32) \
    TYPED(cublasDgemm_v2, cublasDgemm, suffix, I, F64) \
    TYPED(cublasHgemm, cublasHgemm, suffix, I, F16) \
    TYPED(cublasCgemm_v2, cublasCgemm, suffix, I, C32) \
    TYPED(cublasZgemm_v2, cublasZgemm, suffix, I, C64) \
    RANK_K(cublasSsyrk_v2##suffix, I, F32, OP_T) \
    RANK_K(cublasDsyrk_v2##suffix, I, F64, OP_T) \
    RANK_K(cublasCsyrk_v2##suffix, I, C32, OP_T) \
    RANK_K(cublasZsyrk_v2##suffix, I, C64, OP_T) \
    RANK_K(cublasCherk_v2##suffix, I, C32, OP_C) \
    RANK_K(cublasZherk_v2##suffix, I, C64, OP_C) \
    int cublasCgemmEx##suffix(EX(I)) BODY(ta == C32 ? SAME : -1, 1, 0, 0, 0, 0) \
    int cublasSgemmEx##suffix(EX(I)) BODY(ta == F32 ? SAME : -1, 1, 0, 0, 0, 0) \
    int cublasGemmEx##suffix(EX(I)) BODY(SAME, 1, 0, 0, 0, 0) \
    int cublasGemmBatchedEx##suffix(EX(I), I count) BODY(SAME, count, 1, 0, 0, 0) \
    int cublasGemmStridedBatchedEx##suffix(START(I), In a, int ta, I lda, int64_t sa, In b, int tb, I ldb, \
                                           int64_t sb, In beta, In c, int tc, I ldc, int64_t sc, I count) \
        BODY(SAME, count, 0, sa, sb, sc)
// clang-format on
ALL(, int)
ALL(_64, int64_t)

// A descriptor holds each attribute at its number. Number 50 stands for one of a later release.
enum { ATTRIBUTES = 51 };
typedef struct {
    int64_t value[ATTRIBUTES];
    const char* size;
} Descriptor;

static const char OF_MATMUL[ATTRIBUTES] = {4, 4, 4, 4, 4, 4, 4, 4,        8, 0,       8,
                                           8, 8, 8, 8, 4, 0, 8, [25] = 1, 4, [50] = 4};
static const char OF_LAYOUT[ATTRIBUTES] = {4, 4, 8, 8, 8, 4, 8, 8, 4, [50] = 8};

// But a layout's batch mode comes before number 7, and so within the size that cublasLt.h gives it.
// What lies past that size is found only by asking.
static int64_t* slot(Descriptor* of, int number) {
    return &of->value[of->size == OF_LAYOUT && (number == 7 || number == 8) ? 15 - number : number];
}

static int make(Descriptor** made, Descriptor with) {
    *(*made = malloc(sizeof(with))) = with;
    return SUCCESS;
}

int cublasLtMatmulDescCreate(Descriptor** made, int compute_type, int scale_type) {
    return make(made,
                (Descriptor){{compute_type, scale_type, [6] = 2, 1, [26] = 0xffffffff}, OF_MATMUL});
}

int cublasLtMatrixLayoutCreate(Descriptor** made, int type, int64_t rows, int64_t cols,
                               int64_t ld) {
    return make(made, (Descriptor){{type, 0, rows, cols, ld, 1}, OF_LAYOUT});
}

#define DESCRIPTOR(kind)                                                                    \
    int kind##Destroy(Descriptor* of) {                                                     \
        free(of);                                                                           \
        return SUCCESS;                                                                     \
    }                                                                                       \
    int kind##SetAttribute(Descriptor* of, int number, In value, size_t size) {             \
        if (number >= ATTRIBUTES || size != (size_t)of->size[number]) return INVALID_VALUE; \
        memcpy(slot(of, number), value, size);                                              \
        return SUCCESS;                                                                     \
    }                                                                                       \
    int kind##GetAttribute(Descriptor* of, int number, void* value, size_t size,            \
                           size_t* written) {                                               \
        if (number >= ATTRIBUTES || !(*written = of->size[number])) return INVALID_VALUE;   \
        if (size != 0 && size != *written) return INVALID_VALUE;                            \
        if (size != 0) memcpy(value, slot(of, number), size);                               \
        return SUCCESS;                                                                     \
    }
DESCRIPTOR(cublasLtMatmulDesc)
DESCRIPTOR(cublasLtMatrixLayout)
DESCRIPTOR(cublasLtMatmulPreference)

int cublasLtMatmulPreferenceCreate(Descriptor** made) {
    static const char SIZES[ATTRIBUTES] = {4, 8};
    return make(made, (Descriptor){{0}, SIZES});
}

// It has an algorithm for all but a k of 13.
int cublasLtMatmulAlgoGetHeuristic(In handle, In product, Descriptor* a, In b, In c, In d,
                                   In preference, int wanted, In results, int* found) {
    (void)handle, (void)product, (void)b, (void)c, (void)d, (void)preference, (void)results;
    *found = a->value[2] == 13 ? 0 : wanted;
    return SUCCESS;
}

// An algorithm's first word is the workspace that it needs, or all ones if it is none.
int cublasLtMatmulAlgoCheck(In handle, In product, In a, In b, In c, In d,
                            const uint64_t* algorithm, uint64_t* result) {
    (void)handle, (void)product, (void)a, (void)b, (void)c, (void)d;
    result[8] = algorithm[0];
    return algorithm[0] == UINT64_MAX ? NOT_SUPPORTED : SUCCESS;
}

int cublasLtMatmul(Handle* handle, Descriptor* product, In alpha, In a, Descriptor* of_a, In b,
                   Descriptor* of_b, In beta, In c, Descriptor* of_c, In d, Descriptor* of_d,
                   const uint64_t* algorithm, In workspace, size_t bytes) {
    if (!product || !of_a || !of_b || !of_c || !of_d || (uintptr_t)workspace % 256 != 0)
        return INVALID_VALUE;
    const int64_t *all = product->value, *x = of_a->value, *y = of_b->value, *z = of_d->value;
    const int64_t k = x[all[3] ? 2 : 3];
    if (y[all[4] ? 3 : 2] != k || (algorithm && algorithm[0] > bytes)) return INVALID_VALUE;
    if (k == 13 || all[7] != 1 || x[1] || y[1] || z[1] || x[0] != z[0]) return NOT_SUPPORTED;
#define OF(first, layout)                                           \
    (Matrices) {                                                    \
        first, layout->value[4], layout->value[6], *slot(layout, 8) \
    }
    return gemm(handle, z[0], FULL, all[3], all[4], z[2], z[3], k, z[5], alpha, beta, OF(a, of_a),
                OF(b, of_b), OF(c, of_c), OF(d, of_d));
}

// As the real one does for some of its routines, this calls cuBLASLt by its exported name.
int cublasThroughLt(Handle* handle, float* one_element) {
    Descriptor product = {{68, 0, [6] = 2, 1, [26] = 0xffffffff}, OF_MATMUL};
    Descriptor layout = {{F32, 0, 1, 1, 1, 1}, OF_LAYOUT};
    const float three = 3, zero = 0;
    return cublasLtMatmul(handle, &product, &three, &three, &layout, &three, &layout, &zero,
                          one_element, &layout, one_element, &layout, NULL, NULL, 0);
}
