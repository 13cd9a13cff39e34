// The state of an emulated launch. Each thread is a fiber, and they take turns on one host thread.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "common/ptx.cuh"
#include "emulator/launch.h"

namespace emulator {

struct Block;
struct Thread;

using Waiters = std::vector<Thread*>;

// Every byte of what has no value yet. It makes a NaN in each floating-point type.
constexpr uint8_t POISON = 0xff;

// ---- What tells a race in shared memory ----

// An actor is a thread, or the TMA copies that report to one barrier. For each actor, a clock holds
// the time up to which barriers have put its accesses before the clock's owner.
using Clock = std::vector<uint32_t>;

struct alignas(8) Stamp {
    uint32_t time;
    uint16_t actor;
    uint16_t bytes;  // One bit for each byte of the word.
};

// The last accesses to four bytes of shared memory.
struct History {
    Stamp write, read;
};

// ---- Work that is under way ----

struct AsyncCopy {
    uint32_t offset, bytes;
    int group;
    uint8_t data[sizeof(float4)];
};

struct BoxCopy {
    uint32_t offset;
    MapFields map;
    int row, col;
};

struct BarrierState {
    uint32_t offset;
    int arrivals, missing_arrivals;
    int missing_bytes = 0;
    int parity = 0;  // Of the phase that is open.
    bool fenced = false;
    Clock arrived = {}, completed = {};
    std::vector<BoxCopy> copies = {};
    Waiters waiters = {};
};

struct Warp {
    uint32_t alive = 0, waiting = 0;  // Masks of lanes.
    std::array<uint64_t, WARP_SIZE> offered, received;
    std::array<uint32_t, WARP_SIZE> masks, sources;
    Clock synced;  // Of the lanes, when they last came to __syncwarp.
    Waiters waiters;
};

// ---- Threads, blocks and the grid ----

struct Thread {
    Block* block;
    uint32_t index;
    int registers;
    Fiber* fiber = nullptr;
    const Suspender* suspender = nullptr;
    uintptr_t stack_top = 0;
    bool exited = false;
    Clock clock = {};
    std::vector<AsyncCopy> copies = {};
    int committed_groups = 0;
};

struct Grid {
    const Launch& launch;
    void (*kernel)();
    uint64_t random_state;
    Waiters flag_waiters = {};
    bool change_block = false, failed = false, deadlocked = false;

    size_t random_below(size_t bound);
};

struct Block {
    Grid& grid;
    uint32_t index;

    uint8_t* shared = nullptr;  // Within the arena.
    uint32_t shared_bytes = 0;
    std::vector<uint8_t> arena = {};
    std::vector<History> history = {};
    uint32_t now = 1;        // It moves on at each arrival on a barrier.
    uint32_t last_sync = 0;  // All accesses up to this time are before all later ones.
    Clock raised = {};       // Of the block's threads, when they last raised a flag.

    std::vector<Thread> threads = {};
    std::vector<Warp> warps = {};
    std::deque<BarrierState> barriers = {};
    Waiters ready = {}, at_sync = {}, short_of_registers = {};
    uint32_t alive = 0, synced = 0;
    int spare_registers = 0;

    ~Block();
};

extern __thread Thread* current __attribute__((tls_model("initial-exec")));

// ---- scheduler.cpp ----

[[gnu::format(printf, 1, 2)]] std::string text(const char* format, ...);

// Ends the launch, with words that go on from "thread 3 of block 0".
[[noreturn]] void fault(const std::string& words);

// Gives the other threads a chance to overtake this one.
void yield();

// Suspends this thread until `wake`. Returns false if that can never come.
bool sleep_on(Waiters& waiters);
void wake(Waiters& waiters);
void report_stuck(const std::string& words);

// As sleep_on. In a deadlock, `awaited` gives the words that go on from "waiting".
template <typename Awaited>
void wait_on(Waiters& waiters, Awaited awaited) {
    if (!sleep_on(waiters)) report_stuck(awaited());
}

// ---- memory.cpp ----

enum Use { Read, Write };

// These fault on an access that the thread may not make.
void use_global(Use use, uintptr_t address, size_t bytes);
void use_shared(Use use, uint32_t offset, size_t bytes);
void check_alignment(const char* what, uint64_t address, size_t alignment);

// From the form that shared_address gives.
uint32_t shared_offset(uint32_t address);

// Poisons the destination of an asynchronous copy, and bars it to everyone until `land`.
void take_off(uint32_t offset, size_t bytes);
void land(uint32_t offset, const void* data, size_t bytes, uint32_t actor);

// ---- copies.cpp ----

// Delivers one of the barrier's TMA copies, as `actor`, and returns its bytes.
int land_box(BarrierState& barrier, uint32_t actor);

// ---- barriers.cpp ----

BarrierState& state_of(Barrier& barrier);

}  // namespace emulator
