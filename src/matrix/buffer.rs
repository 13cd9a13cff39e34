//! The memory behind a view.

use std::fmt;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};

use crate::{Error, Result};

/// GPU memory that a [`MatRef`](crate::MatRef) can borrow: cudarc's `CudaSlice`, `CudaView` and
/// `CudaViewMut`.
pub trait Buffer<T>: sealed::Readable {}

/// GPU memory that a [`MatMut`](crate::MatMut) can borrow: cudarc's `CudaSlice` and `CudaViewMut`.
pub trait BufferMut<T>: Buffer<T> + sealed::Writable {}

// Sealed, because the bounds checks trust what a buffer says of its address and size.
mod sealed {
    use cudarc::driver::{CudaStream, SyncOnDrop};

    pub trait Readable: Send + Sync {
        fn bytes(&self) -> usize;
        fn home(&self) -> &CudaStream;
        /// Has `stream` wait for other streams' writes. The guard tells them of this read.
        fn read_on<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
    }

    pub trait Writable: Readable {
        /// Has `stream` wait for other streams' reads and writes. The guard tells them of this one.
        fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
    }
}

macro_rules! readable {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> Buffer<T> for $buffer {}
        impl<T: Send + Sync> sealed::Readable for $buffer {
            fn bytes(&self) -> usize {
                DeviceSlice::num_bytes(self)
            }
            fn home(&self) -> &CudaStream {
                DeviceSlice::stream(self)
            }
            fn read_on<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.device_ptr(stream)
            }
        }
    )*};
}

macro_rules! writable {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> BufferMut<T> for $buffer {}
        impl<T: Send + Sync> sealed::Writable for $buffer {
            fn write_on<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.device_ptr_mut(stream)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>);

/// Of memory that cudarc does not track.
#[derive(Clone, Copy)]
pub(crate) enum Address {
    /// The maker of the view has vouched that the backend can reach it.
    Foreign(u64),
    /// The emulator's, which a GPU must refuse.
    #[cfg_attr(not(feature = "lab"), allow(dead_code))]
    Host(u64),
}

#[derive(Clone, Copy)]
pub(crate) enum Memory<'a> {
    Buffer(&'a dyn sealed::Readable),
    Bare(Address),
}

pub(crate) enum MemoryMut<'a> {
    Buffer(&'a mut dyn sealed::Writable),
    Bare(Address),
}

impl Memory<'_> {
    /// None for a bare address, where nothing is known beyond the view itself.
    pub fn bytes(&self) -> Option<usize> {
        match self {
            Self::Buffer(buffer) => Some(buffer.bytes()),
            Self::Bare(_) => None,
        }
    }
}

impl MemoryMut<'_> {
    pub fn as_read(&self) -> Memory<'_> {
        match self {
            Self::Buffer(buffer) => Memory::Buffer(&**buffer),
            Self::Bare(address) => Memory::Bare(*address),
        }
    }

    pub fn bytes(&self) -> Option<usize> {
        self.as_read().bytes()
    }

    pub fn reborrow(&mut self) -> MemoryMut<'_> {
        match self {
            Self::Buffer(buffer) => MemoryMut::Buffer(&mut **buffer),
            Self::Bare(address) => MemoryMut::Bare(*address),
        }
    }
}

/// Scratch memory that the caller lends to [`Ladder::gemm_with`](crate::Ladder::gemm_with).
/// It may have any alignment and any contents.
pub struct Workspace<'a> {
    pub(crate) memory: MemoryMut<'a>,
    pub(crate) bytes: usize,
}

impl<'a> Workspace<'a> {
    /// All of `buffer`.
    pub fn new(buffer: &'a mut impl BufferMut<u8>) -> Self {
        Self { bytes: buffer.bytes(), memory: MemoryMut::Buffer(buffer) }
    }

    /// GPU memory that something other than cudarc owns.
    ///
    /// # Errors
    /// If `bytes` is not zero and `pointer` is null, or the range runs past the address space.
    ///
    /// # Safety
    /// The bytes must be memory of the GPU that runs the call, and nothing else may use or free
    /// them until the call has finished on its stream.
    pub unsafe fn from_raw(pointer: *mut u8, bytes: usize) -> Result<Self> {
        if bytes > 0 && (pointer.is_null() || pointer.addr().checked_add(bytes).is_none()) {
            let reason = format!("{pointer:?} cannot hold {bytes} bytes");
            return Err(Error::invalid("pointer", reason));
        }
        Ok(Self { memory: MemoryMut::Bare(Address::Foreign(pointer as u64)), bytes })
    }
}

impl fmt::Debug for Workspace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}
