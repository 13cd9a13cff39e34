// The threads' stacks, and the change from one to another. A launch changes stacks at every barrier
// and shuffle of every thread, so that is a handful of instructions and no system call.

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "emulator/machine.h"

// Pushes the registers that a call must preserve, and pops those of the other stack.
asm(R"(
    .pushsection .text
    .hidden change_stack
    .globl change_stack
change_stack:)"
#ifdef __x86_64__
    R"(
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi); mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret)"
#elif defined(__aarch64__)
    R"(
    stp d8, d9, [sp, -160]!; stp d10, d11, [sp, 16]; stp d12, d13, [sp, 32]; stp d14, d15, [sp, 48]
    stp x19, x20, [sp, 64]; stp x21, x22, [sp, 80]; stp x23, x24, [sp, 96]; stp x25, x26, [sp, 112]
    stp x27, x28, [sp, 128]; stp x29, x30, [sp, 144]
    mov x2, sp; str x2, [x0]; mov sp, x1
    ldp x27, x28, [sp, 128]; ldp x29, x17, [sp, 144]
    ldp x19, x20, [sp, 64]; ldp x21, x22, [sp, 80]; ldp x23, x24, [sp, 96]; ldp x25, x26, [sp, 112]
    ldp d10, d11, [sp, 16]; ldp d12, d13, [sp, 32]; ldp d14, d15, [sp, 48]; ldp d8, d9, [sp], 160
    mov x30, xzr; ret x17)"
#else
#error "the emulator runs on x86-64 and AArch64"
#endif
    "\n.popsection");

namespace emulator {
namespace {

// A kernel's locals take a few kilobytes, and reporting a fault a few more.
constexpr size_t STACK_BYTES = 128 << 10;

// Mapping a stack takes far longer than most threads run, so a launch leaves its own to the next.
std::mutex spare_lock;
auto& spare_stacks = *new std::vector<std::vector<void**>>;

}  // namespace

Stacks::Stacks() {
    const std::lock_guard lock(spare_lock);
    if (spare_stacks.empty()) return;
    idle = std::move(spare_stacks.back());
    spare_stacks.pop_back();
}

Stacks::~Stacks() {
    const std::lock_guard lock(spare_lock);
    spare_stacks.push_back(std::move(idle));
}

// Each starts some cache lines below the last. Or else the frames of a block's threads would
// compete for a few sets of the processor's caches.
void** Stacks::take() {
    static std::atomic<size_t> count;
    if (idle.empty()) {
        void* low = mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (low == MAP_FAILED || mprotect(low, getpagesize(), PROT_NONE) != 0) return nullptr;
        return static_cast<void**>(low) + (STACK_BYTES - count++ * 64 % 4096) / sizeof(void*);
    }
    void** top = idle.back();
    return idle.pop_back(), top;
}

// With no caller, at which a backtrace ends.
void* first_frame(void** top, void (*body)()) {
#ifdef __x86_64__
    top[-1] = nullptr, top[-2] = reinterpret_cast<void*>(body);
    return top - 8;
#else
    top[-1] = reinterpret_cast<void*>(body);
    return top - 20;
#endif
}

}  // namespace emulator
