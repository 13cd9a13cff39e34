// The instructions behind the wrappers that tensor.cuh declares and explains.
#pragma once

// The text of an instruction must be a literal, so a macro puts the type's name into it.
#define WITH_NAME_OF(T, INSTRUCTION) \
    if constexpr (IS_BF16<T>) {      \
        INSTRUCTION("bf16");         \
    } else {                         \
        INSTRUCTION("f16");          \
    }

DEVICE float to_float(F16 value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
}

DEVICE float to_float(BF16 value) {
    return __uint_as_float(uint32_t{value.bits} << 16);
}

#define CONVERT(type) \
    asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first))

template <typename T>
DEVICE Pair to_pair(float first, float second) {
    Pair pair;
    WITH_NAME_OF(T, CONVERT)
    return pair;
}

#define SUMS_OF_1(fragment) \
    "+f"(fragment[0]), "+f"(fragment[1]), "+f"(fragment[2]), "+f"(fragment[3])

#define MMA(type)                                                                       \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
                 ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : SUMS_OF_1(sums)                                                      \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <typename T>
DEVICE void mma(Fragment& sums, const Pair (&a)[4], const Pair (&b)[2]){WITH_NAME_OF(T, MMA)}

// Before Hopper an instruction takes 8 rows.
DEVICE void dmma(double (&sums)[4], const double (&a)[2], double b) {
    if constexpr (HOPPER_BUILD) {
        asm volatile(
            "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6},"
            " {%0, %1, %2, %3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(a[0]), "d"(a[1]), "d"(b));
    } else {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            asm volatile(
                "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+d"(sums[2 * i]), "+d"(sums[2 * i + 1])
                : "d"(a[i]), "d"(b));
        }
    }
}

#define LDMATRIX(form)                                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])       \
                 : "r"(address)                                                             \
                 : "memory")

template <bool TRANSPOSE>
DEVICE void ldmatrix(Pair (&blocks)[4], uint32_t address) {
    if constexpr (TRANSPOSE) {
        LDMATRIX(".trans");
    } else {
        LDMATRIX("");
    }
}

DEVICE void stmatrix(uint32_t address, const Pair (&blocks)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(address), "r"(blocks[0]), "r"(blocks[1]), "r"(blocks[2]), "r"(blocks[3])
                 : "memory");
}

DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
}

// A wgmma names each register of its sums.
#define SUMS_OF_4(i) \
    SUMS_OF_1(sums[i]), SUMS_OF_1(sums[i + 1]), SUMS_OF_1(sums[i + 2]), SUMS_OF_1(sums[i + 3])
#define SUMS_OF_16(i) SUMS_OF_4(i), SUMS_OF_4(i + 4), SUMS_OF_4(i + 8), SUMS_OF_4(i + 12)
#define FIRST_32                                                                                 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
    "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FIRST_64                                                                              \
    FIRST_32                                                                                  \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, " \
    "%49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FIRST_96                                                                              \
    FIRST_64                                                                                  \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, " \
    "%81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define FIRST_128                                                                                \
    FIRST_96                                                                                     \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, "   \
    "%111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, " \
    "%126, %127"

// `descriptors` and `flag` are the numbers of the inputs, which follow those of the sums.
#define WGMMA(form, registers, descriptors, flag, orders, ...)                           \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, " flag                                  \
                 ", 0;"                                                                  \
                 "  wgmma.mma_async.sync.aligned." form " {" registers "}, " descriptors \
                 ", p, 1, 1" orders "; }"                                                \
                 : __VA_ARGS__                                                           \
                 : "l"(a), "l"(b), "r"(uint32_t{accumulate}), "n"(int{A_ACROSS}),        \
                   "n"(int{B_ACROSS}))
#define WGMMA_128(k_and_types, orders) \
    WGMMA("m64n128" k_and_types, FIRST_64, "%64, %65", "%66", orders, SUMS_OF_16(0))
#define WGMMA_256(k_and_types, orders)                                                   \
    WGMMA("m64n256" k_and_types, FIRST_128, "%128, %129", "%130", orders, SUMS_OF_16(0), \
          SUMS_OF_16(16))
#define WGMMA_HALF_64(type)                                                                        \
    WGMMA("m64n64k16.f32." type "." type, FIRST_32, "%32, %33", "%34", ", %35, %36", SUMS_OF_4(0), \
          SUMS_OF_4(4))
#define WGMMA_HALF_128(type) WGMMA_128("k16.f32." type "." type, ", %67, %68")
#define WGMMA_HALF_192(type)                                                           \
    WGMMA("m64n192k16.f32." type "." type, FIRST_96, "%96, %97", "%98", ", %99, %100", \
          SUMS_OF_16(0), SUMS_OF_4(16), SUMS_OF_4(20))
#define WGMMA_HALF_256(type) WGMMA_256("k16.f32." type "." type, ", %131, %132")

template <typename T, bool A_ACROSS, bool B_ACROSS, int N>
DEVICE void wgmma(Fragment (&sums)[N], uint64_t a, uint64_t b, bool accumulate) {
    static_assert(N * MMA_N <= 256 && N * MMA_N % (32 * sizeof(T)) == 0,
                  "wgmma is wrapped for up to 256 columns: by 64, or in TF32 by 128");
    if constexpr (std::is_same_v<T, TF32>) {
        static_assert(!A_ACROSS && !B_ACROSS, "the lines of a TF32 operand must run along k");
        if constexpr (N * MMA_N == 128) WGMMA_128("k8.f32.tf32.tf32", "");
        if constexpr (N * MMA_N == 256) WGMMA_256("k8.f32.tf32.tf32", "");
    } else if constexpr (N * MMA_N == 64) {
        WITH_NAME_OF(T, WGMMA_HALF_64)
    } else if constexpr (N * MMA_N == 128) {
        WITH_NAME_OF(T, WGMMA_HALF_128)
    } else if constexpr (N * MMA_N == 192) {
        WITH_NAME_OF(T, WGMMA_HALF_192)
    } else if constexpr (N * MMA_N == 256) {
        WITH_NAME_OF(T, WGMMA_HALF_256)
    }
}

DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

// The empty instructions keep the compiler from moving a use of the sums ahead of the wait.
template <int PENDING, int N>
DEVICE void wgmma_wait(Fragment (&sums)[N]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
#pragma unroll
    for (int i = 0; i < N; ++i) asm volatile("" : SUMS_OF_1(sums[i]) : : "memory");
}
