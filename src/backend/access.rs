//! Turns views into addresses, and takes part in cudarc's ordering of buffers between streams.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::{CudaStream, SyncOnDrop};

use super::cuda::capture::Relaxed;
use crate::matrix::{Address, AnyMut, AnyRef, Memory, MemoryMut, Operand};
use crate::{Error, Result};

/// One call's access to its buffers. While it lives, the call breaks no other thread's capture.
pub struct Access<'a> {
    /// None on the emulator.
    stream: Option<&'a CudaStream>,
    /// cudarc gives out an address only by having a stream wait on the buffer's events, which would
    /// break a graph capture. During one, this stream takes the waits, and nothing is recorded.
    bystander: Option<Arc<CudaStream>>,
    _relaxed: Option<Relaxed>,
}

/// Hold it until the work is on the stream: dropping it tells other streams what to wait for.
pub struct Claim<'a> {
    pub address: u64,
    _guard: Option<SyncOnDrop<'a>>,
}

impl<'a> Access<'a> {
    pub fn new(stream: Option<&'a CudaStream>) -> Result<Self> {
        let Some(current) = stream else {
            return Ok(Self { stream, bystander: None, _relaxed: None });
        };
        let context = current.context();
        context.bind_to_thread()?;
        let relaxed = Relaxed::new()?;
        let bystander = (context.is_managing_stream_synchronization()
            && current.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE)
            .then(|| context.new_stream());
        Ok(Self { stream, bystander: bystander.transpose()?, _relaxed: Some(relaxed) })
    }

    /// Makes the context current again, after code that may have changed it.
    pub fn rebind(&self) -> Result<()> {
        Ok(self.stream.map_or(Ok(()), |stream| stream.context().bind_to_thread())?)
    }

    /// Where a view that the call reads lies.
    pub fn input<'s>(
        &'s self,
        argument: &'static str,
        view: AnyRef<'s>,
    ) -> Result<(Operand, Claim<'s>)> {
        let claim = match view.memory {
            Memory::Bare(address) => self.bare(argument, address)?,
            Memory::Buffer(buffer) => {
                self.claim(buffer.read_on(self.waiter(argument, buffer.home())?))
            }
        };
        Ok((Operand { base: claim.address, extent: view.extent, dtype: view.dtype }, claim))
    }

    /// The same for one that it writes.
    pub fn output<'s>(
        &'s self,
        argument: &'static str,
        view: &'s mut AnyMut,
    ) -> Result<(Operand, Claim<'s>)> {
        let claim = self.write(argument, view.memory.reborrow())?;
        Ok((Operand { base: claim.address, extent: view.extent, dtype: view.dtype }, claim))
    }

    pub fn write<'s>(&'s self, argument: &'static str, memory: MemoryMut<'s>) -> Result<Claim<'s>> {
        match memory {
            MemoryMut::Bare(address) => self.bare(argument, address),
            MemoryMut::Buffer(buffer) => {
                let waiter = self.waiter(argument, buffer.home())?;
                Ok(self.claim(buffer.write_on(waiter)))
            }
        }
    }

    fn bare(&self, argument: &'static str, address: Address) -> Result<Claim<'_>> {
        match (address, self.stream) {
            (Address::Host(_), Some(_)) => Err(Error::invalid(argument, "it is host memory")),
            (Address::Host(address) | Address::Foreign(address), _) => {
                Ok(Claim { address, _guard: None })
            }
        }
    }

    fn claim<'s>(&self, (address, guard): (u64, SyncOnDrop<'s>)) -> Claim<'s> {
        if self.bystander.is_none() {
            return Claim { address, _guard: Some(guard) };
        }
        std::mem::forget(guard);
        Claim { address, _guard: None }
    }

    /// The stream that is to wait for a buffer from `home`.
    fn waiter(&self, argument: &'static str, home: &CudaStream) -> Result<&CudaStream> {
        let stream = self.stream.ok_or_else(|| Error::invalid(argument, "it is GPU memory"))?;
        let (ours, other) = (stream.context(), home.context());
        // Two `CudaContext`s on one GPU are equal, but each tracks only its own streams.
        if Arc::ptr_eq(ours, other) {
            return Ok(self.bystander.as_deref().unwrap_or(stream));
        }
        let (ours, other) = (ours.ordinal(), other.ordinal());
        let reason = format!(
            "its buffer belongs to another CudaContext (GPU {other}) than the stream (GPU {ours})"
        );
        Err(Error::invalid(argument, reason))
    }
}
