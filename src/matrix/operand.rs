//! Views whose element type is a value: as the engine takes them, and with an address for a plan.

use std::ops::Range;

use super::{Dtype, Element, Extent, Footprint, Lines, MatMut, MatRef, Memory, MemoryMut};
use crate::Result;

/// A [`MatRef`] of any type.
#[derive(Clone, Copy)]
pub struct AnyRef<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) extent: Extent,
    pub(crate) dtype: Dtype,
}

/// A [`MatMut`] of any type.
pub struct AnyMut<'a> {
    pub(crate) memory: MemoryMut<'a>,
    pub(crate) extent: Extent,
    pub(crate) dtype: Dtype,
}

impl<'a, T: Element> From<MatRef<'a, T>> for AnyRef<'a> {
    fn from(view: MatRef<'a, T>) -> Self {
        Self { memory: view.memory, extent: view.extent, dtype: T::DTYPE }
    }
}

impl<'a, T: Element> From<MatMut<'a, T>> for AnyMut<'a> {
    fn from(view: MatMut<'a, T>) -> Self {
        Self { memory: view.memory, extent: view.extent, dtype: T::DTYPE }
    }
}

impl<T: Element> MatMut<'_, T> {
    pub(crate) fn as_read(&self) -> AnyRef<'_> {
        AnyRef { memory: self.memory.as_read(), extent: self.extent, dtype: T::DTYPE }
    }
}

/// A matrix, or a batch of them, at a known address.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// Of the memory, which the extent's offset counts from.
    pub base: u64,
    pub extent: Extent,
    pub dtype: Dtype,
}

impl Operand {
    /// Refuses what [`MatRef::from_raw`](crate::MatRef::from_raw) does, as the argument `name`.
    pub fn new(name: &'static str, address: u64, dtype: Dtype, extent: Extent) -> Result<Self> {
        extent.check_address(name, address, dtype.bytes() as usize)?;
        Ok(Self { base: address, extent, dtype })
    }

    /// Of the first element.
    pub fn address(&self) -> u64 {
        self.base + self.extent.offset as u64 * self.dtype.bytes()
    }

    /// The same elements, with rows for columns.
    pub fn transposed(self) -> Self {
        Self { extent: self.extent.transposed(), ..self }
    }

    /// A run of its matrices, which must be among them.
    pub fn batch_range(self, range: Range<usize>) -> Self {
        Self { extent: self.extent.batch_range(range), ..self }
    }

    pub(crate) fn footprint(&self) -> Footprint {
        let stride = self.extent.batch_stride as u64 * self.dtype.bytes();
        Footprint { lines: self.lines(), count: self.extent.batch as u64, stride }
    }

    /// How many matrices it has that do not lie in the same place.
    pub fn distinct(&self) -> u64 {
        if self.extent.batch_stride == 0 { 1 } else { self.extent.batch as u64 }
    }

    /// Of all its elements.
    pub fn bytes(&self) -> f64 {
        let Lines { count, length, .. } = self.lines();
        self.distinct() as f64 * count as f64 * length as f64
    }

    /// Of the first matrix.
    pub(crate) fn lines(&self) -> Lines {
        let (count, length) = self.extent.lines();
        let [length, pitch] =
            [length, self.extent.ld].map(|count| count as u64 * self.dtype.bytes());
        Lines { start: self.address(), count: count as u64, length, pitch }
    }
}
