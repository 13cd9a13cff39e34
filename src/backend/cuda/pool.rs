//! The stream-ordered pool that workspaces come from when the caller supplies none.

use std::ptr;

use cudarc::driver::sys::{self, CUmemPoolProps, CUmemoryPool};
use cudarc::driver::{CudaContext, CudaStream, DriverError};

use super::loader::Handle;
use crate::backend::Scratch;

/// Keeps its memory between calls. It is the handle's own, so the device's default pool is left as
/// the caller set it.
pub struct Pool(Handle<CUmemoryPool>);

/// Goes back to the pool when the stream reaches the point at which it was dropped. Under graph
/// capture it belongs to the graph.
pub struct Allocation<'a> {
    address: u64,
    stream: &'a CudaStream,
}

impl Pool {
    pub fn new(context: &CudaContext) -> Result<Self, DriverError> {
        let mut handle = ptr::null_mut();
        // SAFETY: zero is a valid value of every field. A location is a type and a device number,
        // whose field has another name under some CUDA releases, so it is written as two integers.
        unsafe {
            let mut properties: CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let on_device = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32;
            properties.location = std::mem::transmute::<[i32; 2], sys::CUmemLocation>([
                on_device,
                context.cu_device(),
            ]);
            sys::cuMemPoolCreate(&mut handle, &properties).result()?;
        }
        let pool = Self(Handle(handle));
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut keep_everything = u64::MAX;
        // SAFETY: the pool is live, and this attribute is a u64.
        unsafe { sys::cuMemPoolSetAttribute(handle, threshold, (&raw mut keep_everything).cast()) }
            .result()?;
        Ok(pool)
    }

    pub fn allocate<'a>(
        &self,
        bytes: u64,
        stream: &'a CudaStream,
    ) -> Result<Allocation<'a>, DriverError> {
        let mut address = 0;
        // SAFETY: the pool and the stream are live.
        unsafe {
            sys::cuMemAllocFromPoolAsync(&mut address, bytes as usize, self.0.0, stream.cu_stream())
        }
        .result()?;
        Ok(Allocation { address, stream })
    }
}

impl Scratch for Allocation<'_> {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the driver keeps the pool's memory until the frees that are in flight are done.
        unsafe { sys::cuMemPoolDestroy(self.0.0) };
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: all the work that uses it is earlier on the same stream.
        let freed = unsafe { sys::cuMemFreeAsync(self.address, self.stream.cu_stream()) };
        self.stream.context().record_err(freed.result());
    }
}
