//! Turns views into addresses, and takes part in cudarc's ordering of buffers between streams.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::matrix::{Memory, MemoryMut};
use crate::{Error, Result};

/// One call's access to its buffers.
pub struct Access<'a> {
    stream: &'a CudaStream,
    /// cudarc gives out an address only by having a stream wait on the buffer's events, which would
    /// break a graph capture. During one, this stream takes the waits, and nothing is recorded.
    bystander: Option<Arc<CudaStream>>,
}

/// Hold it until the work is on the stream: dropping it tells other streams what to wait for.
pub struct Claim<'a> {
    pub address: u64,
    _guard: Option<SyncOnDrop<'a>>,
}

impl<'a> Access<'a> {
    pub fn new(stream: &'a CudaStream) -> Result<Self> {
        let context = stream.context();
        context.bind_to_thread()?;
        let bystander = (context.is_managing_stream_synchronization()
            && stream.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE)
            .then(|| context.new_stream());
        Ok(Self { stream, bystander: bystander.transpose()? })
    }

    pub fn read<'s>(&'s self, argument: &'static str, memory: Memory<'s>) -> Result<Claim<'s>> {
        match memory {
            Memory::Foreign(address) => Ok(Claim { address, _guard: None }),
            Memory::Buffer(buffer) => {
                self.check_context(argument, buffer.home())?;
                Ok(self.claim(buffer.read_on(self.waiter())))
            }
        }
    }

    pub fn write<'s>(&'s self, argument: &'static str, memory: MemoryMut<'s>) -> Result<Claim<'s>> {
        match memory {
            MemoryMut::Foreign(address) => Ok(Claim { address, _guard: None }),
            MemoryMut::Buffer(buffer) => {
                self.check_context(argument, buffer.home())?;
                Ok(self.claim(buffer.write_on(self.waiter())))
            }
        }
    }

    fn waiter(&self) -> &CudaStream {
        self.bystander.as_deref().unwrap_or(self.stream)
    }

    fn claim<'s>(&self, (address, guard): (u64, SyncOnDrop<'s>)) -> Claim<'s> {
        if self.bystander.is_none() {
            return Claim { address, _guard: Some(guard) };
        }
        std::mem::forget(guard);
        Claim { address, _guard: None }
    }

    fn check_context(&self, argument: &'static str, home: &CudaStream) -> Result<()> {
        let (own, other) = (self.stream.context(), home.context());
        // Two `CudaContext`s on one GPU are equal, but each tracks only its own streams.
        if Arc::ptr_eq(own, other) {
            return Ok(());
        }
        let (own, other) = (own.ordinal(), other.ordinal());
        let reason = format!(
            "its buffer belongs to another CudaContext (GPU {other}) than the stream (GPU {own})"
        );
        Err(Error::invalid(argument, reason))
    }
}
