// Thin, named wrappers for what plain C++ cannot say: shared memory, barriers and asynchronous
// copies. This file says what each does; ptx_device.cuh holds the instructions.
#pragma once

#include "common/prelude.cuh"

#ifdef __CUDACC__
#define WRAPPER DEVICE
#else
#define WRAPPER
#endif

// Returns `value` in a form that the compiler can neither recompute nor move. Left alone, it may
// work out an offset again in every turn of a loop to save a register, or spend registers on the
// offsets of a path that is rarely taken. The whole warp calls together.
WRAPPER int opaque(int value);

// This thread's warp within the block, in a form that the compiler knows to be the same for all its
// lanes: what follows from it is then worked out once for the warp. The whole warp calls together.
DEVICE int warp_id() {
    return __shfl_sync(~0u, thread_id() / WARP_SIZE, 0);
}

// Loads 16 aligned bytes that will not be needed again, and so take no room in the L1 cache. Gives
// zeros unless it `is_wanted`, with no branch to keep it from being on its way with other loads.
WRAPPER uint4 load_once(const void* source, bool is_wanted);

// Has the L2 cache fetch the line of an address. It reads no value, so it may come before
// pdl_wait().
WRAPPER void prefetch_line(const void* address);

// ---- Shared memory ----

// The block's shared memory, aligned to 1024 bytes.
WRAPPER void* shared_base();

// The block's shared memory as the one struct that a kernel lays out in it.
template <typename Shared>
DEVICE Shared& shared_memory() {
    return *static_cast<Shared*>(shared_base());
}

// The 32-bit form in which copies and barriers take a pointer into shared memory.
WRAPPER uint32_t shared_address(const void* pointer);

// Waits for every thread of the block, and makes their writes visible to each other.
WRAPPER void sync_block();

// The same for the threads of a warp.
WRAPPER void sync_warp();

// A block has 16 numbered barriers, of which sync_block takes the first. One opens when `threads`
// have come to it, in whole warps, whether they wait there or go on. Count on it for timing only.
WRAPPER void named_barrier_wait(int barrier, int threads);
WRAPPER void named_barrier_arrive(int barrier, int threads);

// ---- cp.async: global to shared memory, without passing through registers ----

// Starts copying four floats. Both addresses are multiples of 16 bytes.
WRAPPER void cp_async_quad(uint32_t destination, const float* source);

// Starts copying one float. If `inside` is false it writes zero and does not read `source`.
WRAPPER void cp_async_float(uint32_t destination, const float* source, bool inside);

// Starts copying `bytes`, from 0 to 16, and fills the rest of 16 with zeros. Aligned as for a quad.
WRAPPER void cp_async_chunk(uint32_t destination, const void* source, int bytes);

// Starts copying 4, 8 or 16 bytes, which are aligned to their count. `inside` is as for a float.
// With AHEAD, the L2 cache fetches all of the 256 bytes that they lie in.
template <int BYTES, bool AHEAD = false>
WRAPPER void cp_async(uint32_t destination, const void* source, bool inside);

// Closes this thread's copies since the last commit into one group.
WRAPPER void cp_async_commit();

// Waits until at most PENDING of this thread's groups are still on their way.
template <int PENDING>
WRAPPER void cp_async_wait();

// ---- mbarriers: barriers in shared memory on which arriving and waiting are separate ----

// A phase completes when the expected arrivals and bytes are in; the next one then begins.
struct alignas(8) Barrier {
    uint64_t state;
};

WRAPPER void barrier_init(Barrier& barrier, int arrivals);

WRAPPER void barrier_arrive(Barrier& barrier);

// Goes on at once, and arrives when all the cp.asyncs that this thread has started have landed.
WRAPPER void barrier_arrive_after_copies(Barrier& barrier);

// Waits until the latest phase of this parity is complete. A new barrier counts as having
// completed a phase of parity 1.
WRAPPER void barrier_wait(Barrier& barrier, int parity);

// ---- Flags in global memory, between blocks ----

// Adds one to `flag`. Whoever sees the new count also sees this thread's earlier writes.
WRAPPER void flag_raise(uint32_t* flag);

// Waits until `flag` has been raised `count` times.
WRAPPER void flag_wait(const uint32_t* flag, uint32_t count);

// ---- Words in global memory that many threads change. They order no other access. ----

