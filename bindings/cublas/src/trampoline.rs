//! Exported functions that jump to another, which a router picks by who the caller is.
//!
//! The target finds the arguments and the return address as the caller left them. That serves any
//! signature without floats by value, and `dlsym`, whose answer depends on the return address.

/// Defines the function `$name`. `$router` takes its first two arguments, the return address and
/// `$index`, and returns the target's address.
macro_rules! trampoline {
    ($name:ident, $router:path, $index:expr) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            // The push of rax aligns the stack.
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                "mov rdx, [rsp + 56]",
                "mov ecx, {index}",
                "call {router}",
                "mov r11, rax",
                "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                "jmp r11",
                index = const $index,
                router = sym $router,
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "stp x29, x30, [sp, -80]!",
                "stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]; stp x4, x5, [sp, 48]; stp x6, x7, [sp, 64]",
                "mov x2, x30",
                "mov x3, {index}",
                "bl {router}",
                "mov x16, x0",
                "ldp x0, x1, [sp, 16]; ldp x2, x3, [sp, 32]; ldp x4, x5, [sp, 48]; ldp x6, x7, [sp, 64]",
                "ldp x29, x30, [sp], 80",
                "br x16",
                index = const $index,
                router = sym $router,
            );
        }
    };
}

pub(crate) use trampoline;
