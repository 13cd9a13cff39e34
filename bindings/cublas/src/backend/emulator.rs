//! The program's pointers are the host's, its streams mean nothing, and work is done when a call returns.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gemm_ladder::Result;
use gemm_ladder::cudarc::driver::DriverError;
use gemm_ladder::cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use gemm_ladder::foreign::Device;

use crate::api::Opaque;
use crate::lines::{Lines, Transfer};

pub fn current_gpu() -> Option<usize> {
    Some(0)
}

/// # Safety
/// It needs nothing, unlike a GPU's.
pub unsafe fn device(_: usize, _: Opaque) -> Result<Arc<Device>> {
    Ok(Arc::new(Device::emulated()))
}

/// # Safety
/// It needs nothing, unlike a GPU's.
pub unsafe fn is_capturing(_: Opaque) -> Result<bool> {
    Ok(false)
}

/// # Safety
/// The lines must be the program's memory, and the host's side must have their size.
pub unsafe fn copy(lines: Lines, mut transfer: Transfer, _: Opaque) -> Result<()> {
    let Lines { address, count, length, pitch } = lines;
    for line in 0..count {
        let (there, here) = ((address as usize + line * pitch) as *mut u8, line * length);
        // SAFETY: the caller vouches for both sides.
        unsafe {
            match &mut transfer {
                Transfer::Into(bytes) => ptr::copy(there, bytes[here..].as_mut_ptr(), length),
                Transfer::From(bytes) => ptr::copy(bytes[here..].as_ptr(), there, length),
            }
        }
    }
    Ok(())
}

pub fn budget(memory: u64) -> u64 {
    memory
}

/// By all threads together.
static LEASED: AtomicU64 = AtomicU64::new(0);

pub struct Lease(Vec<u8>);

impl Lease {
    /// # Safety
    /// It needs nothing, unlike a GPU's.
    pub unsafe fn new(_: usize, cap: u64, _: Opaque, bytes: u64) -> Result<Self> {
        let within = |leased| Some(leased + bytes).filter(|&all| all <= cap);
        LEASED
            .fetch_update(Relaxed, Relaxed, within)
            .or(Err(DriverError(CUDA_ERROR_OUT_OF_MEMORY)))?;
        Ok(Self(vec![0xff; bytes as usize]))
    }

    pub fn address(&mut self) -> u64 {
        self.0.as_mut_ptr() as u64
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        LEASED.fetch_sub(self.0.len() as u64, Relaxed);
    }
}
