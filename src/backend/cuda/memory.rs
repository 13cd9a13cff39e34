//! The driver's memory pools. One that is done with is emptied and kept for the next handle.
//!
//! None is ever destroyed. If a stream is destroyed while it has a free pending, and then the pool
//! is, driver 580 may crash or hang, at once or in a later call.

use std::ptr;
use std::sync::Mutex;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUdevice, CUmemPoolProps, CUmemoryPool};

use super::capture::Relaxed;
use super::loader::Handle;
use crate::lock::lock;

/// A pool belongs to its device, and outlives any context.
static IDLE: Mutex<Vec<(CUdevice, usize, Handle<CUmemoryPool>)>> = Mutex::new(Vec::new());

/// A pool that keeps all its memory until this is dropped.
#[doc(hidden)]
pub struct PoolMemory {
    device: CUdevice,
    most_bytes: usize,
    handle: Handle<CUmemoryPool>,
}

impl PoolMemory {
    /// With a limit of 0 it may grow until the device is full.
    pub fn new(device: CUdevice, most_bytes: usize) -> Result<Self, DriverError> {
        let _relaxed = Relaxed::new()?;
        let idle =
            lock(&IDLE).extract_if(.., |pool| (pool.0, pool.1) == (device, most_bytes)).next();
        let handle = idle.map_or_else(|| create(device, most_bytes), |pool| Ok(pool.2))?;
        let memory = Self { device, most_bytes, handle };
        memory.keep_up_to(u64::MAX)?;
        Ok(memory)
    }

    pub fn handle(&self) -> CUmemoryPool {
        self.handle.0
    }

    /// What is free beyond that goes back to the device when a stream is next waited for.
    fn keep_up_to(&self, mut bytes: u64) -> Result<(), DriverError> {
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pool is live, and this attribute is a u64.
        unsafe { sys::cuMemPoolSetAttribute(self.handle.0, threshold, (&raw mut bytes).cast()) }
            .result()
    }
}

impl Drop for PoolMemory {
    fn drop(&mut self) {
        let _relaxed = Relaxed::new();
        // SAFETY: the pool is live, and this releases only what no work uses any more.
        let trim = |()| unsafe { sys::cuMemPoolTrimTo(self.handle.0, 0) }.result();
        if self.keep_up_to(0).and_then(trim).is_ok() {
            lock(&IDLE).push((self.device, self.most_bytes, self.handle));
        }
    }
}

fn create(device: CUdevice, most_bytes: usize) -> Result<Handle<CUmemoryPool>, DriverError> {
    let mut handle = ptr::null_mut();
    // SAFETY: zero is a valid value of every field. A location is a type and a device number,
    // whose field has another name under some CUDA releases, so it is written as two integers.
    // The limit follows the pointer for Windows, where older releases have reserved bytes.
    unsafe {
        let mut properties: CUmemPoolProps = std::mem::zeroed();
        properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        let on_device = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32;
        properties.location =
            std::mem::transmute::<[i32; 2], sys::CUmemLocation>([on_device, device]);
        let for_windows = std::mem::offset_of!(CUmemPoolProps, win32SecurityAttributes);
        (&raw mut properties).byte_add(for_windows).cast::<usize>().add(1).write(most_bytes);
        sys::cuMemPoolCreate(&mut handle, &properties).result()?;
    }
    Ok(Handle(handle))
}
