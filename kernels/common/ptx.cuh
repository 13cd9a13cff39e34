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

// ---- Shared memory ----

// The block's shared memory, aligned to 128 bytes.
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

// ---- cp.async: global to shared memory, without passing through registers ----

// Starts copying four floats. Both addresses are multiples of 16 bytes.
WRAPPER void cp_async_quad(uint32_t destination, const float* source);

// Starts copying one float. If `inside` is false it writes zero and does not read `source`.
WRAPPER void cp_async_float(uint32_t destination, const float* source, bool inside);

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

// Waits until the latest phase of this parity is complete. A new barrier counts as having
// completed a phase of parity 1.
WRAPPER void barrier_wait(Barrier& barrier, int parity);

// ---- Flags in global memory, between blocks ----

// Adds one to `flag`. Whoever sees the new count also sees this thread's earlier writes.
WRAPPER void flag_raise(uint32_t* flag);

// Waits until `flag` has been raised `count` times.
WRAPPER void flag_wait(const uint32_t* flag, uint32_t count);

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

// Lower or raise each thread's registers to COUNT. All four warps of a warpgroup call together.
template <int COUNT>
WRAPPER void give_up_registers();
template <int COUNT>
WRAPPER void claim_registers();

#ifdef __CUDACC__
#include "common/ptx_device.cuh"
#endif
