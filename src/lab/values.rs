//! A [`Buffer`] of any element type, which the host writes and reads as f32.

use bytemuck::Pod;
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use super::buffer::{Buffer, Extent};
use super::device::Device;
use super::types::Dtype;
use super::{PARALLEL_CHUNK, Result, filled};
pub use crate::matrix::{AnyMut, AnyRef};

/// Converted at a time, so that a large matrix is not held twice.
const BATCH: usize = 1 << 24;

pub enum Values {
    F32(Buffer<f32>),
    F16(Buffer<f16>),
    Bf16(Buffer<bf16>),
}

macro_rules! on_buffer {
    ($values:expr, $buffer:ident => $work:expr) => {
        match $values {
            Values::F32($buffer) => $work,
            Values::F16($buffer) => $work,
            Values::Bf16($buffer) => $work,
        }
    };
}

impl Values {
    pub fn zeros(device: &Device, dtype: Dtype, len: usize) -> Result<Self> {
        Ok(match dtype {
            Dtype::F32 => Self::F32(Buffer::zeros(device, len)?),
            Dtype::F16 => Self::F16(Buffer::zeros(device, len)?),
            Dtype::Bf16 => Self::Bf16(Buffer::zeros(device, len)?),
            Dtype::F64 => return Err(super::Failure::Input("the lab holds no f64".into())),
        })
    }

    pub fn holding(device: &Device, dtype: Dtype, values: &[f32]) -> Result<Self> {
        let mut buffer = Self::zeros(device, dtype, values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    pub fn address(&self) -> u64 {
        on_buffer!(self, buffer => buffer.address())
    }

    /// As [`Buffer::write`], with each value rounded to the type.
    pub fn write(&mut self, start: usize, values: &[f32]) -> Result<()> {
        match self {
            Self::F32(buffer) => buffer.write(start, values),
            Self::F16(buffer) => write_rounded(buffer, start, values),
            Self::Bf16(buffer) => write_rounded(buffer, start, values),
        }
    }

    /// As [`Buffer::read`].
    pub fn read(&self, start: usize, values: &mut [f32]) -> Result<()> {
        match self {
            Self::F32(buffer) => buffer.read(start, values),
            Self::F16(buffer) => read_widened(buffer, start, values),
            Self::Bf16(buffer) => read_widened(buffer, start, values),
        }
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
}

fn write_rounded<T>(buffer: &mut Buffer<T>, start: usize, values: &[f32]) -> Result<()>
where
    T: Pod + DeviceRepr + ValidAsZeroBits + Send,
    [T]: HalfFloatSliceExt,
{
    let mut narrow = filled(values.len().min(BATCH), T::zeroed())?;
    for (at, wide) in (start..).step_by(BATCH).zip(values.chunks(BATCH)) {
        let narrow = &mut narrow[..wide.len()];
        let parts = narrow.par_chunks_mut(PARALLEL_CHUNK).zip(wide.par_chunks(PARALLEL_CHUNK));
        parts.for_each(|(narrow, wide)| narrow.convert_from_f32_slice(wide));
        buffer.write(at, narrow)?;
    }
    Ok(())
}

fn read_widened<T>(buffer: &Buffer<T>, start: usize, values: &mut [f32]) -> Result<()>
where
    T: Pod + DeviceRepr + ValidAsZeroBits + Sync,
    [T]: HalfFloatSliceExt,
{
    let mut narrow = filled(values.len().min(BATCH), T::zeroed())?;
    for (at, wide) in (start..).step_by(BATCH).zip(values.chunks_mut(BATCH)) {
        let narrow = &mut narrow[..wide.len()];
        buffer.read(at, narrow)?;
        let parts = narrow.par_chunks(PARALLEL_CHUNK).zip(wide.par_chunks_mut(PARALLEL_CHUNK));
        parts.for_each(|(narrow, wide)| narrow.convert_to_f32_slice(wide));
    }
    Ok(())
}