// Each returns what the word held before.
WRAPPER uint32_t atomic_add(uint32_t* word, uint32_t value);
WRAPPER uint32_t atomic_max(uint32_t* word, uint32_t value);

// What the word holds now, and not what a cache remembers of it.
WRAPPER uint32_t atomic_load(const uint32_t* word);

// ---- Programmatic dependent launch (PDL). Outside the Hopper build these do nothing. ----

// A kernel whose Geometry has uses_pdl may start while the work before it on the
// stream is still running. A thread must wait for that work before it touches global memory.
WRAPPER void pdl_wait();

// Lets the next kernel start early, once every block has called this or has exited.
WRAPPER void pdl_launch_dependents();

// ---- Hopper only ----

// Arrives, and holds the phase open until TMA has delivered `bytes` more.
WRAPPER void barrier_arrive_expecting(Barrier& barrier, int bytes);

// Makes this thread's barrier_init calls visible to TMA.
WRAPPER void fence_barrier_init();

// The host's description of a matrix and of the box that one TMA copy cuts from it.
struct alignas(128) TensorMap {
    uint64_t opaque[16];
};

// Starts copying the box whose corner is (row, col), with zeros for what lies outside the matrix.
// The whole box counts as delivered bytes on `barrier`.
WRAPPER void tma_load(uint32_t destination, const TensorMap& map, int row, int col,
                      Barrier& barrier);

// The same for the map of a batch, from the matrix with the number `layer`.
WRAPPER void tma_load(uint32_t destination, const TensorMap& map, int layer, int row, int col,
                      Barrier& barrier);

// Has the L2 cache fetch such a box. Later writes to it are still seen, so this need not wait for
// them.
WRAPPER void tma_prefetch(const TensorMap& map, int layer, int row, int col);

// Fetches the map itself, for which its first copy would else have to wait.
WRAPPER void tma_prefetch_map(const TensorMap& map);

// Makes this thread's writes to shared memory visible to TMA and to wgmma.
WRAPPER void fence_shared_writes();

// Ends this thread's reads of shared memory before TMA overwrites it. TMA works through the async
// proxy, which an arrival on an mbarrier alone does not order with ordinary loads. Both fences are
// the instruction fence.proxy.async.
DEVICE void fence_shared_reads() {
    fence_shared_writes();
}

// Starts copying a box to (row, col) of the matrix, as the first thing to leave the L2 cache. It
// drops what lies outside the matrix, but only in whole chunks of 16 bytes.
WRAPPER void tma_store(const TensorMap& map, int row, int col, uint32_t source);
WRAPPER void tma_store(const TensorMap& map, int layer, int row, int col, uint32_t source);

// Closes this thread's stores since the last commit into one group.
WRAPPER void tma_store_commit();

// Waits until at most PENDING of this thread's groups still have to read shared memory.
template <int PENDING>
WRAPPER void tma_store_wait();

// Lower or raise each thread's registers to COUNT. All four warps of a warpgroup call together.
template <int COUNT>
WRAPPER void give_up_registers();
template <int COUNT>
WRAPPER void claim_registers();

// Whether a block that has an SM to itself starts with registers enough for these counts. If not,
// claim_registers never returns.
constexpr bool registers_suffice(int threads, int consumers, int producer_count,
                                 int consumer_count) {
    const int at_launch = std::min(SM_REGISTERS / threads / 8 * 8, consumer_count);
    return consumers * consumer_count + (threads - consumers) * producer_count <=
           threads * at_launch;
}

// ---- Hopper's clusters: neighbouring blocks that run at once and reach each other's memory ----

// This block's place in its cluster, from 0.
WRAPPER int cluster_rank();

// Waits for every thread of the cluster. It makes their new barriers visible, but no other writes.
WRAPPER void sync_cluster();

// Arrives on the barrier that lies at the same place in the block of this rank.
WRAPPER void barrier_arrive_at(Barrier& barrier, int rank);

// As tma_load, but one read fills the same place, and counts on the same barrier, in each block
// whose rank has its bit set in `blocks`.
WRAPPER void tma_multicast(uint32_t destination, const TensorMap& map, int row, int col,
                           Barrier& barrier, uint16_t blocks);
WRAPPER void tma_multicast(uint32_t destination, const TensorMap& map, int layer, int row, int col,
                           Barrier& barrier, uint16_t blocks);

#ifdef __CUDACC__
#include "common/ptx_device.cuh"
#endif
