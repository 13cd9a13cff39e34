//! The stream-ordered pool that workspaces come from when the caller supplies none.

use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::{CudaStream, DriverError, sys};

use super::capture::Relaxed;
use super::memory::PoolMemory;
use crate::backend::Allocation;
use crate::lock::lock;

/// Keeps its memory between calls. It is the handle's own, so the device's default pool is left as
/// the caller set it.
pub struct Pool {
    memory: Arc<PoolMemory>,
    stream: Arc<CudaStream>,
    /// The last call's workspace, which spares the next one two calls of the driver. All the work
    /// that uses it is already on the stream.
    spare: Mutex<Option<Block>>,
    /// False for CUDA's per-thread stream, which is another stream on each thread, and for a lent
    /// one, which may be gone by the time that a spare is to be freed.
    keeps_spare: bool,
}

#[derive(Clone, Copy)]
struct Block {
    address: u64,
    bytes: u64,
}

/// Free for other work once the stream reaches the point at which it was dropped. Under graph
/// capture it belongs to the graph.
pub struct PoolAllocation<'a> {
    block: Block,
    pool: &'a Pool,
    becomes_spare: bool,
}

impl Pool {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self, DriverError> {
        let context = stream.context();
        let memory = Arc::new(PoolMemory::new(context.cu_device(), 0)?);
        let keeps_spare = stream.cu_stream() != context.per_thread_stream().cu_stream();
        Ok(Self { memory, stream, spare: Mutex::default(), keeps_spare })
    }

    /// The same memory, for work on another stream of the context.
    pub fn on_lent(&self, stream: Arc<CudaStream>) -> Self {
        Self { memory: self.memory.clone(), stream, spare: Mutex::default(), keeps_spare: false }
    }

    pub fn allocate(&self, bytes: u64) -> Result<PoolAllocation<'_>, DriverError> {
        let becomes_spare = self.keeps_spare && !self.is_capturing()?;
        match becomes_spare.then(|| lock(&self.spare).take()).flatten() {
            Some(block) if block.bytes >= bytes => {
                return Ok(PoolAllocation { block, pool: self, becomes_spare });
            }
            too_small => self.free(too_small),
        }
        let (mut address, stream) = (0, self.stream.cu_stream());
        // SAFETY: the pool and the stream are live.
        unsafe {
            sys::cuMemAllocFromPoolAsync(&mut address, bytes as usize, self.memory.handle(), stream)
        }
        .result()?;
        Ok(PoolAllocation { block: Block { address, bytes }, pool: self, becomes_spare })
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

impl Allocation for PoolAllocation<'_> {
    fn address(&self) -> u64 {
        self.block.address
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(spare) = lock(&self.spare).take() {
            let _relaxed = Relaxed::new();
            // A graph cannot free what it did not allocate. The block then goes with the process.
            match self.is_capturing() {
                Ok(false) => self.free(Some(spare)),
                other => self.stream.context().record_err(other),
            }
        }
    }
}

impl Drop for PoolAllocation<'_> {
    fn drop(&mut self) {
        // Another thread's call may have left a spare meanwhile.
        self.pool.free(match self.becomes_spare {
            true => lock(&self.pool.spare).replace(self.block),
            false => Some(self.block),
        });
    }
}
