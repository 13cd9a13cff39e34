// The instructions behind the wrappers that ptx.cuh declares and explains.
#pragma once

// A shuffle in which every lane reads from itself.
DEVICE int opaque(int value) {
    return __shfl_xor_sync(~0u, value, 0);
}

DEVICE uint4 load_once(const void* source, bool is_wanted) {
    uint4 words = {};
    asm volatile(
        "{ .reg .pred wanted;"
        "  setp.ne.u32 wanted, %5, 0;"
        "  @wanted ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4]; }"
        : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
        : "l"(source), "r"(uint32_t{is_wanted}));
    return words;
}

DEVICE void prefetch_line(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

DEVICE void* shared_base() {
    extern __shared__ __align__(1024) unsigned char block_shared[];
    return block_shared;
}

DEVICE uint32_t shared_address(const void* pointer) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

DEVICE void sync_block() {
    __syncthreads();
}

DEVICE void sync_warp() {
    __syncwarp();
}

DEVICE void named_barrier_wait(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
}

DEVICE void named_barrier_arrive(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
}

DEVICE void cp_async_quad(uint32_t destination, const float* source) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(destination), "l"(source)
                 : "memory");
}

DEVICE void cp_async_chunk(uint32_t destination, const void* source, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(destination), "l"(source), "r"(bytes)
                 : "memory");
}

// Only a copy of 16 bytes can pass the L1 cache by.
#define CP_ASYNC(cache, hint)                                                   \
    asm volatile(                                                               \
        "{ .reg .pred outside; setp.eq.u32 outside, %2, 0;"                     \
        "  cp.async." cache ".shared.global" hint " [%0], [%1], %3, outside; }" \
        :                                                                       \
        : "r"(destination), "l"(source), "r"(uint32_t{inside}), "n"(BYTES)      \
        : "memory")

template <int BYTES, bool AHEAD>
DEVICE void cp_async(uint32_t destination, const void* source, bool inside) {
    if constexpr (BYTES == 16 && AHEAD) CP_ASYNC("cg", ".L2::256B");
    if constexpr (BYTES == 16 && !AHEAD) CP_ASYNC("cg", "");
    if constexpr (BYTES < 16 && AHEAD) CP_ASYNC("ca", ".L2::256B");
    if constexpr (BYTES < 16 && !AHEAD) CP_ASYNC("ca", "");
}

DEVICE void cp_async_float(uint32_t destination, const float* source, bool inside) {
    cp_async<sizeof(float)>(destination, source, inside);
}

DEVICE void cp_async_commit() {
    asm volatile("cp.async.commit_group;" : : : "memory");
}

template <int PENDING>
DEVICE void cp_async_wait() {
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

DEVICE void barrier_init(Barrier& barrier, int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;"
                 :
                 : "r"(shared_address(&barrier)), "r"(arrivals)
                 : "memory");
}

DEVICE void barrier_arrive(Barrier& barrier) {
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }"
                 :
                 : "r"(shared_address(&barrier))
                 : "memory");
}

DEVICE void barrier_arrive_after_copies(Barrier& barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];"
                 :
                 : "r"(shared_address(&barrier))
                 : "memory");
}

// A warp that polls takes issue slots from the warps that multiply, so it sleeps: Hopper's
// try_wait does that by itself.
DEVICE void barrier_wait(Barrier& barrier, int parity) {
    uint32_t complete;
    do {
#if __CUDA_ARCH__ >= 900
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
            "  selp.u32 %0, 1, 0, p; }"
            : "=r"(complete)
            : "r"(shared_address(&barrier)), "r"(parity)
            : "memory");
#else
        constexpr uint32_t SLEEP_NS = 200;
        asm volatile(
            "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
            "  @!p nanosleep.u32 %3; selp.u32 %0, 1, 0, p; }"
            : "=r"(complete)
            : "r"(shared_address(&barrier)), "r"(parity), "n"(SLEEP_NS)
            : "memory");
#endif
    } while (!complete);
}

DEVICE void flag_raise(uint32_t* flag) {
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(flag) : "memory");
}

