//! Memory of a [`LabDevice`], whichever kind that is.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr, ValidAsZeroBits};

use super::host::filled;
use super::lab_device::LabDevice;
use crate::backend::Scratch;
use crate::backend::emulator::HostMemory;
use crate::lab::{LabError, Result};
use crate::matrix::{Address, AnyMut, AnyRef, Extent, Memory, MemoryMut};
use crate::{Element, Error};

pub struct DeviceBuffer<T> {
    storage: Storage<T>,
    pub(super) len: usize,
}

enum Storage<T> {
    Gpu(CudaSlice<T>),
    Host(HostMemory),
}

impl<T: Pod + DeviceRepr + ValidAsZeroBits> DeviceBuffer<T> {
    pub fn zeros(device: &LabDevice, len: usize) -> Result<Self> {
        let storage = match &device.stream {
            Some(stream) => Storage::Gpu(on_gpu(stream, len)?),
            None => Storage::Host(HostMemory::new(len.saturating_mul(size_of::<T>()))?),
        };
        Ok(Self { storage, len })
    }

    pub fn holding(device: &LabDevice, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(device, values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    pub fn address(&self) -> u64 {
        match &self.storage {
            Storage::Gpu(slice) => slice.device_ptr(slice.stream()).0,
            Storage::Host(memory) => memory.address(),
        }
    }

    /// Overwrites the elements from `start` on, and waits until that is done.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let range = self.range(start, values.len())?;
        match &mut self.storage {
            Storage::Gpu(slice) => {
                let stream = slice.stream().clone();
                stream.memcpy_htod(values, &mut slice.slice_mut(range))?;
                stream.synchronize()?;
            }
            Storage::Host(memory) => {
                bytemuck::cast_slice_mut(memory.bytes_mut())[range].copy_from_slice(values);
            }
        }
        Ok(())
    }

    /// Waits for the work that is under way, and copies out the elements from `start` on.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let range = self.range(start, values.len())?;
        match &self.storage {
            Storage::Gpu(slice) => {
                slice.stream().memcpy_dtoh(&slice.slice(range), values)?;
                slice.stream().synchronize()?;
            }
            Storage::Host(memory) => {
                values.copy_from_slice(&bytemuck::cast_slice(memory.bytes())[range]);
            }
        }
        Ok(())
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = filled(self.len, T::zeroed())?;
        self.read(0, &mut values)?;
        Ok(values)
    }

    fn range(&self, start: usize, len: usize) -> Result<Range<usize>> {
        match start.checked_add(len) {
            Some(end) if end <= self.len => Ok(start..end),
            _ => Err(LabError::Run(format!("{len} elements from {start} lie outside a buffer"))),
        }
    }
}

impl<T: Element> DeviceBuffer<T> {
    pub(super) fn view(&self, extent: Extent) -> crate::Result<AnyRef<'_>> {
        let memory = match &self.storage {
            Storage::Gpu(slice) => Memory::Buffer(slice),
            Storage::Host(memory) => Memory::Bare(Address::Host(memory.address())),
        };
        extent.check_fits(self.len)?;
        Ok(AnyRef { memory, extent, dtype: T::DTYPE })
    }

    pub(super) fn view_mut(&mut self, extent: Extent) -> crate::Result<AnyMut<'_>> {
        let memory = match &mut self.storage {
            Storage::Gpu(slice) => MemoryMut::Buffer(slice),
            Storage::Host(memory) => MemoryMut::Bare(Address::Host(memory.address())),
        };
        extent.check_fits(self.len)?;
        Ok(AnyMut { memory, extent, dtype: T::DTYPE })
    }
}

/// Zeroed memory, or a failure that says how much was missing.
fn on_gpu<T: DeviceRepr + ValidAsZeroBits>(
    stream: &Arc<CudaStream>,
    len: usize,
) -> Result<CudaSlice<T>> {
    let context = stream.context();
    let (bytes, total) = (len as f64 * size_of::<T>() as f64, context.total_mem()? as f64);
    if bytes < total {
        match stream.alloc_zeros(len.max(1)).map_err(Error::from) {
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
