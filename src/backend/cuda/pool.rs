//! The stream-ordered pool that workspaces come from when the caller supplies none.

use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::{self, CUmemPoolProps, CUmemoryPool};
use cudarc::driver::{CudaStream, DriverError};

use super::loader::{Handle, lock};
use crate::backend::Scratch;

/// Keeps its memory between calls. It is the handle's own, so the device's default pool is left as
/// the caller set it.
pub struct Pool {
    handle: Handle<CUmemoryPool>,
    stream: Arc<CudaStream>,
    /// The last call's workspace, which spares the next one two calls of the driver. All the work
    /// that uses it is already on the stream.
    spare: Mutex<Option<Block>>,
    /// False for CUDA's per-thread stream, which is another stream on each thread.
    is_one_stream: bool,
}

#[derive(Clone, Copy)]
struct Block {
    address: u64,
    bytes: u64,
}

/// Free for other work once the stream reaches the point at which it was dropped. Under graph
/// capture it belongs to the graph.
pub struct Allocation<'a> {
    block: Block,
    pool: &'a Pool,
    becomes_spare: bool,
}

impl Pool {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self, DriverError> {
        let (context, mut handle) = (stream.context(), ptr::null_mut());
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
        let is_one_stream = stream.cu_stream() != context.per_thread_stream().cu_stream();
        let pool = Self { handle: Handle(handle), stream, spare: Mutex::default(), is_one_stream };
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut keep_everything = u64::MAX;
        // SAFETY: the pool is live, and this attribute is a u64.
        unsafe { sys::cuMemPoolSetAttribute(handle, threshold, (&raw mut keep_everything).cast()) }
            .result()?;
        Ok(pool)
    }

    pub fn allocate(&self, bytes: u64) -> Result<Allocation<'_>, DriverError> {
        let becomes_spare = self.is_one_stream && !self.is_capturing()?;
        match becomes_spare.then(|| lock(&self.spare).take()).flatten() {
            Some(block) if block.bytes >= bytes => {
                return Ok(Allocation { block, pool: self, becomes_spare });
            }
            too_small => self.free(too_small),
        }
        let (mut address, stream) = (0, self.stream.cu_stream());
        // SAFETY: the pool and the stream are live.
        unsafe {
            sys::cuMemAllocFromPoolAsync(&mut address, bytes as usize, self.handle.0, stream)
        }
        .result()?;
        Ok(Allocation { block: Block { address, bytes }, pool: self, becomes_spare })
    }

    fn is_capturing(&self) -> Result<bool, DriverError> {
        Ok(self.stream.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn free(&self, block: Option<Block>) {
        let Some(Block { address, .. }) = block else { return };
        // SAFETY: all the work that uses it is earlier on the same stream.
        let freed = unsafe { sys::cuMemFreeAsync(address, self.stream.cu_stream()) };
        self.stream.context().record_err(freed.result());
    }
}

impl Scratch for Allocation<'_> {
    fn address(&self) -> u64 {
        self.block.address
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(spare) = lock(&self.spare).take() {
            // A graph cannot free what it did not allocate. The block then goes with the context.
            match self.is_capturing() {
                Ok(false) => self.free(Some(spare)),
                other => self.stream.context().record_err(other),
            }
        }
        // SAFETY: the driver keeps the pool's memory until all of it has been freed.
        unsafe { sys::cuMemPoolDestroy(self.handle.0) };
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // Another thread's call may have left a spare meanwhile.
        self.pool.free(match self.becomes_spare {
            true => lock(&self.pool.spare).replace(self.block),
            false => Some(self.block),
        });
    }
}
