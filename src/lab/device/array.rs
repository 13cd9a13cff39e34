//! A [`DeviceBuffer`] of any element type.

use bytemuck::{cast_slice, cast_slice_mut};
use half::{bf16, f16};
use rayon::prelude::*;

use super::buffer::DeviceBuffer;
use super::host::{HostArray, PARALLEL_CHUNK, filled};
use super::lab_device::LabDevice;
use crate::lab::Result;
use crate::lab::case::Dtype;
use crate::matrix::{AnyMut, AnyRef, Extent, Order};

/// Converted at a time, so that a large matrix is not held twice.
const PART: usize = 1 << 24;

pub enum DeviceArray {
    F32(DeviceBuffer<f32>),
    F16(DeviceBuffer<f16>),
    Bf16(DeviceBuffer<bf16>),
    F64(DeviceBuffer<f64>),
}

macro_rules! on_buffer {
    ($values:expr, $buffer:ident => $work:expr) => {
        match $values {
            DeviceArray::F32($buffer) => $work,
            DeviceArray::F16($buffer) => $work,
            DeviceArray::Bf16($buffer) => $work,
            DeviceArray::F64($buffer) => $work,
        }
    };
}

impl Extent {
    /// Of the real numbers that a matrix of this type is made of.
    pub(crate) fn in_parts(self, dtype: Dtype) -> Self {
        let ((lines, length), parts) = (self.lines(), dtype.parts());
        let [length, ld, offset, batch_stride] = [length, self.ld, self.offset, self.batch_stride]
            .map(|count| count.saturating_mul(parts));
        let (rows, cols) =
            if self.order == Order::RowMajor { (lines, length) } else { (length, lines) };
        Self { rows, cols, ld, offset, batch_stride, ..self }
    }
}

impl DeviceArray {
    /// Of a complex type, it has twice as many of its parts.
    pub fn zeros(device: &LabDevice, dtype: Dtype, len: usize) -> Result<Self> {
        let len = len.saturating_mul(dtype.parts());
        Ok(match dtype {
            Dtype::F32 | Dtype::C32 => Self::F32(DeviceBuffer::zeros(device, len)?),
            Dtype::F16 => Self::F16(DeviceBuffer::zeros(device, len)?),
            Dtype::Bf16 => Self::Bf16(DeviceBuffer::zeros(device, len)?),
            Dtype::F64 | Dtype::C64 => Self::F64(DeviceBuffer::zeros(device, len)?),
        })
    }

    pub fn holding(device: &LabDevice, dtype: Dtype, values: &[f32]) -> Result<Self> {
        let mut buffer = Self::zeros(device, dtype.part(), values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    pub fn address(&self) -> u64 {
        on_buffer!(self, buffer => buffer.address())
    }

    pub fn copy_of(device: &LabDevice, host: &HostArray) -> Result<Self> {
        let mut buffer = Self::zeros(device, host.dtype, host.count())?;
        buffer.upload(0, &host.bytes)?;
        Ok(buffer)
    }

    pub fn dtype(&self) -> Dtype {
        match self {
            Self::F32(_) => Dtype::F32,
            Self::F16(_) => Dtype::F16,
            Self::Bf16(_) => Dtype::Bf16,
            Self::F64(_) => Dtype::F64,
        }
    }

    /// As [`DeviceBuffer::write`], from whole elements of a [`HostArray`] of its type.
    pub(crate) fn upload(&mut self, start: usize, bytes: &[u8]) -> Result<()> {
        on_buffer!(self, buffer => buffer.write(start, cast_slice(bytes)))
    }

    /// As [`DeviceBuffer::read`], likewise.
    pub(crate) fn download(&self, start: usize, bytes: &mut [u8]) -> Result<()> {
        on_buffer!(self, buffer => buffer.read(start, cast_slice_mut(bytes)))
    }

    /// As [`DeviceBuffer::write`], with each value rounded to the type.
    pub fn write(&mut self, start: usize, values: &[f32]) -> Result<()> {
        if let Self::F32(buffer) = self {
            return buffer.write(start, values);
        }
        for (at, part) in (start..).step_by(PART).zip(values.chunks(PART)) {
            let host = HostArray::from_fn(self.dtype(), part.len(), |index| part[index].into())?;
            self.upload(at, &host.bytes)?;
        }
        Ok(())
    }

    /// As [`DeviceBuffer::read`], with each value rounded to f32.
    pub fn read(&self, start: usize, values: &mut [f32]) -> Result<()> {
        if let Self::F32(buffer) = self {
            return buffer.read(start, values);
        }
        for (at, part) in (start..).step_by(PART).zip(values.chunks_mut(PART)) {
            let mut host = HostArray::zeros(self.dtype(), part.len())?;
            self.download(at, &mut host.bytes)?;
            let all = part.par_iter_mut().enumerate().with_min_len(PARALLEL_CHUNK);
            all.for_each(|(index, value)| *value = host.at(index) as f32);
        }
        Ok(())
    }

    pub fn to_vec(&self) -> Result<Vec<f32>> {
        let mut values = filled(on_buffer!(self, buffer => buffer.len), 0.0)?;
        self.read(0, &mut values)?;
        Ok(values)
    }

    pub fn view(&self, extent: Extent) -> crate::Result<AnyRef<'_>> {
        on_buffer!(self, buffer => buffer.view(extent))
    }

    pub fn view_mut(&mut self, extent: Extent) -> crate::Result<AnyMut<'_>> {
        on_buffer!(self, buffer => buffer.view_mut(extent))
    }

    /// As elements of its own type, or of the complex one whose parts it holds.
    pub fn view_as(&self, dtype: Dtype, extent: Extent) -> crate::Result<AnyRef<'_>> {
        let view = self.view(extent.in_parts(dtype))?;
        Ok(if dtype.part() == view.dtype { AnyRef { extent, dtype, ..view } } else { view })
    }

    pub fn view_mut_as(&mut self, dtype: Dtype, extent: Extent) -> crate::Result<AnyMut<'_>> {
        let view = self.view_mut(extent.in_parts(dtype))?;
        Ok(if dtype.part() == view.dtype { AnyMut { extent, dtype, ..view } } else { view })
    }
}
