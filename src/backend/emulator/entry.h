// What goes in front of a kernel's source to make it a program for the emulator.
#pragma once

#include <utility>

#include "common/ptx.cuh"

// The compiler's sanitizers put a call before each access. These names send the calls to
// memory.cpp, and leave the real sanitizers' own names free for a program that uses them.
#define HOOK(theirs, ours) asm(".set " #theirs ", gemm_ladder_" #ours)
#define SIZED_HOOKS(bytes)                 \
    HOOK(__tsan_read##bytes, read##bytes); \
    HOOK(__tsan_write##bytes, write##bytes)
SIZED_HOOKS(1);
SIZED_HOOKS(2);
SIZED_HOOKS(4);
SIZED_HOOKS(8);
SIZED_HOOKS(16);
HOOK(__tsan_read_range, read);
HOOK(__tsan_write_range, write);
HOOK(__tsan_init, ignore);
HOOK(__ubsan_handle_type_mismatch_v1_abort, misaligned);
HOOK(__ubsan_handle_out_of_bounds_abort, bad_index);
HOOK(__ubsan_handle_divrem_overflow_abort, bad_division);
HOOK(memcpy, copy);
HOOK(memmove, copy);
HOOK(memset, fill);
#undef SIZED_HOOKS
#undef HOOK

namespace emulator {

struct LaunchRecord;
void run(const LaunchRecord& launch, void (*kernel)());
void copy_argument(size_t index, void* to, size_t bytes);
void start_copy(uint32_t destination, const void* source, uint32_t bytes, uint32_t copied);
void wait_for_copies(int pending_groups);
void wait_for_stores(int pending_groups);
void set_registers(int count, bool more);

namespace {

// The arguments lie in the host's memory, which the kernel itself may not read.
template <typename T>
[[gnu::noinline]] T argument(size_t index) {
    T value;
    copy_argument(index, &value, sizeof(value));
    return value;
}

template <auto ENTRY>
struct Launcher;

template <typename... Parameters, void (*ENTRY)(Parameters...)>
struct Launcher<ENTRY> {
    static void call() { call_with(std::index_sequence_for<Parameters...>()); }

    template <size_t... INDEX>
    static void call_with(std::index_sequence<INDEX...>) {
        ENTRY(argument<Parameters>(INDEX)...);
    }
};

}  // namespace
}  // namespace emulator

// Defines the function through which the host launches an entry point.
#define EMULATE(entry)                                                                 \
    extern "C" __attribute__((visibility("default"))) void gemm_ladder_launch_##entry( \
        const emulator::LaunchRecord& launch) {                                        \
        emulator::run(launch, emulator::Launcher<entry>::call);                        \
    }

// The wrappers that are templates. The others are in the .cpp files.

template <int BYTES, bool AHEAD>
DEVICE void cp_async(uint32_t destination, const void* source, bool inside) {
    emulator::start_copy(destination, source, BYTES, inside ? BYTES : 0);
}

template <int PENDING>
DEVICE void cp_async_wait() {
    emulator::wait_for_copies(PENDING);
}

template <int PENDING>
DEVICE void tma_store_wait() {
    emulator::wait_for_stores(PENDING);
}

template <int COUNT>
DEVICE void give_up_registers() {
    emulator::set_registers(COUNT, /*more=*/false);
}

template <int COUNT>
DEVICE void claim_registers() {
    emulator::set_registers(COUNT, /*more=*/true);
}
