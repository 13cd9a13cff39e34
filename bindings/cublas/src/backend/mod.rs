//! Where the calls that are taken run: on the program's GPU, or for the tests on the emulator.

#[cfg(feature = "emulator")]
mod emulator;
#[cfg(not(feature = "emulator"))]
mod gpu;
#[cfg(not(feature = "emulator"))]
mod workspace;

#[cfg(feature = "emulator")]
pub use emulator::{Lease, budget, copy, current_gpu, device, is_capturing};
#[cfg(not(feature = "emulator"))]
pub use {
    gemm_ladder::foreign::current_gpu,
    gpu::{copy, device, is_capturing},
    workspace::{Lease, budget},
};
