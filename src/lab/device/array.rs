//! Elements in the memory of a [`LabDevice`], whichever kind that is.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::lab_device::LabDevice;
use crate::Error;
use crate::backend::Allocation;
use crate::backend::emulator::HostMemory;
use crate::lab::case::Dtype;
use crate::lab::{LabError, Result};
use crate::matrix::{Address, AnyMut, AnyRef, Extent, Memory, MemoryMut};

pub struct DeviceArray {
    storage: Storage,
    pub dtype: Dtype,
    pub len: usize,
}

enum Storage {
    Gpu(CudaSlice<u8>),
    Host(HostMemory),
}

impl DeviceArray {
    pub fn zeros(device: &LabDevice, dtype: Dtype, len: usize) -> Result<Self> {
        let storage = match &device.stream {
            Some(stream) => Storage::Gpu(on_gpu(stream, len as f64 * dtype.bytes() as f64)?),
            None => Storage::Host(HostMemory::new(len.saturating_mul(dtype.bytes() as usize))?),
        };
        Ok(Self { storage, dtype, len })
    }

    /// With the bits of these values.
    pub fn copy_of<T: Pod>(device: &LabDevice, dtype: Dtype, values: &[T]) -> Result<Self> {
        let len = size_of_val(values).div_ceil(dtype.bytes() as usize);
        let mut array = Self::zeros(device, dtype, len)?;
        array.upload(0, values)?;
        Ok(array)
    }

    pub fn address(&self) -> u64 {
        match &self.storage {
            Storage::Gpu(slice) => slice.device_ptr(slice.stream()).0,
            Storage::Host(memory) => memory.address(),
        }
    }

    /// Overwrites its bits from the real number at `start` on, and waits until that is done.
    pub fn upload<T: Pod>(&mut self, start: usize, values: &[T]) -> Result<()> {
        let (range, bytes) = (self.range(start, size_of_val(values))?, cast_slice::<T, u8>(values));
        match &mut self.storage {
            Storage::Gpu(slice) => {
                let stream = slice.stream().clone();
                stream.memcpy_htod(bytes, &mut slice.slice_mut(range))?;
                stream.synchronize()?;
            }
            Storage::Host(memory) => memory.bytes_mut()[range].copy_from_slice(bytes),
        }
        Ok(())
    }

    /// Waits for the work that is under way, and copies out its bits from there on.
    pub fn download<T: Pod>(&self, start: usize, values: &mut [T]) -> Result<()> {
        let (range, bytes) =
            (self.range(start, size_of_val(values))?, cast_slice_mut::<T, u8>(values));
        match &self.storage {
            Storage::Gpu(slice) => {
                slice.stream().memcpy_dtoh(&slice.slice(range), bytes)?;
                slice.stream().synchronize()?;
            }
            Storage::Host(memory) => bytes.copy_from_slice(&memory.bytes()[range]),
        }
        Ok(())
    }

    fn range(&self, start: usize, bytes: usize) -> Result<Range<usize>> {
        let first = start.saturating_mul(self.dtype.part().bytes() as usize);
        match first.checked_add(bytes) {
            Some(end) if end <= self.len * self.dtype.bytes() as usize => Ok(first..end),
            _ => Err(LabError::Run(format!("{bytes} bytes from {start} on lie outside an array"))),
        }
    }

    pub fn view(&self, extent: Extent) -> crate::Result<AnyRef<'_>> {
        extent.check_fits(self.len)?;
        let memory = match &self.storage {
            Storage::Gpu(slice) => Memory::Buffer(slice),
            Storage::Host(memory) => Memory::Bare(Address::Host(memory.address())),
        };
        Ok(AnyRef { memory, extent, dtype: self.dtype })
    }

    pub fn view_mut(&mut self, extent: Extent) -> crate::Result<AnyMut<'_>> {
        extent.check_fits(self.len)?;
        let memory = match &mut self.storage {
            Storage::Gpu(slice) => MemoryMut::Buffer(slice),
            Storage::Host(memory) => MemoryMut::Bare(Address::Host(memory.address())),
        };
        Ok(AnyMut { memory, extent, dtype: self.dtype })
    }
}

/// Zeroed memory, or a failure that says how much was missing.
fn on_gpu(stream: &Arc<CudaStream>, bytes: f64) -> Result<CudaSlice<u8>> {
    let (context, total) = (stream.context(), stream.context().total_mem()? as f64);
    if bytes < total {
        match stream.alloc_zeros((bytes as usize).max(1)).map_err(Error::from) {
            Err(Error::OutOfMemory { .. }) => {}
            other => return Ok(other?),
        }
    }
    let [bytes, free, total] = [bytes, context.mem_get_info()?.0 as f64, total].map(|b| b / 1e9);
    Err(LabError::NoRoom(format!(
        "too little GPU memory: one matrix needs {bytes:.1} GB, and {free:.1} of {total:.1} GB are \
         left. Close other programs on the card, or use a smaller product"
    )))
}