DEVICE void flag_wait(const uint32_t* flag, uint32_t count) {
    uint32_t raised;
    do {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(raised) : "l"(flag) : "memory");
    } while (raised < count);
}

DEVICE uint32_t atomic_add(uint32_t* word, uint32_t value) {
    return atomicAdd(word, value);
}

DEVICE uint32_t atomic_max(uint32_t* word, uint32_t value) {
    return atomicMax(word, value);
}

DEVICE uint32_t atomic_load(const uint32_t* word) {
    uint32_t value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word));
    return value;
}

DEVICE void pdl_wait() {
    if constexpr (HOPPER_BUILD) asm volatile("griddepcontrol.wait;" : : : "memory");
}

DEVICE void pdl_launch_dependents() {
    if constexpr (HOPPER_BUILD) asm volatile("griddepcontrol.launch_dependents;");
}

DEVICE void barrier_arrive_expecting(Barrier& barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :
                 : "r"(shared_address(&barrier)), "r"(bytes)
                 : "memory");
}

DEVICE void fence_barrier_init() {
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

DEVICE void tma_load(uint32_t destination, const TensorMap& map, int row, int col,
                     Barrier& barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];"
        :
        : "r"(destination), "l"(&map), "r"(col), "r"(row), "r"(shared_address(&barrier))
        : "memory");
}

DEVICE void tma_load(uint32_t destination, const TensorMap& map, int layer, int row, int col,
                     Barrier& barrier) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4}], [%5];"
        :
        : "r"(destination), "l"(&map), "r"(col), "r"(row), "r"(layer), "r"(shared_address(&barrier))
        : "memory");
}

DEVICE void tma_prefetch(const TensorMap& map, int layer, int row, int col) {
    asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
                 :
                 : "l"(&map), "r"(col), "r"(row), "r"(layer));
}

DEVICE void tma_prefetch_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" : : "l"(&map));
}

DEVICE void fence_shared_writes() {
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

DEVICE void tma_store(const TensorMap& map, int row, int col, uint32_t source) {
    asm volatile(
        "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
        "  cp.async.bulk.tensor.2d.global.shared::cta.bulk_group.L2::cache_hint"
        " [%0, {%1, %2}], [%3], policy; }"
        :
        : "l"(&map), "r"(col), "r"(row), "r"(source)
        : "memory");
}

DEVICE void tma_store(const TensorMap& map, int layer, int row, int col, uint32_t source) {
    asm volatile(
        "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
        "  cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint"
        " [%0, {%1, %2, %3}], [%4], policy; }"
        :
        : "l"(&map), "r"(col), "r"(row), "r"(layer), "r"(source)
        : "memory");
}

DEVICE void tma_store_commit() {
    asm volatile("cp.async.bulk.commit_group;" : : : "memory");
}

template <int PENDING>
DEVICE void tma_store_wait() {
    asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}

template <int COUNT>
DEVICE void give_up_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(COUNT));
}

template <int COUNT>
DEVICE void claim_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(COUNT));
}

DEVICE int cluster_rank() {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

DEVICE void sync_cluster() {
    asm volatile(
        "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
        :
        :
        : "memory");
}

DEVICE void barrier_arrive_at(Barrier& barrier, int rank) {
    asm volatile(
        "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }"
        :
        : "r"(shared_address(&barrier)), "r"(rank)
        : "memory");
}

DEVICE void tma_multicast(uint32_t destination, const TensorMap& map, int row, int col,
                          Barrier& barrier, uint16_t blocks) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
        :
        : "r"(destination), "l"(&map), "r"(col), "r"(row), "r"(shared_address(&barrier)),
          "h"(blocks)
        : "memory");
}

DEVICE void tma_multicast(uint32_t destination, const TensorMap& map, int layer, int row, int col,
                          Barrier& barrier, uint16_t blocks) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;"
        :
        : "r"(destination), "l"(&map), "r"(col), "r"(row), "r"(layer),
          "r"(shared_address(&barrier)), "h"(blocks)
        : "memory");
}
