//! Elements in the host's memory, with the bits that they have on a device.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use memmap2::{Advice, MmapMut};
use rayon::prelude::*;

use crate::lab::case::Dtype;
use crate::lab::{LabError, Result};

/// The elements that one thread takes of a large matrix. A small one stays on the caller's thread.
pub const PARALLEL_CHUNK: usize = 1 << 20;

const PAGE_BYTES: usize = 4096;
const PAGES_PER_THREAD: usize = 256;

/// An array that is quick to make however large it is, and aligned for any type.
pub struct Pages<T> {
    map: MmapMut,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeros(len: usize) -> Result<Self> {
        let map = MmapMut::map_anon(len.saturating_mul(size_of::<T>()));
        let mut map = map.map_err(|_| no_room(len as f64 * size_of::<T>() as f64))?;
        // The advice is only a hint, which a system may lack. Either saves a fault for each page.
        if map.len() <= PAGES_PER_THREAD * PAGE_BYTES {
            let _ = map.advise(Advice::PopulateWrite);
        } else {
            let _ = map.advise(Advice::HugePage);
            // A first touch costs more than a download, which would make them all on one thread.
            map.par_chunks_mut(PAGE_BYTES)
                .with_min_len(PAGES_PER_THREAD)
                .for_each(|page| page[0] = 0);
        }
        Ok(Self { map, element: PhantomData })
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        cast_slice(&self.map)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.map)
    }
}

/// Elements of any type, which are read and written as f64.
pub struct HostArray {
    pub dtype: Dtype,
    pub bytes: Pages<u8>,
}

impl HostArray {
    /// Of a complex type, it has twice as many of its parts.
    pub fn zeros(dtype: Dtype, len: usize) -> Result<Self> {
        let bytes = Pages::zeros(len.saturating_mul(dtype.bytes() as usize))?;
        Ok(Self { dtype: dtype.part(), bytes })
    }

    /// Of what `value` gives for each index, rounded to the type.
    pub fn from_fn(dtype: Dtype, len: usize, value: impl Fn(usize) -> f64 + Sync) -> Result<Self> {
        let mut host = Self::zeros(dtype, len)?;
        let elements = host.bytes.par_chunks_mut(dtype.bytes() as usize).enumerate();
        elements.with_min_len(PARALLEL_CHUNK).for_each(|(i, bytes)| dtype.store(value(i), bytes));
        Ok(host)
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.size()
    }

    /// Of an element, in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.dtype.bytes() as usize
    }

    #[inline(always)]
    pub fn at(&self, index: usize) -> f64 {
        let bytes = &self.bytes.map[..];
        match self.dtype {
            Dtype::F32 | Dtype::C32 => f32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
            Dtype::F16 => f16::from_ne_bytes(bytes.as_chunks().0[index]).to_f32_const().into(),
            Dtype::Bf16 => bf16::from_ne_bytes(bytes.as_chunks().0[index]).to_f32().into(),
            Dtype::F64 | Dtype::C64 => f64::from_ne_bytes(bytes.as_chunks().0[index]),
        }
    }

    pub fn set(&mut self, index: usize, value: f64) {
        let size = self.size();
        self.dtype.store(value, &mut self.bytes[index * size..][..size]);
    }

    /// Of one element. Unlike its value, they tell one NaN from another.
    pub fn bits(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.size()..][..self.size()]
    }
}

impl Dtype {
    /// Writes the nearest value of this type to the bytes of one element.
    #[inline(always)]
    pub(crate) fn store(self, value: f64, element: &mut [u8]) {
        match self {
            Self::F32 | Self::C32 => element.copy_from_slice(&(value as f32).to_ne_bytes()),
            Self::F16 => element.copy_from_slice(&f16::from_f32(to_odd(value)).to_ne_bytes()),
            Self::Bf16 => element.copy_from_slice(&bf16::from_f32(to_odd(value)).to_ne_bytes()),
            Self::F64 | Self::C64 => element.copy_from_slice(&value.to_ne_bytes()),
        }
    }
}

/// The f32 on either side whose last bit is set, unless `value` is one. It is never a tie in a
/// narrower type, so rounding it again gives what rounding once would.
#[inline]
fn to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let (size, exact) = (f64::from(nearest).abs(), value.abs());
    f32::from_bits((nearest.to_bits() - u32::from(size > exact)) | u32::from(size != exact))
}

/// `len` copies of `value`, or a failure where `vec!` would abort.
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(len).map_err(|_| no_room(len as f64 * size_of::<T>() as f64))?;
    vector.resize(len, value);
    Ok(vector)
}

fn no_room(bytes: f64) -> LabError {
    let gigabytes = bytes / 1e9;
    LabError::NoRoom(format!("the host has no room for {gigabytes:.1} GB: use a smaller product"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_rounded_once_to_each_type() {
        let stored = |dtype, value| HostArray::from_fn(dtype, 1, |_| value).unwrap().at(0);
        for (dtype, bits) in [(Dtype::Bf16, 8), (Dtype::F16, 11), (Dtype::F32, 24)] {
            let (half_step, nudge) = (0.5f64.powi(bits), 0.5f64.powi(50));
            assert_eq!(stored(dtype, 1.0 + half_step), 1.0);
            assert_eq!(stored(dtype, -1.0 - half_step - nudge), -1.0 - 2.0 * half_step);
            assert_eq!(stored(dtype, 1.0 + 3.0 * half_step - nudge), 1.0 + 2.0 * half_step);
            assert_eq!([1e-300, 1e300].map(|value| stored(dtype, value)), [0.0, f64::INFINITY]);
            assert!(stored(dtype, f64::NAN).is_nan());
        }
        assert_eq!(stored(Dtype::F64, 0.1), 0.1);
    }
}
